"""Answers as much of a selection as it can from roll-ups and moments."""

import logging
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.digest_format import Moment, Rollup, TermRollup, View, rules, unpack, view_name
from hushmeter_cloud.labels import runs_of
from hushmeter_cloud.pieces import Meters, channels_needed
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


@dataclass
class _Book:
    """A roll-up, with a part for each term of the plan. A group of -1 leaves a slot out."""

    first: int
    meters: list[str]
    view: View
    parts: list[TermRollup]
    groups: Integers

    @property
    def end(self) -> int:
        return self.first + len(self.groups)

    def has_powers(self) -> Flags:
        flags = [np.frombuffer(part.has_powers, np.bool_) for part in self.parts if part.has_powers]
        return np.logical_or.reduce([np.zeros(len(self.groups), np.bool_), *flags])


def use_digests(
    store: Store,
    policy: Policy,
    plan: Plan,
    meters: Meters,
    segments: Records,
    totals: Sequence[Accumulator],
) -> tuple[Records, list[Found]]:
    """Returns the segments that are left to evaluate, and what went into the totals."""
    current = rules(store, policy)
    books = _books(store, policy, plan, meters.cohort, segments, current) if len(segments) else []
    if not books:
        return segments, []
    served = [book.groups >= 0 for book in books]
    if plan.degree == 2 and not plan.dry:
        _use_moments(store, plan, meters.cohort, current, books, served, totals)
    needed = channels_needed(plan.terms, [channel.id for channel in store.channels()])
    found = [
        _add_book(plan, book, slots, meters, needed, totals)
        for book, slots in zip(books, served, strict=True)
    ]
    done = [_stretches(book.first, slots) for book, slots in zip(books, served, strict=True)]
    return _without(segments, np.concatenate(done)), found


def _books(
    store: Store, policy: Policy, plan: Plan, cohort: str, segments: Records, current: str
) -> list[_Book]:
    first, end = int(segments["first"][0]) // PAGE_SLOTS, int(ends(segments)[-1])
    books, name = [], view_name(policy, plan.source, plan.degree)
    for number, *pages, record in store.db.execute(
        """SELECT id, first_page, end_page, record FROM rollups
           WHERE cohort = ? AND rules = ? AND end_page > ? AND first_page * ? < ?
           ORDER BY first_page""",
        (cohort, current, first, PAGE_SLOTS, end),
    ).fetchall():
        place = (cohort, *pages, current)
        try:
            rollup = unpack(store, place, record, Rollup)
            view, slots = (
                rollup.views[name],
                np.arange(pages[0] * PAGE_SLOTS, pages[1] * PAGE_SLOTS),
            )
            numbers, groups = dict(view.parts), groups_at(segments, slots)
            if all(term in numbers for term in plan.terms) and groups.max() >= 0:
                parts = {n: _part(store, number, n, place) for n in map(numbers.get, plan.terms)}
                ordered = [parts[numbers[term]] for term in plan.terms]
                books.append(_Book(int(slots[0]), rollup.meters, view, ordered, groups))
        except DamagedError:
            log.warning("a roll-up of cohort %s fails its checksum, and is passed over", cohort)
    return books


def _part(store: Store, rollup: int, number: int | None, place: tuple[object, ...]) -> TermRollup:
    query = "SELECT record FROM rollup_parts WHERE rollup = ? AND number = ?"
    row = store.db.execute(query, (rollup, number)).fetchone()
    return unpack(store, (*place, number), row and row[0], TermRollup)


def _use_moments(
    store: Store,
    plan: Plan,
    cohort: str,
    current: str,
    books: Sequence[_Book],
    served: Sequence[Flags],
    totals: Sequence[Accumulator],
) -> None:
    """A day's moment serves if all its powers go into one group. Other such slots are unserved."""
    powers = [book.has_powers() for book in books]
    if not any(flags.any() for flags in powers):
        return
    for slots, flags in zip(served, powers, strict=True):
        slots &= ~flags
    starts, public = [book.first for book in books], store.deployment.public
    stored = np.array(store.pages(cohort), np.int64)
    covered = np.concatenate([np.arange(b.first, b.end, PAGE_SLOTS) // PAGE_SLOTS for b in books])
    uncovered = set(np.setdiff1d(stored, covered).tolist())
    for first, end, record in store.db.execute(
        """SELECT first_slot, end_slot, record FROM moments
           WHERE cohort = ? AND rules = ? AND end_slot > ? AND first_slot < ?""",
        (cohort, current, books[0].first, books[-1].end),
    ):
        if not uncovered.isdisjoint(range(first // PAGE_SLOTS, -(-end // PAGE_SLOTS))):
            continue
        met = range(max(bisect(starts, first) - 1, 0), bisect(starts, end - 1))
        cuts = {n: slice(max(first - starts[n], 0), end - starts[n]) for n in met}
        groups = {g for n, at in cuts.items() for g in books[n].groups[at][powers[n][at]].tolist()}
        if len(groups) != 1 or (group := groups.pop()) < 0:
            continue
        try:
            products = dict(unpack(store, (cohort, first, end, current), record, Moment).products)
        except DamagedError:
            log.warning("a moment of cohort %s fails its checksum, and is passed over", cohort)
            continue
        if all(term in products for term in plan.terms if len(term.factors) == 2):
            for term, total in zip(plan.terms, totals, strict=True):
                if product := products.get(term):
                    total.multiply(group, public.unpack(product))
            for n, at in cuts.items():
                served[n][at] |= powers[n][at]


def _add_book(
    plan: Plan,
    book: _Book,
    served: Flags,
    meters: Meters,
    channels: set[int],
    totals: Sequence[Accumulator],
) -> Found:
    def by_slot(counts: bytes) -> Integers:
        return np.frombuffer(counts, np.int64)[served] if counts else np.zeros(0, np.int64)

    for part, total in zip(book.parts, totals, strict=True):
        if part.sums and not plan.dry:
            total.add(book.groups[served], words.from_bytes(part.sums)[served])
    withheld = [(c, why, by_slot(counts)) for c, why, counts in book.view.withheld if c in channels]
    uneven = zip(plan.terms, (by_slot(part.uneven) for part in book.parts), strict=True)
    labels = [[_clipped(x, book, served, meters) for x in part.labels] for part in book.parts]
    return Found(labels, tally(withheld, uneven))


def _clipped(labels: Labels, book: _Book, served: Flags, meters: Meters) -> Labels:
    """Only the served slots, and with the meters numbered as they are now."""
    if served.all() and book.meters == meters.names:
        return labels
    runs = cut(runs_of(labels), _stretches(book.first, served))[0]
    rows = np.array([meters.row_of.get(meter, -1) for meter in book.meters], np.int64)
    runs["meter"] = rows[runs["meter"]]
    return Labels(labels.channels, labels.lags, runs.tobytes())


def _stretches(first: int, flags: Flags) -> Records:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    stretches = np.zeros(len(edges) // 2, SEGMENT)
    stretches["first"], stretches["count"] = first + edges[::2], edges[1::2] - edges[::2]
    return stretches


def _without(segments: Records, done: Records) -> Records:
    """`done` ascends, and may be empty."""
    firsts = np.append(0, ends(done))
    counts = np.append(done["first"].astype(np.int64), ends(segments)[-1]) - firsts
    gaps = np.zeros(int((counts > 0).sum()), SEGMENT)
    gaps["first"], gaps["count"] = firsts[counts > 0], counts[counts > 0]
    return cut(segments, gaps)[0]
