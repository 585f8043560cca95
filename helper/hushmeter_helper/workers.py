"""The processes among which a round trip is shared, since gmpy2 holds the GIL."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from hushmeter_core import messages
from hushmeter_core.errors import UnavailableError
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.helper_key import pack_helper
from hushmeter_core.multikey.trips import Reply
from hushmeter_helper import worker
from hushmeter_serving.child import Child


class Workers:
    """A process starts when there is work for it. With a `count` of 0, a thread does the work."""

    def __init__(self, helper: Helper, count: int) -> None:
        self.at_once = max(count, 1)
        self._helper, self._in_process = helper, count == 0
        self._threads = ThreadPoolExecutor(self.at_once, "helper")
        self._idle: list[Child] = []
        self._started: set[Child] = set()
        self._lock, self._closed = threading.Lock(), False

    @property
    def running(self) -> int:
        return len(self._started)

    def submit(self, tasks: Sequence[msgspec.Raw]) -> Future[Reply]:
        if self._in_process:
            return self._threads.submit(worker.reply_to, self._helper, tasks)
        return self._threads.submit(self._ask, tasks)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._started:
                process.child.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in list(self._started):
            self._end(process)

    def _ask(self, tasks: Sequence[msgspec.Raw]) -> Reply:
        process = None
        try:
            process, is_new = self._take()
            if is_new:
                process.connection.send_bytes(pack_helper(self._helper))
            process.connection.send_bytes(msgspec.msgpack.encode(tasks))
            reply = msgspec.msgpack.decode(process.connection.recv_bytes(), type=Reply)
        except (EOFError, OSError):
            if process:
                self._end(process)
            lost = UnavailableError("a worker process was lost: check its host's memory; ask again")
            return Reply(failure=messages.failure_from(lost))
        with self._lock:
            self._idle.append(process)
        return reply

    def _take(self) -> tuple[Child, bool]:
        with self._lock:
            if self._closed:
                raise EOFError
            while self._idle:
                if (process := self._idle.pop()).child.poll() is None:
                    return process, False
                process.connection.close()
                self._started.discard(process)
            self._started.add(process := Child(worker.__name__))
            return process, True

    def _end(self, process: Child) -> None:
        process.end()
        with self._lock:
            self._started.discard(process)
