"""Keeps connections to the store open between requests, with their statements and pages."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hushmeter_cloud.store import Store

_IDLE_STORES = 4


class StorePool:
    def __init__(self, open_store: Callable[[], Store]) -> None:
        self._open_store = open_store
        self._idle: list[Store] = []
        self._closed = False
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[Store]:
        """A connection that saw an error is not used again."""
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        store, kept = idle or self._open_store(), False
        try:
            yield store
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
