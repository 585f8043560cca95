"""A process for each core, since SEAL holds the GIL. Each starts when there is work for it."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hushmeter_cloud.lattice import worker
from hushmeter_core.errors import HushmeterError, UnavailableError
from hushmeter_serving.child import Child


class Processes:
    portable = True
    shares_disk = True

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads = ThreadPoolExecutor(count, "lattice")
        self._own: dict[int, Child] = {}  # by the thread that waits for it
        self._lock, self._closed = threading.Lock(), False

    def width(self) -> int:
        return self._count

    def submit(self, function: Callable[..., Any], *arguments: object) -> Callable[[], Any]:
        with self._lock:
            if self._closed:
                raise _lost()
            return self._threads.submit(self._call, function, arguments).result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._own.values():
                process.child.kill()
        self._threads.shutdown()
        while self._own:
            self._own.popitem()[1].end()

    def _call(self, function: Callable[..., Any], arguments: tuple[object, ...]) -> Any:
        """A call whose worker dies is made once more, since only one reply ever leaves."""
        for _ in range(2):
            try:
                connection = self._process().connection
                connection.send((function, arguments))
                reply = connection.recv()
            except (EOFError, OSError):
                with self._lock:
                    if process := self._own.pop(threading.get_ident(), None):
                        process.end()
                continue
            if isinstance(reply, HushmeterError):
                raise reply
            return reply
        raise _lost()

    def _process(self) -> Child:
        with self._lock:
            if self._closed:
                raise _lost()
            if (thread := threading.get_ident()) not in self._own:
                self._own[thread] = Child(worker.__name__)
            return self._own[thread]


def _lost() -> UnavailableError:
    return UnavailableError("the cloud lost a worker process: check its memory and log; ask again")
