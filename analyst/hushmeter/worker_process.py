"""A process for work that holds the GIL.

It runs one module and ends with its input, so none outlives its parent or runs a caller's script.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

STOPPED = (OSError, EOFError, pickle.UnpicklingError)


class WorkerProcess:
    """`module` calls `serve` when it is run. If the process dies, a call raises one of STOPPED."""

    def __init__(self, module: str) -> None:
        # In a session of its own, Ctrl-C reaches the parent alone.
        command, pipe = [sys.executable, "-P", "-m", module], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)

    def send(self, job: tuple[Any, ...]) -> None:
        _send(cast(IO[bytes], self._process.stdin), tuple(job))

    def receive(self) -> list[bytes]:
        results: list[bytes] = pickle.load(cast(IO[bytes], self._process.stdout))
        return results

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def serve(work: Callable[[tuple[Any, ...]], list[bytes]]) -> None:
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has gone
        while True:
            _send(sys.stdout.buffer, work(pickle.load(sys.stdin.buffer)))
    os._exit(0)  # with no attempt to flush a broken pipe


def _send(pipe: IO[bytes], item: object) -> None:
    pickle.dump(item, pipe)
    pipe.flush()
