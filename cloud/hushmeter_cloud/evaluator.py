"""Evaluates a plan, cohort by cohort and window by window, on what the policy admits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.admission import admit, rows_with_all
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.window import Flags, Sheet, Window
from hushmeter_core import words
from hushmeter_core.channels import channel_name, product_channel
from hushmeter_core.errors import DegreeError, QueryError
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import (
    MAX_SUMS,
    Labels,
    Part,
    Plan,
    Reason,
    Results,
    Selection,
    Term,
    Withheld,
)
from hushmeter_core.runs import (
    Integers,
    Records,
    coalesce,
    ends,
    groups_at,
    read_segments,
    run_type,
)

_CELLS_PER_WINDOW = 1 << 17
_RUN_KEYS = ("meter", "seed", "revision")

_Runs = dict[tuple[int, ...], list[Records]]  # by the channels whose masks they stand for


def check_plan(store: Store, policy: Policy, plan: Plan) -> None:
    """Refuse what can be refused before the answer starts."""
    policy.check(plan)
    declared = {channel.id for channel in store.channels()}
    if plan.groups * len(plan.terms) > MAX_SUMS:
        raise QueryError(f"the query needs over {MAX_SUMS:,} sums: use fewer groups")
    if len({selection.cohort for selection in plan.selections}) != len(plan.selections):
        raise QueryError("a plan selects a cohort twice: merge the selections")
    for term in plan.terms:
        if not set(term.factors) <= set(term.over) <= declared:
            raise QueryError("a term's `over` must hold its factors, and only declared channels")
    by_meter = any(selection.by_meter is not None for selection in plan.selections)
    if plan.source == "totals" and (
        by_meter or any(len(term.over) > 1 or len(term.factors) > 1 for term in plan.terms)
    ):
        raise QueryError("totals are summed by whole cohorts, one channel a term: ask for each")
    for selection in plan.selections:
        for segments in (selection.segments, *(selection.by_meter or {}).values()):
            read_segments(segments, plan.groups)


def evaluate(store: Store, policy: Policy, plan: Plan) -> Iterator[Part | Results]:
    """Labels go out before the last powers are raised, so the analyst can work meanwhile."""
    sums = [
        Accumulator(store.deployment.public, plan.groups if term.factors else 0)
        for term in plan.terms
    ]
    for selection in plan.selections:
        yield _CohortEvaluation(store, policy, plan, selection, sums).run()
    yield Results([accumulator.finish() for accumulator in sums])


class _CohortEvaluation:
    def __init__(
        self,
        store: Store,
        policy: Policy,
        plan: Plan,
        selection: Selection,
        sums: list[Accumulator],
    ) -> None:
        self._store = store
        self._policy = policy
        self._plan = plan
        self._cohort = selection.cohort
        self._sums = sums
        self._channels = store.channels()
        owners = store.seed_owners(selection.cohort)
        self._meters = sorted(set(owners.values()))
        if selection.by_meter is None:
            packed = [selection.segments]
        else:
            self._meters = [meter for meter in self._meters if meter in selection.by_meter]
            packed = [selection.by_meter[meter] for meter in self._meters]
        self._segments = [read_segments(segments, plan.groups) for segments in packed]
        self._row_of = {meter: row for row, meter in enumerate(self._meters)}
        self._row_of_seed = {
            int.from_bytes(seed, "little"): self._row_of[meter]
            for seed, meter in owners.items()
            if meter in self._row_of
        }
        self._runs: list[_Runs] = [defaultdict(list) for _ in plan.terms]
        self._withheld: Counter[tuple[int, Reason]] = Counter()

    def run(self) -> Part:
        with_beta = {c for term in self._plan.terms if len(term.factors) == 2 for c in term.factors}
        for pages in self._page_ranges():
            window = Window(
                self._store, self._cohort, self._row_of, self._row_of_seed, pages, with_beta
            )
            groups = np.stack([groups_at(segments, window.slots) for segments in self._segments])
            self._add_window(window, np.broadcast_to(groups, window.shape))
        return Part(
            self._cohort,
            self._meters,
            [[_labels(channels, found) for channels, found in runs.items()] for runs in self._runs],
            [Withheld(*key, count) for key, count in sorted(self._withheld.items()) if count],
        )

    def _page_ranges(self) -> Iterator[range]:
        """Ranges that cover the stored pages which the selection touches, and no others."""
        if not self._meters:
            return
        pages = np.array(self._store.pages(self._cohort), np.int64)
        touched = np.zeros(len(pages), np.bool_)
        for segments in self._segments:
            starts = np.searchsorted(segments["first"], (pages + 1) * PAGE_SLOTS)
            touched |= starts > np.searchsorted(ends(segments), pages * PAGE_SLOTS, "right")
        pages = pages[touched]
        longest = max(1, _CELLS_PER_WINDOW // (len(self._meters) * PAGE_SLOTS))
        for stretch in np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1):
            for first in stretch[::longest].tolist():
                yield range(first, min(first + longest, int(stretch[-1]) + 1))

    def _add_window(self, window: Window, groups: Integers) -> None:
        selected = groups >= 0
        every = [channel.id for channel in self._channels]
        admitted = {}
        for channel in {c for term in self._plan.terms for c in term.over or every}:
            admission = admit(self._policy, self._plan.source, self._plan.degree, window, channel)
            admitted[channel] = admission.cells & selected
            for reason, count in admission.count_withheld(selected).items():
                self._withheld[channel, reason] += count
        uneven: dict[int, Flags] = {}
        for term, total, runs in zip(self._plan.terms, self._sums, self._runs, strict=True):
            if term.over:
                cells, refused = rows_with_all(self._policy, [admitted[c] for c in term.over])
                uneven[term.over[0]] = uneven.get(term.over[0], refused) | refused
            else:
                cells = np.logical_or.reduce([admitted[channel] for channel in every])
            if not term.factors:
                _note(runs, window, cells, [])
            elif self._plan.source == "totals":
                _add_folds(window, term.factors[0], cells, groups, total, runs)
            elif len(term.factors) == 1:
                _add_readings(window, term.factors[0], cells, groups, total, runs)
            else:
                self._add_products(window, term, cells, groups, total, runs)
        for channel, cells in uneven.items():
            self._withheld[channel, Reason.UNEVEN] += int(cells.sum())

    def _add_products(
        self,
        window: Window,
        term: Term,
        cells: Flags,
        groups: Integers,
        total: Accumulator,
        runs: _Runs,
    ) -> None:
        """m m' - b b' = a a' + a' b + a b', and beta^a' encrypts a' b."""
        left, right = (window.readings(channel) for channel in term.factors)
        full = cells & left.has_beta & right.has_beta
        if full.any():
            left_a, right_a = left.a(full), right.a(full)
            total.add(groups[full], words.multiply(left_a, right_a))
            if left is right:
                total.add_powers(groups[full], left.beta(full), words.add(left_a, left_a))
            else:
                total.add_powers(groups[full], left.beta(full), right_a)
                total.add_powers(groups[full], right.beta(full), left_a)
            _note(runs, window, full, list(zip(term.factors, (left, right), strict=True)))
        lean = cells & ~full
        if lean.any():
            channel = product_channel(*term.factors)
            declared = window.readings(channel)
            if (lean & ~(declared.same_label(left) & declared.same_label(right))).any():
                raise DegreeError(
                    f"cohort {self._cohort} has lean readings that were sent without the product "
                    f"{channel_name(channel, self._channels)}: ask for sums and squares of single "
                    "channels, or collect in the full profile"
                )
            _add_readings(window, channel, lean, groups, total, runs)


