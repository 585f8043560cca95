"""A server's worker process, and the private socket to it."""

import os
import socket
import subprocess
import sys
from multiprocessing.connection import Connection

# NumPy would start a thread for each core, which spins for a while and is never used.
_NO_BLAS = {"OPENBLAS_NUM_THREADS": "1"}


class Child:
    """Not multiprocessing's: that would run the caller's main script again, or fork its threads."""

    def __init__(self, module: str) -> None:
        """`module` is run with the socket as its standard input."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [sys.executable, "-P", "-m", module]
            self.child = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, env=os.environ | _NO_BLAS
            )
            self.connection = Connection(ours.detach())

    def end(self) -> None:
        self.child.kill()
        self.child.wait()
        self.connection.close()
