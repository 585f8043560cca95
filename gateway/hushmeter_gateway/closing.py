"""Closes slots and folds them."""

import time
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from hushmeter_core.blocks import Block
from hushmeter_core.channels import factors, smallest_cohort
from hushmeter_core.errors import InputError
from hushmeter_core.folds import FOLD_COLUMNS, fold_blocks
from hushmeter_core.pages import WHOLE_PAGE, offsets, slots_before
from hushmeter_gateway.batches import take_batches
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.shelf import Shelf, Shelved, set_aside
from hushmeter_gateway.store import Store

DEFAULT_GRACE = 15 * 60  # seconds; three times a meter's longest wait between reconnections


def close_slots(store: Store, shelf: Shelf, slots_by_page: Mapping[tuple[str, int], int]) -> None:
    """Close slots of cohorts' pages, and fold what waits in them where it covers enough meters.

    What is left waits on. The shelf's additions are included, and written.
    """
    public, min_cohort = store.deployment.public, store.settings().min_cohort
    roster_version = cache(Registry(store).roster_version)
    folds = []
    for (cohort, page), slots in slots_by_page.items():
        channels: dict[int, list[Shelved]] = defaultdict(list)
        for entry in shelf.cohort_page(cohort, page):
            if entry.unfolded & slots and not isinstance(entry.item, Block):
                set_aside(store, entry)
            channels[entry.item.channel].append(entry)
        for channel, entries in sorted(channels.items()):
            minimum = smallest_cohort(min_cohort, len(factors(channel)))
            for batch in take_batches(entries, slots, minimum):
                folds += fold_blocks(public, batch.blocks, roster_version(cohort), batch.replacing)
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
    count = 0
    for name, page, _, waiting in _waiting_pages(store):
        slots = waiting & slots_before(page, end) & ~slots_before(page, first)
        if slots and cohort in (None, name):
            with store.transaction():
                close_slots(store, Shelf(store), {(name, page): slots})
            count += slots.bit_count()
    return count


def _waiting_pages(store: Store) -> list[tuple[str, int, int, int]]:
    return store.db.execute(
        "SELECT cohort, page, closed, waiting FROM pages WHERE waiting != 0"
    ).fetchall()


class Closer:
    """Closes a slot when all have reported, or `grace` seconds after most have moved past it.

    Time alone closes nothing, and the grace starts afresh after a restart or a lost connection,
    so an outage makes nobody late.
    """

    def __init__(self, store: Store, grace: float) -> None:
        self._store = store
        self._registry = Registry(store)
        self._grace = grace
        self._passed_at: dict[tuple[str, int, int], float] = {}

    def restart_grace(self) -> None:
        self._passed_at = {}

    def close_due(self, now: float) -> None:
        """`now` is a monotonic time in seconds."""
        passed_at = {}
        marks: dict[str, dict[str, int]] = {}
        for cohort, page, closed, waiting in _waiting_pages(self._store):
            if cohort not in marks:
                marks[cohort] = self._registry.firmware_marks(cohort)
            due = waiting & self._reported_by_all(cohort, page, marks[cohort])
            for offset in offsets(waiting & ~due & (closed | _passed_by_most(page, marks[cohort]))):
                since = self._passed_at.get((cohort, page, offset), now)
                if now - since >= self._grace:
                    due |= 1 << offset
                else:
                    passed_at[cohort, page, offset] = since
            if due:
                with self._store.transaction():
                    close_slots(self._store, Shelf(self._store), {(cohort, page): due})
        self._passed_at = passed_at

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
