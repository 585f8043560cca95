"""Evaluates a plan on the multi-key engine. docs/multikey-protocols.md has the steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import prod

import numpy as np

from hushmeter_cloud.multikey.census import Census
from hushmeter_cloud.multikey.rows import Place
from hushmeter_cloud.multikey.totals import Totals
from hushmeter_cloud.noise import Mechanism, calibrate
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.sensitivity import Contributions
from hushmeter_cloud.series import require_series
from hushmeter_cloud.store import Store
from hushmeter_core import words
from hushmeter_core.answer import Part, Results
from hushmeter_core.errors import PolicyError
from hushmeter_core.multikey.bcp import added_by_key
from hushmeter_core.multikey.calculator import Calculator, require_comparable
from hushmeter_core.multikey.layout import Layout
from hushmeter_core.multikey.opening import Delivery
from hushmeter_core.multikey.packing import largest_bound, pack, require_room
from hushmeter_core.multikey.slot_protocols import Sum
from hushmeter_core.multikey.slots import Value
from hushmeter_core.multikey.tasks import HelperLink
from hushmeter_core.multikey.weights import proven_weights
from hushmeter_core.plan import Plan, Term, Weighting
from hushmeter_core.privacy import Noise, noise_bound
from hushmeter_core.variables import ranges_of

Opener = Callable[[Plan, list[Sum], list[tuple[str, str]]], Delivery]


def evaluate(
    store: Store, policy: Policy, plan: Plan, helper: HelperLink, opener: Opener
) -> Iterator[Part | Results]:
    """All labels go out first, and whatever can be refused is, before the helper is called."""
    evaluation = Evaluation(store, policy, plan, helper)
    yield from evaluation.parts()
    if plan.dry:
        yield Results([], evaluation.noise)
        return
    layout, packs = evaluation.layout(), evaluation.packs()
    delivery = opener(plan, packs, list(evaluation.census.meters)) if packs else None
    yield Results([], evaluation.noise, delivery, layout=layout)


class Evaluation:
    """Run `parts` to its end first."""

    def __init__(self, store: Store, policy: Policy, plan: Plan, helper: HelperLink) -> None:
        if policy.privacy and any(term.reduce != "sum" for term in plan.terms):
            raise PolicyError("refused under differential privacy: ask for sums, not for extremes")
        self._store, self._policy, self._plan = store, policy, plan
        self._parameters, self._calculator = store.deployment.parameters, Calculator(helper)
        series = [require_series(store, name) for name in plan.series]
        self._ranges = ranges_of(store.channels(), series, plan.derived)
        self._mechanisms: Sequence[Mechanism | None] = [None] * len(plan.terms)
        given = plan.weighting
        self._weights = (
            proven_weights(self._parameters, given.weights, given.proof) if given else []
        )
        self.census = Census(store, policy, plan)
        self.noise: Noise | None = None

    def parts(self) -> Iterator[Part]:
        privacy, plan = self._policy.privacy, self._plan
        contributions = Contributions(self._store, plan) if privacy else None
        for part in self.census.parts():
            if contributions:
                contributions.add(part)
            yield part
        if privacy and contributions:
            epsilon = plan.spending.epsilon if plan.spending else privacy.default
            room = largest_bound(self._parameters.group)
            self._mechanisms = calibrate(contributions.sensitivities(), epsilon, room)
            self.noise = Noise([each.scale if each else 0.0 for each in self._mechanisms])

    def layout(self) -> Layout:
        """Only under the open policy does a tag name a meter."""
        census, tags = self.census, Layout([])
        if any(term.reduce.startswith("arg") for term in self._plan.terms):
            slots = max(census.last_slot - census.first_slot, 0)
            meters = max(census.listed - 1, 0) * self._policy.is_open
            tags = Layout([], census.first_slot, slots.bit_length(), meters.bit_length())
        bounds = [self._bound(number, tags.tag_bits) for number in range(len(self._plan.terms))]
        require_room(self._parameters.group, max(bounds))
        bits = [x.bit_length() for x in ([words.MAX_BOUND] if self._plan.weighting else bounds)]
        return Layout(bits, tags.first_slot, tags.slot_bits, tags.meter_bits)

    def sums(self) -> dict[Place, Sum]:
        """By term and group, where there are rows. They have their noise."""
        totals = Totals(self._store, self._plan, self._ranges, self.layout())
        sums = totals.compute(self.census, self._calculator)
        for number, mechanism in enumerate(self._mechanisms):
            if mechanism:
                groups = np.flatnonzero(self.census.counts[number]).tolist()
                for group, noise in zip(groups, mechanism.integers(len(groups)), strict=True):
                    sums[number, group][0] += noise
        return sums

    def packs(self) -> list[Sum]:
        """If any value was garbage, the first pack is too, and the analyst refuses them all."""
        sums, bits = self.sums(), self.layout().bits
        if self._plan.weighting:
            sums = self._weighted(self._plan.weighting, sums)
        places = sorted(sums)
        bounds = [(1 << bits[number]) - 1 for number, _ in places]
        packs = pack(self._parameters.group, [sums[place] for place in places], bounds)
        return [added_by_key(first + self._calculator.faults()) for first in packs[:1]] + packs[1:]

    def _bound(self, number: int, tag_bits: int) -> int:
        term, mechanism = self._plan.terms[number], self._mechanisms[number]
        if not term.factors:
            return 0
        if term.reduce == "sum":
            rows = int(self.census.counts[number].max(initial=0))
            return rows * self._magnitude(term) + noise_bound(mechanism.scale if mechanism else 0)
        bound = self._magnitude(term) + 1 << tag_bits * term.reduce.startswith("arg")
        require_comparable(bound.bit_length() + 1)
        return bound

    def _magnitude(self, term: Term) -> int:
        return prod(max(map(abs, self._ranges[factor])) for factor in term.factors)

    def _weighted(self, weighting: Weighting, sums: Mapping[Place, Sum]) -> dict[Place, Sum]:
        """The analyst keeps the outputs within `MAX_BOUND`, and so the weights that count."""
        into = np.frombuffer(weighting.into, "<u4").tolist()
        bound, terms = self._bound(0, 0), []
        for (_, group), parts in sorted(sums.items()):
            weight = Value.within(self._weights[group], words.MAX_BOUND)
            terms += [(into[group], (weight, Value.within(part, bound))) for part in parts]
        found = self._calculator.sums(terms)
        return {(0, output): found.get(output, []) for output in range(weighting.outputs)}
