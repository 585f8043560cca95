"""Decides when a running gateway publishes a cohort's next product key."""

import logging

from hushmeter_core.errors import FormatError
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.store import Store

log = logging.getLogger(__name__)

# Each version costs every meter a power per member, so changes are gathered first.
SETTLING_SECONDS = 2.0
QUIET_SECONDS = 300.0  # for provisioned meters that have yet to enrol

_COHORTS_PER_STEP = 20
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
        self._incomplete: set[str] = set()

    def step(self, now: float, page: int) -> None:
        """`now` is a monotonic time in seconds."""
        self._notice_changes(now, page)
        due = [
            cohort
            for cohort, since in self._changed_at.items()
            if now - since >= (QUIET_SECONDS if cohort in self._incomplete else SETTLING_SECONDS)
        ]
        for cohort in due[:_COHORTS_PER_STEP]:
            with self._store.transaction():
                done = self._publish(cohort, page, now - self._changed_at[cohort] >= QUIET_SECONDS)
            if done:
                del self._changed_at[cohort]
            else:
                self._incomplete.add(cohort)

    def _notice_changes(self, now: float, page: int) -> None:
        self._credentials.refresh()
        db = self._store.db
        circumstances = (page, self._credentials.newest_root, *db.execute(_FLEET).fetchone())
        versions = dict(db.execute("SELECT name, roster_version FROM cohorts"))
        for cohort, version in versions.items():
            if circumstances != self._circumstances or version != self._versions.get(cohort):
                self._changed_at[cohort] = now
                self._incomplete.discard(cohort)
        self._circumstances, self._versions = circumstances, versions

    def _publish(self, cohort: str, page: int, quiet: bool) -> bool:
        seeds, complete = self._products.candidates(cohort, page)
        if not complete and not quiet:
            return False
        try:
            if seeds:
                self._products.publish(cohort, seeds)
        except FormatError as error:
            log.error("cohort %s gets no new product key: %s", cohort, error)
        return True
