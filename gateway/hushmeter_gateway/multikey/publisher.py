"""Decides when a running gateway publishes a cohort's next product key."""

import logging
from collections import defaultdict, deque

from hushmeter_core.errors import FormatError
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.store import Store

log = logging.getLogger(__name__)

# Each version costs every meter a power per member, so changes are gathered first.
SETTLING_SECONDS = 2.0
QUIET_SECONDS = 300.0  # for provisioned meters that have yet to enrol
BRISK_VERSIONS = 6  # an hour; any more wait for quiet too, since some meter is restless

_HOUR = 3600.0
_COHORTS_PER_STEP = 10
_FLEET = "SELECT (SELECT count(*) FROM revoked_links), (SELECT count(*) FROM moves)"


class Publisher:
    """It watches the store, so it follows what other processes do there too."""

    def __init__(self, store: Store, credentials: Credentials) -> None:
        self._store = store
        self._credentials = credentials
        self._products = Products(store, credentials)
        self._circumstances: tuple[int, ...] = ()  # a change may touch any cohort
        self._versions: dict[str, int] = {}
        self._changed_at: dict[str, float] = {}
        self._waits_for_quiet: set[str] = set()
        self._published_at: dict[str, deque[float]] = defaultdict(deque)

    def step(self, now: float, page: int) -> None:
        """`now` is a monotonic time in seconds."""
        self._notice_changes(now, page)
        due = [
            cohort
            for cohort, since in self._changed_at.items()
            if now - since
            >= (QUIET_SECONDS if cohort in self._waits_for_quiet else SETTLING_SECONDS)
        ]
        for cohort in due[:_COHORTS_PER_STEP]:
            with self._store.transaction():
                done = self._publish(cohort, page, now)
            if done:
                del self._changed_at[cohort]
            else:
                self._waits_for_quiet.add(cohort)

    def _notice_changes(self, now: float, page: int) -> None:
        self._credentials.refresh()
        db = self._store.db
        circumstances = (page, self._credentials.newest_root, *db.execute(_FLEET).fetchone())
        versions = dict(db.execute("SELECT name, roster_version FROM cohorts"))
        for cohort, version in versions.items():
            if circumstances != self._circumstances or version != self._versions.get(cohort):
                self._changed_at[cohort] = now
                self._waits_for_quiet.discard(cohort)
        self._circumstances, self._versions = circumstances, versions

    def _publish(self, cohort: str, page: int, now: float) -> bool:
        seeds, complete = self._products.candidates(cohort, page)
        recent = self._published_at[cohort]
        while recent and now - recent[0] >= _HOUR:
            recent.popleft()
        settled = complete and len(recent) < BRISK_VERSIONS
        if not settled and now - self._changed_at[cohort] < QUIET_SECONDS:
            return False
        newest = self._products.newest_version()
        try:
            if seeds and self._products.publish(cohort, seeds).version > newest:
                recent.append(now)
        except FormatError as error:
            log.error("cohort %s gets no new product key: %s", cohort, error)
        return True
