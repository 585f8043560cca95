"""How far one household can move a plan's sums, from the labels that went into them.

Labels are public, and they are the record of what was summed, whichever way that was done.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hushmeter_cloud.labels import runs_of
from hushmeter_cloud.series import require_series
from hushmeter_cloud.store import Store
from hushmeter_core.answer import Part
from hushmeter_core.plan import Plan, Term, is_series
from hushmeter_core.variables import Range, ranges_of


@dataclass(frozen=True)
class Sensitivity:
    """A household has at most `rows` in a term, over all groups, and moves each by `width`."""

    rows: int
    width: int
    bound: int  # on any of the term's sums


class Contributions:
    """Counts each meter's rows by its name, so one that changed cohorts is still one household."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self._terms = plan.terms
        self._rows = [Counter[str]() for _ in plan.terms]
        series = [require_series(store, name) for name in plan.series]
        self._ranges = ranges_of(store.channels(), series, plan.derived)

    def add(self, part: Part) -> None:
        for term, rows, label_sets in zip(self._terms, self._rows, part.labels, strict=True):
            for runs in map(runs_of, label_sets if term.sums_readings else ()):
                counts = np.zeros(len(part.meters), np.int64)
                np.add.at(counts, runs["meter"], runs["count"])
                rows.update(dict(zip(part.meters, counts.tolist(), strict=True)))

    def sensitivities(self) -> Iterator[Sensitivity]:
        for term, rows in zip(self._terms, self._rows, strict=True):
            if rows.total():  # else the term may name a channel that no selection has
                width, magnitude = _extent(term, self._ranges)
                yield Sensitivity(max(rows.values()), width, rows.total() * magnitude)
            else:
                yield Sensitivity(0, 0, 0)


def _extent(term: Term, ranges: Mapping[int, Range]) -> tuple[int, int]:
    """By how much a row's value can change with its readings, and how large it can be."""
    low, high, scale = 1, 1, 1
    for variable, power in Counter(term.factors).items():
        ends = ranges[variable]
        if is_series(variable):  # its value is the same for both neighbours
            scale *= ends[1] ** power
            continue
        powers = [end**power for end in ends] + [0] * (ends[0] < 0 < ends[1])
        corners = [x * y for x in (low, high) for y in powers]
        low, high = min(corners), max(corners)
    return (high - low) * scale, max(-low, high) * scale
