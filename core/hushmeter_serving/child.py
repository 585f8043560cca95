"""A server's worker process, and the private socket to it."""

import socket
import subprocess
import sys
from multiprocessing.connection import Connection


class Child:
    """Not multiprocessing's: that would run the caller's main script again, or fork its threads."""

    def __init__(self, module: str) -> None:
        """`module` is run with the socket as its standard input."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [sys.executable, "-P", "-m", module]
            self.child = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL)
            self.connection = Connection(ours.detach())

    def end(self) -> None:
        self.child.kill()
        self.child.wait()
        self.connection.close()
