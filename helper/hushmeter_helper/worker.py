"""Answers runs of tasks. As a program it takes its key, and then runs, from a socket."""

import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from hushmeter_core import messages
from hushmeter_core.errors import HushmeterError, UnavailableError
from hushmeter_core.multikey import trips
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.helper_key import unpack_helper


def reply_to(helper: Helper, tasks: Sequence[msgspec.Raw]) -> trips.Reply:
    try:
        return trips.Reply(helper.answer(trips.decode_tasks(tasks)))
    except HushmeterError as error:
        return trips.Reply(failure=messages.failure_from(error))
    except Exception as error:
        # Its text could quote a decrypted value, so only its kind and place leave here.
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} in {place.name}, line {place.lineno}"
        failure = UnavailableError(f"a task failed ({fault}): ask again, and report it if it stays")
        return trips.Reply(failure=messages.failure_from(failure))


def _serve(server: Connection) -> None:
    """Ends when the server's end closes, so the key does not outlive a server that is killed."""
    with suppress(EOFError, OSError):
        helper = unpack_helper(server.recv_bytes())
        while True:
            tasks = msgspec.msgpack.decode(server.recv_bytes(), type=list[msgspec.Raw])
            server.send_bytes(msgspec.msgpack.encode(reply_to(helper, tasks)))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which ends us
    _serve(Connection(sys.stdin.fileno()))
