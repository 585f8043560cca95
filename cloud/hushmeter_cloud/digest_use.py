"""Answers as much of a selection as it can from roll-ups and moments."""

import logging
from bisect import bisect
from collections.abc import Sequence
from itertools import chain

import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.books import Book, open_books
from hushmeter_cloud.digest_format import Moment, moment_rules, unpack
from hushmeter_cloud.pieces import Meters, channels_needed
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.survey import Tally
from hushmeter_cloud.terms import Found
from hushmeter_core.pages import PAGE_SLOTS, pages_meeting
from hushmeter_core.plan import Plan
from hushmeter_core.records import DamagedError
from hushmeter_core.runs import Records, cut, segments_of

log = logging.getLogger(__name__)


def use_digests(
    store: Store,
    policy: Policy,
    plan: Plan,
    meters: Meters,
    segments: Records,
    totals: Sequence[Accumulator],
) -> tuple[Records, list[Found]]:
    """Returns the segments that are left to evaluate, and what went into the totals."""
    channels = store.channel_ids()
    books = open_books(store, policy, plan, meters.cohort, segments, channels)
    if not books:
        return segments, []
    if not plan.dry:
        if plan.degree == 2:
            _use_moments(store, plan, meters.cohort, moment_rules(policy), books, totals)
        whole: dict[tuple[int, int], int] = {}
        for book in books:
            book.add_to(totals, whole)
        for (term, group), value in whole.items():
            totals[term].add_one(group, value)
    needed, withheld = channels_needed(plan.terms, channels), Tally()
    for book in books:
        if counts := book.withheld(plan, needed):
            withheld += counts
    by_term = zip(*[book.labels(meters) for book in books], strict=True)
    found = Found([list(chain.from_iterable(labels)) for labels in by_term], withheld)
    return _without(segments, [each for book in books for each in book.stretches()]), [found]


def _use_moments(
    store: Store,
    plan: Plan,
    cohort: str,
    current: str,
    books: Sequence[Book],
    totals: Sequence[Accumulator],
) -> None:
    """A day's moment serves if all its powers go into one group. Other such slots are unserved."""
    powers = [book.withdraw_powers() for book in books]
    if not any(flags.any() for flags in powers):
        return
    starts = [book.first for book in books]
    stored = np.array(store.pages(cohort), np.int64)
    covered = np.concatenate([np.arange(b.first, b.end, PAGE_SLOTS) // PAGE_SLOTS for b in books])
    uncovered = set(np.setdiff1d(stored, covered).tolist())
    for first, end, record in store.db.execute(
        """SELECT first_slot, end_slot, record FROM moments
           WHERE cohort = ? AND rules = ? AND end_slot > ? AND first_slot < ?""",
        (cohort, current, books[0].first, books[-1].end),
    ):
        if not uncovered.isdisjoint(pages_meeting(first, end)):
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
        missing = [number for number, term in enumerate(plan.terms) if term not in products]
        if not any(books[n].term_has_powers(m, at) for n, at in cuts.items() for m in missing):
            for term, total in zip(plan.terms, totals, strict=True):
                for key, product in products.get(term, {}).items():
                    total.multiply(key, group, store.deployment.labhe_key(key).unpack(product))
            for n, at in cuts.items():
                books[n].restore(at, powers[n])


def _without(segments: Records, done: Sequence[tuple[int, int]]) -> Records:
    """`done` has the first and the end of stretches that ascend. It may be empty."""
    (start, _, _), (last, count, _) = segments.item(0), segments.item(-1)
    firsts, stops = [start, *(end for _, end in done)], [*(f for f, _ in done), last + count]
    gaps = [(first, stop) for first, stop in zip(firsts, stops, strict=True) if first < stop]
    return cut(segments, segments_of(gaps))[0] if gaps else segments[:0]
