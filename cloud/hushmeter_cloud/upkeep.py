"""While no query runs, the service builds roll-ups and moments, and compacts the store."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hushmeter_cloud import digests
from hushmeter_cloud.compaction import compact
from hushmeter_cloud.folder import Cloud
from hushmeter_core.errors import HushmeterError

log = logging.getLogger(__name__)

# Seconds: between rounds, and for which a page must have stood unchanged.
PAUSE = 5.0
SUM_UP_AFTER = 30
COMPACT_AFTER = 3600


class Upkeep:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._queries: set[object] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    @contextmanager
    def held_back(self) -> Iterator[None]:
        self._queries.add(token := object())
        try:
            yield
        finally:
            self._queries.discard(token)

    def _should_stop(self) -> bool:
        return bool(self._queries) or self._stopping.is_set()

    def _run(self) -> None:
        pause, reported = PAUSE, set[str]()
        while not self._stopping.wait(pause):
            started = time.monotonic()
            try:
                built = digests.build(self._cloud, self._should_stop, quiet=SUM_UP_AFTER)
                if not self._should_stop():
                    outcome = compact(self._cloud, self._should_stop, quiet_seconds=COMPACT_AFTER)
                    for damage in set(outcome.damage) - reported:
                        log.error("left uncompacted: %s", damage)
                    reported.update(outcome.damage)
            except (HushmeterError, sqlite3.Error, OSError) as error:
                log.error("upkeep failed, and will be tried again: %s", error)
                pause = 60 * PAUSE
            else:
                # Looking through a large store for nothing takes at most a twentieth of the time.
                idle = not (built.rollups or built.moments)
                pause = min(max(PAUSE, 20 * idle * (time.monotonic() - started)), 60 * PAUSE)
