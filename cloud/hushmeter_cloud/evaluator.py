"""Evaluates a plan, selection by selection and window by window, on what the policy admits."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.admission import admit, rows_with_all
from hushmeter_cloud.factors import Factor, Overlay
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.series import secret_blocks
from hushmeter_cloud.store import Store
from hushmeter_cloud.terms import TermSum
from hushmeter_cloud.window import Flags, Readings, Window
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS
from hushmeter_core.plan import PARTNER, SERIES, Part, Plan, Reason, Results, Selection, Withheld
from hushmeter_core.runs import Integers, Records, ends, groups_at, read_segments
from hushmeter_core.series import SERIES_CHANNEL

Evaluate = Callable[[Store, Policy, Plan], Iterator[Part | Results]]

_CELLS_PER_WINDOW = 1 << 17


def evaluate(store: Store, policy: Policy, plan: Plan) -> Iterator[Part | Results]:
    """Labels go out before the last powers are raised, so the analyst can work meanwhile."""
    public = store.deployment.public
    totals = [Accumulator(public, plan.groups if term.factors else 0) for term in plan.terms]
    for selection in plan.selections:
        sums = [TermSum(None if plan.dry else total) for total in totals]
        if plan.source == "series":
            yield _sum_series(store, plan, selection, sums[0])
        else:
            yield _CohortEvaluation(store, policy, plan, selection, sums).run()
    if plan.weighting:
        totals = [total.weighted(plan.weighting) for total in totals]
    yield Results([] if plan.dry else [total.finish() for total in totals])


class _Meters:
    """Some of a cohort's meters, numbered as the rows of its windows."""

    def __init__(self, store: Store, cohort: str, chosen: Iterable[str] | None) -> None:
        owners = store.seed_owners(cohort)
        self._store, self._cohort = store, cohort
        self.names = sorted(set(owners.values() if chosen is None else chosen))
        self.row_of = {meter: row for row, meter in enumerate(self.names)}
        self._row_of_seed = {
            int.from_bytes(seed, "little"): self.row_of[meter]
            for seed, meter in owners.items()
            if meter in self.row_of
        }

    def window(self, pages: range, with_beta: set[int]) -> Window:
        return Window(self._store, self._cohort, self.row_of, self._row_of_seed, pages, with_beta)


