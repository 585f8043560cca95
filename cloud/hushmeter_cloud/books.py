"""A stored roll-up, opened for one plan."""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import msgspec
import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.digest_format import Rollup, TermRollup, common_terms, rules, unpack, view_name
from hushmeter_cloud.labels import runs_of
from hushmeter_cloud.pieces import Meters
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.survey import Tally, tally
from hushmeter_cloud.window import Flags
from hushmeter_core import words
from hushmeter_core.answer import Labels
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Plan, Source, Term
from hushmeter_core.records import DamagedError
from hushmeter_core.runs import Integers, Records, cut, ends, groups_at, segments_of

log = logging.getLogger(__name__)

_TERM = msgspec.msgpack.Decoder(TermRollup)


class Book:
    """It serves all of its slots that the plan selects, until some are withdrawn.

    A long query wants most books whole and in one group. Those never look at single slots.
    """

    def __init__(
        self, slots: range, rollup: Rollup, view: str, places: Sequence[int], segments: Records
    ) -> None:
        """`segments` are those that meet the slots."""
        self.first, self.end = slots.start, slots.stop
        self._meters, self._withheld = rollup.meters, rollup.views[view].withheld
        try:
            self._terms = [_TERM.decode(rollup.terms[place]) for place in places]
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, IndexError):
            raise DamagedError("a roll-up's terms are malformed") from None
        self._segments = segments
        first, count, group = segments.item(0)
        self._group: int = group
        self._is_whole = first <= self.first and self.end <= first + count
        self._by_slot: dict[int, bytes] = {}

    @cached_property
    def groups(self) -> Integers:
        return groups_at(self._segments, np.arange(self.first, self.end))

    @cached_property
    def _served(self) -> Flags:
        return self.groups >= 0

    def withdraw_powers(self) -> Flags:
        """Stop serving the slots whose products need powers of beta, and say which they are."""
        powers = np.zeros(self.end - self.first, np.bool_)
        for term in self._terms:
            if term.has_powers:
                powers |= np.frombuffer(term.has_powers, np.bool_)
                self._served &= ~powers
                self._is_whole = False
        return powers

    def restore(self, slots: slice, powers: Flags) -> None:
        """Serve withdrawn slots again, as a moment has supplied their powers."""
        self._served[slots] |= powers[slots]

    def term_has_powers(self, number: int, slots: slice) -> bool:
        return any(self._terms[number].has_powers[slots])

    def lacks_a_product(self) -> bool:
        for term in self._terms:
            if term.lacking and np.frombuffer(term.lacking, np.bool_)[self._served].any():
                return True
        return False

    def read_parts(self, read: Callable[[int], bytes]) -> None:
        """Fetch the sums by slot, unless all slots are sure to go into one group."""
        if not self._is_whole or any(term.has_powers for term in self._terms):
            self._by_slot = {n: read(n) for n in {term.by_slot for term in self._terms} - {-1}}

    def stretches(self) -> list[tuple[int, int]]:
        """The first and the end of each stretch of served slots."""
        if self._is_whole:
            return [(self.first, self.end)]
        edges = self.first + np.flatnonzero(np.diff(self._served, prepend=False, append=False))
        return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))

    def add_to(self, totals: Sequence[Accumulator], whole: dict[tuple[int, int], int]) -> None:
        """The sum of a whole book goes into `whole`, by term and group, as integers add faster."""
        for number, term in enumerate(self._terms):
            if term.by_slot in self._by_slot:
                sums = words.from_bytes(self._by_slot[term.by_slot])
                totals[number].add(self.groups[self._served], sums[self._served])
            elif term.by_slot >= 0:
                key = number, self._group
                whole[key] = whole.get(key, 0) + int.from_bytes(term.total, "little")

    def withheld(self, plan: Plan, channels: set[int]) -> Tally | None:
        if not (self._withheld or any(term.uneven for term in self._terms)):
            return None

        def served(counts: bytes) -> Integers:
            by_slot = np.frombuffer(counts, np.int64)
            return by_slot if self._is_whole else by_slot[self._served]

        withheld = [(c, why, served(counts)) for c, why, counts in self._withheld if c in channels]
        pairs = zip(plan.terms, self._terms, strict=True)
        return tally(withheld, [(term, served(own.uneven)) for term, own in pairs if own.uneven])

    def labels(self, meters: Meters) -> list[list[Labels]]:
        """For each term: only the served slots, and with the meters numbered as they are now."""
        if self._meters == meters.names and (self._is_whole or self._served.all()):
            return [term.labels for term in self._terms]
        served = segments_of(self.stretches())
        rows = np.array([meters.row_of.get(meter, -1) for meter in self._meters], np.int64)

        def clipped(labels: Labels) -> Labels:
            runs = cut(runs_of(labels), served)[0]
            runs["meter"] = rows[runs["meter"]]
            return Labels(labels.channels, labels.lags, runs.tobytes())

        return [list(map(clipped, term.labels)) for term in self._terms]


def open_books(
    store: Store, policy: Policy, plan: Plan, cohort: str, segments: Records, channels: list[int]
) -> list[Book]:
    """The roll-ups that meet the segments and have all of the plan's terms, in order."""
    degree = plan.degree
    common = _numbers(plan.source, degree, tuple(channels))
    if not len(segments) or not common.keys() >= set(plan.terms):
        return []
    numbers, view = [common[t] for t in plan.terms], view_name(policy, plan.source, degree)
    books, current = [], rules(policy, channels)
    firsts, stops = segments["first"].tolist(), ends(segments).tolist()
    for number, first_page, end_page, record in store.db.execute(
        """SELECT id, first_page, end_page, record FROM rollups
           WHERE cohort = ? AND rules = ? AND end_page > ? AND first_page <= ?
           ORDER BY first_page""",
        (cohort, current, firsts[0] // PAGE_SLOTS, stops[-1] // PAGE_SLOTS),
    ):
        slots = range(first_page * PAGE_SLOTS, end_page * PAGE_SLOTS)
        met = segments[bisect_right(stops, slots.start) : bisect_left(firsts, slots.stop)]
        if not len(met):
            continue
        place = (cohort, first_page, end_page, current)
        try:
            rollup = unpack(store, place, record, Rollup)
            places = rollup.views[view].terms
            book = Book(slots, rollup, view, [places[n] for n in numbers], met)
            if not book.lacks_a_product():  # else the readings are left to tell the query so
                book.read_parts(partial(_part, store, number, place))
                books.append(book)
        except DamagedError:
            log.warning("a roll-up of cohort %s fails its checksum, and is passed over", cohort)
    return books


@lru_cache(maxsize=16)
def _numbers(source: Source, degree: int, channels: tuple[int, ...]) -> dict[Term, int]:
    return {term: number for number, term in enumerate(common_terms(source, degree, channels))}


def _part(store: Store, rollup: int, place: tuple[object, ...], number: int) -> bytes:
    query = "SELECT record FROM rollup_parts WHERE rollup = ? AND number = ?"
    row = store.db.execute(query, (rollup, number)).fetchone()
    return unpack(store, (*place, number), row and row[0], bytes)
