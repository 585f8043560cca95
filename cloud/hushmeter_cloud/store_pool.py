"""Keeps connections to the store open between requests, with their statements and pages."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.segment_reader import SegmentReader
from hushmeter_cloud.store import Store

_IDLE_STORES = 4


class _LentStore(Store):
    def forget_request(self) -> None:
        """What a request has read from segments may be erased before the next."""
        self._reader = SegmentReader(self.key_id)
        self._last_roster = None


class StorePool:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._idle: list[_LentStore] = []
        self._closed = False
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[Store]:
        """A connection that saw an error is not used again."""
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        store, kept = idle or _LentStore(self._cloud.folder, self._cloud.deployment), False
        try:
            yield store
            store.forget_request()
            with self._lock:
                room = not self._closed and len(self._idle) < _IDLE_STORES
                if kept := room and not store.db.in_transaction:
                    self._idle.append(store)
        finally:
            if not kept:
                store.db.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().db.close()