class _CohortEvaluation:
    def __init__(
        self, store: Store, policy: Policy, plan: Plan, selection: Selection, sums: list[TermSum]
    ) -> None:
        self._store = store
        self._policy = policy
        self._plan = plan
        self._selection = selection
        self._sums = sums
        self._channels = [channel.id for channel in store.channels()]
        self._meters = _Meters(store, selection.cohort, selection.by_meter)
        packed = [selection.segments]
        if selection.by_meter is not None:
            packed = [selection.by_meter[meter] for meter in self._meters.names]
        self._segments = [read_segments(segments, plan.groups) for segments in packed]
        partner = selection.partner
        self._partners = partner and _Meters(store, partner.cohort, partner.meters.values())
        self._with_beta = {v for term in plan.terms if len(term.factors) == 2 for v in term.factors}
        self._withheld: Counter[tuple[int, Reason]] = Counter()

    def run(self) -> Part:
        cohort, meters = self._selection.cohort, self._meters.names
        stored = np.array(self._store.pages(cohort) if meters else [], np.int64)
        for pages in _page_ranges(stored, self._segments, len(meters)):
            window = self._meters.window(pages, self._with_beta)
            groups = np.stack([groups_at(segments, window.slots) for segments in self._segments])
            self._add_window(window, np.broadcast_to(groups, window.shape))
        withheld = [Withheld(*key, count) for key, count in sorted(self._withheld.items()) if count]
        return Part(cohort, meters, [term.labels() for term in self._sums], withheld)

    def _add_window(self, window: Window, groups: Integers) -> None:
        sides = {0: Overlay(window), **self._partner_side(window)}
        factors, admitted = self._admit(sides, groups >= 0)
        for index, name in enumerate(self._plan.series):
            with_beta = SERIES + index in self._with_beta
            factors[SERIES + index] = _series_factor(window, name, with_beta=with_beta)
        uneven: dict[int, Flags] = {}
        for term, total in zip(self._plan.terms, self._sums, strict=True):
            cells = groups >= 0
            for side in sides:
                if over := [admitted[v] for v in term.over if side <= v < side + PARTNER]:
                    having, refused = rows_with_all(self._policy, over)
                    uneven[term.over[0]] = uneven.get(term.over[0], refused) | refused
                else:
                    having = np.logical_or.reduce([admitted[side + c] for c in self._channels])
                cells = cells & having
            chosen = [factors[variable] for variable in sorted(term.factors)]
            for factor in (factor for factor in chosen if factor.is_series):
                cells = cells & factor.present
            total.add(chosen, cells, groups, window.slots)
        for variable, cells in uneven.items():
            self._withheld[variable % PARTNER, Reason.UNEVEN] += int(cells.sum())

    def _admit(
        self, sides: dict[int, Overlay], selected: Flags
    ) -> tuple[dict[int, Factor], dict[int, Flags]]:
        """For each variable that a term needs: its labels, and the cells that may count."""
        factors, admitted = {}, {}
        for side, overlay in sides.items():
            needed = [
                [v - side for v in term.over if side <= v < side + PARTNER] or self._channels
                for term in self._plan.terms
            ]
            for channel in set().union(*needed):
                plan = self._plan
                admission = admit(self._policy, plan.source, plan.degree, overlay.window, channel)
                factors[side + channel] = Factor(overlay, channel, admission.sheet)
                admitted[side + channel] = overlay.view(admission.cells) & selected
                under = np.zeros(overlay.window.shape, np.bool_)
                under[overlay.locate(selected)] = True
                for reason, count in admission.count_withheld(under).items():
                    self._withheld[channel, reason] += count
        return factors, admitted

    def _partner_side(self, own: Window) -> dict[int, Overlay]:
        partner = self._selection.partner
        if not (partner and self._partners):
            return {}
        pages, column = divmod(partner.lag, PAGE_SLOTS)
        window = self._partners.window(
            range(own.pages.start + pages, own.pages.stop + pages + bool(column)),
            {variable - PARTNER for variable in self._with_beta},
        )
        rows = np.array([window.row_of[partner.meters[meter]] for meter in self._meters.names])
        return {PARTNER: Overlay(window, rows, column, len(own.slots), partner.lag)}


def _series_factor(own: Window, name: str, *, with_beta: bool) -> Factor:
    window = Window(own.store, name, {name: 0}, {}, own.pages, set())
    sheet = Readings(window, secret_blocks(own.store, name, own.pages, with_beta=with_beta))
    overlay = Overlay(window, np.zeros(own.shape[0], np.int64), 0, len(own.slots))
    return Factor(overlay, SERIES_CHANNEL, sheet, is_series=True)


def _sum_series(store: Store, plan: Plan, selection: Selection, total: TermSum) -> Part:
    name, segments = selection.cohort, read_segments(selection.segments, plan.groups)
    stored = [
        block.page for block in secret_blocks(store, name, range(PAGE_LIMIT), with_beta=False)
    ]
    for pages in _page_ranges(np.unique(np.array(stored, np.int64)), [segments], 1):
        window = Window(store, name, {name: 0}, {}, pages, set())
        factor = _series_factor(window, name, with_beta=False)
        groups = groups_at(segments, window.slots)[np.newaxis]
        total.add([factor], factor.present & (groups >= 0), groups, window.slots)
    return Part(name, [name], [total.labels()], [])


def _page_ranges(stored: Integers, segments: Sequence[Records], rows: int) -> Iterator[range]:
    """Ranges that cover the stored pages which the segments touch, and no others."""
    touched = np.zeros(len(stored), np.bool_)
    for each in segments:
        starts = np.searchsorted(each["first"], (stored + 1) * PAGE_SLOTS)
        touched |= starts > np.searchsorted(ends(each), stored * PAGE_SLOTS, "right")
    pages = stored[touched]
    longest = max(1, _CELLS_PER_WINDOW // (max(rows, 1) * PAGE_SLOTS))
    for stretch in np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1):
        for first in stretch[::longest].tolist():
            yield range(first, min(first + longest, int(stretch[-1]) + 1))
