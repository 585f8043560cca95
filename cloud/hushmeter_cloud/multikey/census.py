"""Which rows a plan covers. It reads labels alone, and settles an answer's shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from hushmeter_cloud.factors import Factor
from hushmeter_cloud.labels import joined, labels_of
from hushmeter_cloud.parts import part_of
from hushmeter_cloud.pieces import Meters, chosen_by, cut_into_pieces, series_pieces
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.survey import Survey, survey, tally
from hushmeter_cloud.terms import Found
from hushmeter_cloud.window import Flags
from hushmeter_core.answer import Part
from hushmeter_core.pages import SLOT_LIMIT
from hushmeter_core.plan import SERIES, Plan, Selection, Term
from hushmeter_core.runs import Integers, Records
from hushmeter_core.variables import as_derived


@dataclass
class Surveyed:
    """One window. `first_meter` is the place of its first row among the answer's meters."""

    found: Survey
    groups: Integers
    slots: Integers
    first_meter: int


class Census:
    """The counts are complete once `parts` has ended."""

    def __init__(self, store: Store, policy: Policy, plan: Plan) -> None:
        self._store, self._policy, self._plan = store, policy, replace(plan, dry=True)
        self._terms = [replace(t, factors=variables_in(plan, t)) for t in plan.terms]
        self.counts = np.zeros((len(plan.terms), plan.groups), np.int64)
        self.first_slot, self.last_slot = SLOT_LIMIT - 1, 0
        self.listed = 0  # meters, in all parts
        self.meters: dict[tuple[str, str], None] = {}  # cohort and name, if it has a reading in it

    def parts(self) -> Iterator[Part]:
        for selection in self._plan.selections:
            if self._plan.source == "series":
                windows, name = self._series(selection), selection.cohort
                labels = [self._count(window).labels[0][0] for window in windows]
                yield Part(name, [name], [joined(labels)], [])
            else:
                meters, segments = chosen_by(self._store, self._plan, selection)
                windows = self._windows(selection, meters, segments, self.listed)
                yield part_of(self._plan, meters, [self._count(window) for window in windows])
                self.listed += len(meters.names)

    def windows(self) -> Iterator[Surveyed]:
        """The same again, for the arithmetic."""
        listed = 0
        for selection in self._plan.selections:
            if self._plan.source == "series":
                yield from self._series(selection)
            else:
                meters, segments = chosen_by(self._store, self._plan, selection)
                yield from self._windows(selection, meters, segments, listed)
                listed += len(meters.names)

    def _windows(
        self, selection: Selection, meters: Meters, segments: Sequence[Records], listed: int
    ) -> Iterator[Surveyed]:
        plan = self._plan
        for piece in cut_into_pieces(
            self._store, plan, selection, meters, segments, portable=False
        ):
            groups = piece.groups()
            found = survey(self._policy, plan.source, plan.degree, self._terms, piece, groups >= 0)
            yield Surveyed(found, groups, piece.window.slots, listed)

    def _series(self, selection: Selection) -> Iterator[Surveyed]:
        for factor, groups in series_pieces(self._store, self._plan, selection):
            cells, none = factor.present & (groups >= 0), np.zeros(0, np.int64)
            found = Survey({SERIES: factor}, cells=[cells], uneven=[none])
            yield Surveyed(found, groups, factor.overlay.window.slots, 0)

    def _count(self, window: Surveyed) -> Found:
        found = window.found
        for term, counts, cells in zip(self._terms, self.counts, found.cells, strict=True):
            np.add.at(counts, window.groups[cells], 1)
            if term.factors and len(slots := window.slots[cells.any(axis=0)]):
                self.first_slot = min(self.first_slot, int(slots[0]))
                self.last_slot = max(self.last_slot, int(slots[-1]))
                for variable in term.over:
                    self._note_meters(found.factors[variable], np.logical_or.reduce(cells, 1))
        return Found(
            [[labels_of([], cells, window.slots)] for cells in found.cells],
            tally(found.withheld, zip(self._terms, found.uneven, strict=True)),
        )

    def _note_meters(self, factor: Factor, used: Flags) -> None:
        window, rows = factor.overlay.window, factor.overlay.rows
        names = list(window.row_of)
        for row in (np.flatnonzero(used) if rows is None else rows[used]).tolist():
            self.meters[window.cohort, names[row]] = None


def variables_in(plan: Plan, term: Term) -> tuple[int, ...]:
    """The channels and series that a term reads."""
    return tuple({v: None for f in term.factors for v, _ in as_derived(f, plan.derived).weights})
