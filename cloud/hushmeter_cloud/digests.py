"""Builds the roll-ups and moments that are missing, a short commit at a time."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

from hushmeter_cloud.digest_format import BOOK_PAGES, Moment, moment_rules, pack, rules
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.moments import Day, days_meeting, moments_of
from hushmeter_cloud.pieces import Meters
from hushmeter_cloud.records import BetasDroppedError
from hushmeter_cloud.rollups import roll_up
from hushmeter_cloud.store import Store
from hushmeter_cloud.terms import LackingProductError
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError
from hushmeter_core.pages import PAGE_SLOTS, pages_meeting

log = logging.getLogger(__name__)

_CELLS_PER_COMMIT = 1 << 15  # of moments: some seconds, for which a query may have to share cores


@dataclass
class Built:
    rollups: int = 0
    moments: int = 0
    whole: bool = True  # it was not stopped, and met no damage


def has_digests(deployment: Deployment) -> bool:
    """They sum the a values, which are all zeros in a multi-key store."""
    return deployment.engine == "labhe"


def build(
    cloud: Cloud,
    should_stop: Callable[[], bool] = lambda: False,
    *,
    moments: bool = True,
    quiet: float | None = None,
) -> Built:
    """With `quiet`, only pages that are over and have not changed for that many seconds count."""
    if not has_digests(cloud.deployment):
        return Built()
    with cloud.open_store() as store:
        builder = _Builder(cloud, store, quiet)
        for _ in builder.steps(moments=moments):
            if should_stop():
                builder.built.whole = False
                break
        return builder.built


class _Builder:
    def __init__(self, cloud: Cloud, store: Store, quiet: float | None) -> None:
        self._store, self._policy, self._quiet = store, cloud.policy, quiet
        self._rules = rules(cloud.policy, [channel.id for channel in store.channels()])
        self.built = Built()

    def steps(self, *, moments: bool) -> Iterator[None]:
        """Roll-ups first: they are quick, and moments are of no use without them."""
        cohorts = [cohort.name for cohort in self._store.cohorts(with_meters=False)]
        for work in (self._roll_up, self._add_moments) if moments else (self._roll_up,):
            for cohort in cohorts:
                yield
                try:
                    yield from work(cohort)
                except FormatError as error:  # a query of that cohort reports it too
                    self.built.whole = False
                    log.error("cannot sum up cohort %s ahead of time: %s", cohort, error)

    def _roll_up(self, cohort: str) -> Iterator[None]:
        db = self._store.db
        query = "SELECT first_page, end_page FROM rollups WHERE cohort = ? AND rules = ?"
        existing = [range(*row) for row in db.execute(query, (cohort, self._rules))]
        covered = {page for pages in existing for page in pages}
        for span in self._spans(cohort):
            if covered.issuperset(span):
                continue
            with self._store.transaction(write=False):
                version = self._version(cohort, span)
                rollup, parts, has_powers = roll_up(self._store, self._policy, cohort, span)
            with self._store.transaction(write=True):
                if version == self._version(cohort, span):
                    place = (cohort, span.start, span.stop, self._rules)
                    db.execute(
                        """DELETE FROM rollups
                           WHERE cohort = ? AND first_page < ? AND end_page > ?""",
                        (cohort, span.stop, span.start),
                    )
                    number = db.execute(
                        "INSERT INTO rollups VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                        (*place, has_powers, pack(self._store, place, rollup)),
                    ).lastrowid
                    db.executemany(
                        "INSERT INTO rollup_parts VALUES (?, ?, ?)",
                        [
                            (number, n, pack(self._store, (*place, n), p))
                            for n, p in enumerate(parts)
                        ],
                    )
                    self.built.rollups += 1
            yield

    def _spans(self, cohort: str) -> list[range]:
        """Stretches of settled pages, each within one book."""
        now, seconds = time.time(), PAGE_SLOTS * self._store.deployment.interval

        def kind(row: tuple[int, int]) -> tuple[int, bool]:
            page, changed = row
            over = max((page + 1) * seconds, changed)
            return page // BOOK_PAGES, self._quiet is None or over + self._quiet <= now

        query = "SELECT page, changed FROM pages WHERE cohort = ? ORDER BY page"
        rows = self._store.db.execute(query, (cohort,)).fetchall()
        stretches = (list(some) for (_, settled), some in groupby(rows, kind) if settled)
        return [range(some[0][0], some[-1][0] + 1) for some in stretches]

    def _add_moments(self, cohort: str) -> Iterator[None]:
        days = self._days_wanted(cohort)
        while days:
            with self._store.transaction(write=False):
                meters = Meters(self._store, cohort)
                count = max(1, _CELLS_PER_COMMIT // (len(meters.names) * (days[0][1] - days[0][0])))
                some, days = days[:count], days[count:]
                versions = [self._version(cohort, pages_meeting(*day)) for day in some]
                moments = self._moments(meters, some)
            with self._store.transaction(write=True):
                for day, version, moment in zip(some, versions, moments, strict=True):
                    if version == self._version(cohort, pages_meeting(*day)):
                        place = (cohort, *day, moment_rules(self._policy))
                        self._store.db.execute(
                            "INSERT OR REPLACE INTO moments VALUES (?, ?, ?, ?, ?)",
                            (*place, pack(self._store, place, moment)),
                        )
                        self.built.moments += bool(moment.products)
            yield

    def _moments(self, meters: Meters, days: list[Day]) -> list[Moment]:
        try:
            return moments_of(self._store, self._policy, meters, days)
        except (BetasDroppedError, LackingProductError):
            if len(days) == 1:
                return [Moment([])]
        return [moment for day in days for moment in self._moments(meters, [day])]

    def _days_wanted(self, cohort: str) -> list[Day]:
        """Those that have full readings, no moment, and a roll-up for each of their pages."""
        db, place = self._store.db, (cohort, self._rules)
        query = (
            "SELECT first_page, end_page, has_powers FROM rollups WHERE cohort = ? AND rules = ?"
        )
        days, uncovered = set[Day](), set(self._store.pages(cohort))
        for first, end, has_powers in db.execute(query, place).fetchall():
            uncovered -= set(range(first, end))
            if has_powers:
                days.update(
                    days_meeting(self._store.deployment, first * PAGE_SLOTS, end * PAGE_SLOTS)
                )
        query = "SELECT first_slot, end_slot FROM moments WHERE cohort = ? AND rules = ?"
        missing = sorted(days.difference(db.execute(query, (cohort, moment_rules(self._policy)))))
        return [day for day in missing if uncovered.isdisjoint(pages_meeting(*day))]

    def _version(self, cohort: str, pages: range) -> list[tuple[int, int]]:
        query = "SELECT page, version FROM pages WHERE cohort = ? AND page >= ? AND page < ?"
        return self._store.db.execute(query, (cohort, pages.start, pages.stop)).fetchall()