def _add_readings(
    window: Window, channel: int, cells: Flags, groups: Integers, total: Accumulator, runs: _Runs
) -> None:
    readings = window.readings(channel)
    total.add(groups[cells], readings.a(cells))
    _note(runs, window, cells, [(channel, readings)])


def _add_folds(
    window: Window, channel: int, cells: Flags, groups: Integers, total: Accumulator, runs: _Runs
) -> None:
    folded = window.folded(channel)
    last_joined = np.where(cells, folded.fold, -1).max(axis=0)
    for number, (fold, columns) in enumerate(zip(folded.folds, folded.columns, strict=True)):
        joined = number <= last_joined[columns]
        total.add(groups[0, columns[joined]], words.from_bytes(fold.a)[joined])
    _note(runs, window, cells, [(channel, folded)])


def _note(runs: _Runs, window: Window, cells: Flags, factors: Sequence[tuple[int, Sheet]]) -> None:
    """Record which labels went in."""
    rows, columns = np.nonzero(cells)
    if not len(rows):
        return
    found = np.zeros(len(rows), run_type(len(factors)))
    found["meter"], found["first"], found["count"] = rows, window.slots[columns], 1
    for position, (_, sheet) in enumerate(factors):
        found["seed"][:, position] = sheet.seed[cells]
        found["revision"][:, position] = sheet.revision[cells]
    runs[tuple(channel for channel, _ in factors)].append(coalesce(found, _RUN_KEYS))


def _labels(channels: tuple[int, ...], found: list[Records]) -> Labels:
    runs = np.concatenate(found)
    ordered = runs[np.argsort(runs["meter"], kind="stable")]
    return Labels(channels, coalesce(ordered, _RUN_KEYS).tobytes())
