"""A stored roll-up, opened for one plan."""

import logging
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.digest_format import Rollup, TermRollup, common_terms, rules, unpack, view_name
from hushmeter_cloud.labels import runs_of
from hushmeter_cloud.pieces import Meters
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.survey import tally
from hushmeter_cloud.terms import Found
from hushmeter_cloud.window import Flags
from hushmeter_core import words
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Labels, Plan
from hushmeter_core.records import DamagedError
from hushmeter_core.runs import SEGMENT, Integers, Records, cut, ends, groups_at

log = logging.getLogger(__name__)

_TERM = msgspec.msgpack.Decoder(TermRollup)


class Book:
    """`served` says which slots it answers for: at first, all that the plan selects."""

    def __init__(
        self, slots: range, rollup: Rollup, view: str, places: Sequence[int], segments: Records
    ) -> None:
        """`segments` are those that meet the slots."""
        self.first, self.end = slots.start, slots.stop
        self._meters, self._withheld = rollup.meters, rollup.views[view].withheld
        self._terms = [_TERM.decode(rollup.terms[place]) for place in places]
        self._segments = segments
        first, count, self._group = segments[0].tolist()
        is_whole = first <= self.first and self.end <= first + count
        self.served: Flags = np.ones(len(slots), np.bool_) if is_whole else self.groups >= 0
        self.by_slot: dict[int, bytes] = {}

    @cached_property
    def groups(self) -> Integers:
        return groups_at(self._segments, np.arange(self.first, self.end))

    def has_powers(self) -> Flags:
        flags = [
            np.frombuffer(term.has_powers, np.bool_) for term in self._terms if term.has_powers
        ]
        found: Flags = np.logical_or.reduce([np.zeros(len(self.served), np.bool_), *flags])
        return found

    def term_has_powers(self, number: int, slots: slice) -> bool:
        return any(self._terms[number].has_powers[slots])

    def lacks_a_product(self) -> bool:
        flags = (np.frombuffer(term.lacking, np.bool_) for term in self._terms if term.lacking)
        return any(lacking[self.served].any() for lacking in flags)

    def parts_needed(self) -> set[int]:
        """The sums by slot, unless all slots are sure to go into one group."""
        has_powers = any(term.has_powers for term in self._terms)
        if len(self._segments) == 1 and self.served.all() and not has_powers:
            return set()
        return {term.by_slot for term in self._terms} - {-1}

    def stretches(self) -> Records:
        """The served slots."""
        if self.served.all():
            return np.array([(self.first, len(self.served), 0)], SEGMENT)
        edges = np.flatnonzero(np.diff(self.served, prepend=False, append=False))
        stretches = np.zeros(len(edges) // 2, SEGMENT)
        stretches["first"], stretches["count"] = self.first + edges[::2], edges[1::2] - edges[::2]
        return stretches

    def add_to(self, totals: Sequence[Accumulator]) -> None:
        for term, total in zip(self._terms, totals, strict=True):
            if term.by_slot in self.by_slot:
                sums = words.from_bytes(self.by_slot[term.by_slot])
                total.add(self.groups[self.served], sums[self.served])
            elif term.by_slot >= 0:
                total.add_one(self._group, int.from_bytes(term.total, "little"))

    def found(self, plan: Plan, meters: Meters, channels: set[int]) -> Found:
        def served(counts: bytes) -> Integers:
            return np.frombuffer(counts, np.int64)[self.served]

        withheld = [(c, why, served(counts)) for c, why, counts in self._withheld if c in channels]
        pairs = zip(plan.terms, self._terms, strict=True)
        uneven = [(term, served(rollup.uneven)) for term, rollup in pairs if rollup.uneven]
        labels = [term.labels for term in self._terms]
        if not self.served.all() or self._meters != meters.names:
            labels = [[self._clipped(each, meters) for each in some] for some in labels]
        return Found(labels, tally(withheld, uneven))

    def _clipped(self, labels: Labels, meters: Meters) -> Labels:
        """Only the served slots, and with the meters numbered as they are now."""
        runs = cut(runs_of(labels), self.stretches())[0]
        rows = np.array([meters.row_of.get(meter, -1) for meter in self._meters], np.int64)
        runs["meter"] = rows[runs["meter"]]
        return Labels(labels.channels, labels.lags, runs.tobytes())


def open_books(
    store: Store, policy: Policy, plan: Plan, cohort: str, segments: Records, channels: list[int]
) -> list[Book]:
    """The roll-ups that meet the segments and have all of the plan's terms, in order."""
    common, current = common_terms(plan.source, plan.degree, channels), rules(policy, channels)
    if not len(segments) or not set(plan.terms) <= set(common):
        return []
    numbers, view = list(map(common.index, plan.terms)), view_name(policy, plan.source, plan.degree)
    books, firsts, stops = [], segments["first"].astype(np.int64), ends(segments)
    for number, first_page, end_page, record in store.db.execute(
        """SELECT id, first_page, end_page, record FROM rollups
           WHERE cohort = ? AND rules = ? AND end_page > ? AND first_page <= ?
           ORDER BY first_page""",
        (cohort, current, int(firsts[0]) // PAGE_SLOTS, int(stops[-1]) // PAGE_SLOTS),
    ):
        slots = range(first_page * PAGE_SLOTS, end_page * PAGE_SLOTS)
        met = segments[stops.searchsorted(slots.start, "right") : firsts.searchsorted(slots.stop)]
        if not len(met):
            continue
        place = (cohort, first_page, end_page, current)
        try:
            rollup = unpack(store, place, record, Rollup)
            book = Book(slots, rollup, view, [rollup.views[view].terms[n] for n in numbers], met)
            if not book.lacks_a_product():  # else the readings are left to tell the query so
                book.by_slot = {n: _part(store, number, n, place) for n in book.parts_needed()}
                books.append(book)
        except DamagedError:
            log.warning("a roll-up of cohort %s fails its checksum, and is passed over", cohort)
    return books


def _part(store: Store, rollup: int, number: int, place: tuple[object, ...]) -> bytes:
    query = "SELECT record FROM rollup_parts WHERE rollup = ? AND number = ?"
    row = store.db.execute(query, (rollup, number)).fetchone()
    return unpack(store, (*place, number), row and row[0], bytes)
