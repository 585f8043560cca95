"""Works out one roll-up."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.digest_format import Rollup, TermRollup, View, common_terms, view_name
from hushmeter_cloud.factors import Share
from hushmeter_cloud.labels import joined, labels_of
from hushmeter_cloud.pieces import Meters, Piece, page_ranges
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.survey import Survey, survey
from hushmeter_cloud.terms import LackingProductError, add_plain, shares_of
from hushmeter_core import words
from hushmeter_core.answer import Labels, Reason
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Source, Term
from hushmeter_core.runs import SEGMENT, Integers

_QUESTIONS: list[tuple[Source, int]] = [("readings", 1), ("readings", 2), ("totals", 1)]


def roll_up(
    store: Store, policy: Policy, cohort: str, pages: range
) -> tuple[Rollup, list[bytes], bool]:
    """The roll-up, its distinct sums by slot, and whether any of its products lacks its powers."""
    meters, channels = Meters(store, cohort), [channel.id for channel in store.channels()]
    slots = np.zeros(len(pages) * PAGE_SLOTS, SEGMENT)
    slots["group"], slots["count"] = np.arange(len(slots)), 1
    slots["first"] = slots["group"] + pages.start * PAGE_SLOTS
    views = {
        view_name(policy, source, degree): _ViewInWork(source, degree, channels, len(slots))
        for source, degree in _QUESTIONS
    }
    for some in page_ranges(np.array(pages if meters.names else []), [slots], len(meters.names)):
        piece = Piece(meters.window(store, some, set()), [slots])
        summed = _Summed(piece)
        for view in views.values():
            view.add(policy, piece, summed)
    parts: dict[bytes, int] = {}
    terms: dict[bytes, int] = {}
    finished = {name: view.finish(terms, parts) for name, view in views.items()}
    rollup = Rollup(meters.names, finished, list(map(msgspec.Raw, terms)))
    has_powers = any(term.has_powers.any() for v in views.values() for term in v.terms.values())
    return rollup, list(parts), has_powers


class _Summed:
    """Most terms and views of a piece cover the same cells, so each sum is worked out once."""

    def __init__(self, piece: Piece) -> None:
        self._slots = piece.window.slots
        self._columns = np.broadcast_to(np.arange(len(self._slots)), piece.window.shape)
        self._known: list[tuple[Share, tuple[words.Words, Labels]]] = []

    def of(self, share: Share) -> tuple[words.Words, Labels]:
        for (factors, cells), result in self._known:
            same = [id(f.sheet) for f in factors] == [id(f.sheet) for f in share[0]]
            if same and np.array_equal(cells, share[1]):
                return result
        total = Accumulator((), len(self._slots))
        add_plain(total, share, self._columns)
        self._known.append((share, (total.plain, labels_of(*share, self._slots))))
        return self._known[-1][1]


class _TermInWork:
    def __init__(self, slots: int) -> None:
        self.sums = np.zeros((slots, 2), np.uint64)
        self.labels: list[Labels] = []
        self.has_powers = np.zeros(slots, np.bool_)
        self.lacking = np.zeros(slots, np.bool_)
        self.uneven = np.zeros(slots, np.int64)

    def packed(self, parts: dict[bytes, int]) -> bytes:
        sums, *flags = (
            array.tobytes() if array.any() else b""
            for array in (self.sums, self.has_powers, self.lacking, self.uneven)
        )
        total = words.total(self.sums).to_bytes(words.BYTES, "little")
        by_slot = parts.setdefault(sums, len(parts)) if sums else -1
        rollup = TermRollup(total, by_slot, joined(self.labels), *flags)
        return msgspec.msgpack.encode(rollup)


class _ViewInWork:
    def __init__(self, source: Source, degree: int, channels: Sequence[int], slots: int) -> None:
        self._source, self._degree = source, degree
        self.terms = {term: _TermInWork(slots) for term in common_terms(source, degree, channels)}
        self._withheld: dict[tuple[int, Reason], Integers] = defaultdict(
            lambda: np.zeros(slots, np.int64)
        )

    def add(self, policy: Policy, piece: Piece, summed: _Summed) -> None:
        terms, columns = list(self.terms), piece.groups()[0]
        everything = np.ones(piece.window.shape, np.bool_)
        found = survey(policy, self._source, self._degree, terms, piece, everything)
        for channel, reason, counts in found.withheld:
            self._withheld[channel, reason][columns] += counts
        for number, term in enumerate(terms):
            self._add_term(term, found, number, columns, summed)

    def _add_term(
        self, term: Term, found: Survey, number: int, columns: Integers, summed: _Summed
    ) -> None:
        work = self.terms[term]
        try:
            shares = shares_of(term, found, number)
        except LackingProductError as error:
            work.lacking[columns] = error.slots
            found.cells[number] = found.cells[number] & ~error.slots
            shares = shares_of(term, found, number)
        work.uneven[columns] = found.uneven[number]
        for share in shares:
            sums, labels = summed.of(share)
            work.sums[columns] = words.add(work.sums[columns], sums)
            work.labels.append(labels)
            if len(share[0]) == 2:
                work.has_powers[columns] = share[1].any(axis=0)

    def finish(self, terms: dict[bytes, int], parts: dict[bytes, int]) -> View:
        places = [terms.setdefault(work.packed(parts), len(terms)) for work in self.terms.values()]
        withheld = [(*key, counts.tobytes()) for key, counts in self._withheld.items()]
        return View(places, withheld)
