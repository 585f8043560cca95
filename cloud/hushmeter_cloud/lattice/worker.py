"""A worker process. It runs the calls that its server sends over a private socket."""

import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from hushmeter_core.errors import HushmeterError


def _serve(server: Connection) -> None:
    """Ends when the server's end closes, so it does not outlive a server that is killed."""
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = server.recv()
            try:
                server.send(function(*arguments))
            except HushmeterError as error:
                server.send(error)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which ends us
    _serve(Connection(sys.stdin.fileno()))
