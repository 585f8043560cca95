"""Evaluates a plan: from roll-ups and moments where they serve, and else piece by piece."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from hushmeter_cloud.accumulator import Accumulator, accumulators
from hushmeter_cloud.digest_use import use_digests
from hushmeter_cloud.labels import joined, labels_of
from hushmeter_cloud.noise import add_noise, calibrate
from hushmeter_cloud.parts import part_of
from hushmeter_cloud.pieces import Meters, Piece, chosen_by, cut_into_pieces, series_pieces
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.sensitivity import Contributions
from hushmeter_cloud.store import Store
from hushmeter_cloud.terms import Found, add_piece, add_plain
from hushmeter_core.answer import Answered, Part, Results
from hushmeter_core.plan import Plan, Selection
from hushmeter_core.privacy import Noise

Evaluate = Callable[[Store, Policy, Plan, str], Iterator[Answered]]  # the last is who asks


class Runner(Protocol):
    """Adds pieces to a plan's totals, now or later, and says what each one held."""

    portable: bool

    def submit(self, piece: Piece, deliver: Callable[[Found], None]) -> None: ...
    def finish(self) -> None: ...


class InProcess:
    portable = False

    def __init__(self, policy: Policy, plan: Plan, totals: Sequence[Accumulator]) -> None:
        self._work = policy, plan
        self._totals = totals

    def submit(self, piece: Piece, deliver: Callable[[Found], None]) -> None:
        deliver(add_piece(*self._work, piece, self._totals))

    def finish(self) -> None:
        pass


def evaluate(
    store: Store,
    policy: Policy,
    plan: Plan,
    make_runner: Callable[[Policy, Plan, Sequence[Accumulator]], Runner] = InProcess,
) -> Iterator[Part | Results]:
    """Labels go out before the last powers are raised, so the analyst can work meanwhile."""
    degrees = [len(term.factors) for term in plan.terms]
    totals = accumulators(store.deployment.labhe_keys, plan.groups, degrees, bits=plan.bits)
    contributions = Contributions(store, plan) if policy.privacy else None
    for part in _parts(store, policy, plan, totals, make_runner(policy, plan, totals)):
        if contributions:
            contributions.add(part)
        yield part
    noise = None
    if policy.privacy and contributions:
        epsilon = plan.spending.epsilon if plan.spending else policy.privacy.default
        mechanisms = calibrate(contributions.sensitivities(), epsilon)
        noise = Noise([each.scale if each else 0.0 for each in mechanisms])
        if not plan.dry:
            add_noise(totals, mechanisms)
    if plan.weighting and not plan.dry:
        key = store.deployment.number_of(plan.weighting.key or store.key_id)
        totals = [total.weighted(plan.weighting, key) for total in totals]
    yield Results([] if plan.dry else [total.finish() for total in totals], noise)


def _parts(
    store: Store, policy: Policy, plan: Plan, totals: Sequence[Accumulator], runner: Runner
) -> Iterator[Part]:
    parts = deque[_PartInWork]()
    for selection in plan.selections:
        if plan.source == "series":
            yield _sum_series(store, plan, selection, totals[0])
            continue
        parts.append(_start(store, policy, plan, selection, totals, runner))
        while parts and parts[0].is_whole:
            yield parts.popleft().part()
    runner.finish()
    yield from (each.part() for each in parts)


class _PartInWork:
    def __init__(self, plan: Plan, meters: Meters) -> None:
        self._plan, self._meters = plan, meters
        self.found: list[Found] = []
        self.expected = 0

    @property
    def is_whole(self) -> bool:
        return len(self.found) == self.expected

    def part(self) -> Part:
        return part_of(self._plan, self._meters, self.found)


def _start(
    store: Store,
    policy: Policy,
    plan: Plan,
    selection: Selection,
    totals: Sequence[Accumulator],
    runner: Runner,
) -> _PartInWork:
    meters, segments = chosen_by(store, plan, selection)
    part = _PartInWork(plan, meters)
    if selection.by_meter is None and not plan.series:
        segments[0], part.found = use_digests(store, policy, plan, meters, segments[0], totals)
        part.expected = len(part.found)
    for piece in cut_into_pieces(
        store, plan, selection, meters, segments, portable=runner.portable
    ):
        part.expected += 1
        runner.submit(piece, part.found.append)
    return part


def _sum_series(store: Store, plan: Plan, selection: Selection, total: Accumulator) -> Part:
    name, labels = selection.cohort, []
    for factor, groups in series_pieces(store, plan, selection):
        share = [factor], factor.present & (groups >= 0)
        add_plain(total, share, groups)
        labels.append(labels_of(*share, factor.overlay.window.slots))
    return Part(name, [name], [joined(labels)], [])
