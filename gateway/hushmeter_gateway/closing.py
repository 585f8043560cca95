"""Closes slots and folds them."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from hushmeter_core.blocks import Block
from hushmeter_core.channels import factors, smallest_cohort
from hushmeter_core.errors import InputError
from hushmeter_core.folds import FOLD_COLUMNS, fold_blocks
from hushmeter_core.pages import WHOLE_PAGE, slots_before
from hushmeter_gateway.batches import take_batches
from hushmeter_gateway.journal import catch_up
from hushmeter_gateway.multikey.chain_records import set_aside_broken_chains
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.shelf import Shelf, Shelved, set_aside
from hushmeter_gateway.store import Store

DEFAULT_GRACE = 15 * 60  # seconds; three times a meter's longest wait between reconnections

_METERS_PER_STEP = 2000


def close_slots(store: Store, shelf: Shelf, slots_by_page: Mapping[tuple[str, int], int]) -> None:
    """Close slots of cohorts' pages, and fold what waits in them where it covers enough meters.

    What is left waits on. The shelf's additions are included, and written.
    """
    first_key, min_cohort = store.deployment.key(0), store.settings().min_cohort
    registry = Registry(store)
    roster_version = cache(registry.roster_version)
    folds = []
    for (cohort, page), slots in slots_by_page.items():
        channels: dict[int, list[Shelved]] = defaultdict(list)
        shelved = shelf.cohort_page(cohort, page)
        for entry in shelved:
            if entry.unfolded & slots and not isinstance(entry.item, Block):
                set_aside(store, entry)
            channels[entry.item.channel].append(entry)
        set_aside_broken_chains(store, cohort, page, shelved)
        for channel, entries in sorted(channels.items()):
            minimum = smallest_cohort(min_cohort, len(factors(channel)))
            for batch in take_batches(entries, slots, minimum):
                later, version = registry.later_keys(batch.full_seeds), roster_version(cohort)
                folds += fold_blocks(first_key, batch.blocks, version, batch.replacing, later)
    shelf.write()
    now = int(time.time())
    store.db.executemany(
        f"INSERT INTO folds ({FOLD_COLUMNS}, touched) VALUES (?, ?, ?, ?, ?, ?)",
        [(*fold.to_row(store.key_id), now) for fold in folds],
    )
    store.db.executemany(
        """UPDATE pages SET closed = closed | ?1, waiting = waiting & ~?1, untallied = untallied + 1
           WHERE cohort = ?2 AND page = ?3""",
        [(slots, *place) for place, slots in slots_by_page.items()],
    )


def close_range(store: Store, cohort: str | None, first: int, end: int) -> int:
    """Close the waiting slots from `first` to before `end`; return how many there were."""
    known = store.db.execute("SELECT 1 FROM cohorts WHERE name = ?", (cohort,)).fetchone()
    if cohort is not None and not known:
        raise InputError(
            f"there is no cohort {cohort}: `hushmeter gateway query cohorts` lists them"
        )
    catch_up(store)
    count = 0
    for name, page, _, waiting, _ in _waiting_pages(store):
        slots = waiting & slots_before(page, end) & ~slots_before(page, first)
        if slots and cohort in (None, name):
            with store.transaction():
                close_slots(store, Shelf(store), {(name, page): slots})
            count += slots.bit_count()
    return count


def _waiting_pages(store: Store) -> list[tuple[str, int, int, int, int]]:
    return store.db.execute(
        """SELECT cohort, page, closed, waiting, changes
           FROM pages CROSS JOIN cohorts ON name = cohort WHERE waiting != 0"""
    ).fetchall()


class _Progress(NamedTuple):
    """How far a cohort's meters had come in a page, when it had seen so many changes."""

    changes: int
    meters: int
    reported: int  # by all
    passed: int  # by most


class Closer:
    """Closes a slot when all have reported, or `grace` seconds after most have moved past it.

    Time alone closes nothing, and the grace starts afresh after a restart or a lost connection,
    so an outage makes nobody late.
    """

    def __init__(self, store: Store, grace: float) -> None:
        self._store = store
        self._registry = Registry(store)
        self._grace = grace
        self._passed_at: dict[tuple[str, int], dict[int, float]] = {}  # by page and set of slots
        self._progress: dict[tuple[str, int], _Progress] = {}

    def restart_grace(self) -> None:
        self._passed_at = {}

    def close_due(self, now: float) -> None:
        """`now` is a monotonic time in seconds."""
        catch_up(self._store)
        for _ in self.steps(now):
            pass

    def steps(self, now: float) -> Iterator[None]:
        """Close what is due among the filed readings, pausing after each short stretch.

        A cohort's meters are looked at again only if something has changed for it.
        """
        pages = _waiting_pages(self._store)
        places = {(cohort, page) for cohort, page, *_ in pages}
        self._progress = {at: seen for at, seen in self._progress.items() if at in places}
        self._passed_at = {at: times for at, times in self._passed_at.items() if at in places}
        due, work = {}, 0
        for cohort, page, closed, waiting, changes in pages:
            seen = self._progress.get((cohort, page))
            if seen is None or seen.changes != changes:
                own = self._registry.firmware_marks(cohort, page)
                everyone = self._reported_by_all(cohort, page, own)
                seen = _Progress(changes, len(own), everyone, _passed_by_most(page, own))
                self._progress[cohort, page] = seen
                work += seen.meters
            passed = waiting & ~seen.reported & (closed | seen.passed)
            if slots := waiting & seen.reported | self._overdue((cohort, page), passed, now):
                due[cohort, page] = slots
                work += seen.meters
            if work >= _METERS_PER_STEP:
                self._close(due)
                due, work = {}, 0
                yield
        self._close(due)

    def _overdue(self, place: tuple[str, int], passed: int, now: float) -> int:
        times, overdue = {}, 0
        for slots, since in [*self._passed_at.get(place, {}).items(), (WHOLE_PAGE, now)]:
            slots &= passed
            passed &= ~slots
            if now - since >= self._grace:
                overdue |= slots
            elif slots:
                times[slots] = since
        self._passed_at[place] = times
        return overdue

    def _close(self, due: Mapping[tuple[str, int], int]) -> None:
        if due:
            with self._store.transaction():
                close_slots(self._store, Shelf(self._store), due)

    def _reported_by_all(self, cohort: str, page: int, members: dict[str, int]) -> int:
        reported: dict[str, int] = defaultdict(int)
        query = "SELECT meter, present FROM blocks WHERE cohort = ? AND page = ?"
        for meter, present in self._store.db.execute(query, (cohort, page)):
            reported[meter] |= present
        slots = WHOLE_PAGE if members else 0
        for meter in members:
            slots &= reported[meter]
        return slots


def _passed_by_most(page: int, marks: dict[str, int]) -> int:
    """The slots after which more than half of the meters have reported a later one."""
    if not marks:
        return 0
    return slots_before(page, sorted(marks.values(), reverse=True)[len(marks) // 2] - 1)
