"""Refuses what can be refused about a plan before its answer starts."""

from dataclasses import replace

import numpy as np

from hushmeter_cloud.lattice.offer import require_offer
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.series import list_series
from hushmeter_cloud.store import Store
from hushmeter_core.abilities import USE_MULTIKEY, Abilities, abilities_of
from hushmeter_core.errors import DegreeError, QueryError
from hushmeter_core.lattice.wire import Lattice
from hushmeter_core.plan import DERIVED, MAX_SUMS, PARTNER, SERIES, Plan, Selection, Term, Weighting
from hushmeter_core.runs import read_segments
from hushmeter_core.variables import channels_in, is_test


def check_plan(store: Store, policy: Policy, plan: Plan) -> None:
    abilities = abilities_of(store.deployment)
    if plan.lattice:
        require_offer(store.deployment, policy)
        _check_lattice(plan, plan.lattice)
        abilities = replace(abilities, degree=plan.lattice.degree)
    _check_abilities(abilities, plan)
    policy.check(plan)
    if plan.groups * len(plan.terms) > MAX_SUMS:
        raise QueryError(f"the query needs over {MAX_SUMS:,} sums: use fewer groups")
    if plan.series and not set(plan.series) <= {s.name for s in list_series(store) if s.secret}:
        raise QueryError("a plan's `series` must be secret ones: `hushmeter series list` has them")
    _check_terms(store, plan)
    if plan.may_need_permits:
        policy.check_comparisons(plan, store.channels())
    unpaired = [selection.cohort for selection in plan.selections if selection.partner is None]
    if len(set(unpaired)) != len(unpaired):
        raise QueryError("a plan selects a cohort twice: merge the selections")
    for selection in plan.selections:
        _check_selection(plan, selection)
    if plan.weighting:
        _check_weighting(plan, plan.weighting, store.deployment.public.width)


def _check_lattice(plan: Plan, lattice: Lattice) -> None:
    if not 2 <= max(len(term.factors) for term in plan.terms) <= lattice.degree:
        raise QueryError("a lattice plan has a product, and none of more factors than its degree")
    if not plan.dry and len(set(lattice.keys)) != len(lattice.keys):
        raise QueryError("a lattice plan has a different key for each plain modulus")


def _check_abilities(abilities: Abilities, plan: Plan) -> None:
    if max(len(term.factors) for term in plan.terms) > abilities.degree:
        raise DegreeError(
            f"this plan's evaluator stops at degree {abilities.degree}: ask the lattice evaluator "
            f"for a higher one, or {USE_MULTIKEY}"
        )
    if plan.compares and not abilities.compares:
        raise QueryError(f"this engine has no thresholds and no extremes: {USE_MULTIKEY}")
    if plan.opening and not abilities.has_helper:
        raise QueryError(f"this engine answers under the analyst's key alone: {USE_MULTIKEY}")


def _check_terms(store: Store, plan: Plan) -> None:
    if plan.source == "series":
        if (len(plan.series), plan.terms, plan.derived) != (1, [Term((SERIES,))], []):
            raise QueryError("a plan over a series has that series, and one term that sums it")
        return
    declared = set(store.channel_ids())
    if all(selection.partner for selection in plan.selections):
        declared |= {PARTNER + channel for channel in declared}
    series = set(range(SERIES, SERIES + len(plan.series)))
    for derived in plan.derived:
        weighed = {variable for variable, weight in derived.weights if weight}
        if len(weighed & (declared | series)) != len(derived.weights):
            raise QueryError("a derived variable weighs declared variables, once each and not by 0")
    known = declared | series | set(range(DERIVED, DERIVED + len(plan.derived)))
    for term in plan.terms:
        needed = (each for factor in term.factors for each in channels_in(factor, plan.derived))
        if not (set(term.factors) <= known and set(needed) <= set(term.over) <= declared):
            raise QueryError("a term's `over` must hold its factors, and only declared channels")
        if term.reduce != "sum" and sum(not is_test(f, plan.derived) for f in term.factors) != 1:
            raise QueryError("an extreme is of one variable: its other factors must be tests")
    if plan.source == "totals" and (
        series
        or plan.compares
        or any(len(term.over) > 1 or len(term.factors) > 1 for term in plan.terms)
    ):
        raise QueryError("totals are summed by whole cohorts, one channel a term: ask for each")


def _check_selection(plan: Plan, selection: Selection) -> None:
    if plan.source != "readings" and selection.by_meter is not None:
        raise QueryError("totals are summed by whole cohorts: choose meters only in readings")
    if plan.source == "series" and [selection.cohort] != plan.series:
        raise QueryError("a plan over a series selects it by its name, in place of a cohort")
    if selection.partner and (
        selection.by_meter is None or selection.by_meter.keys() != selection.partner.meters.keys()
    ):
        raise QueryError("a selection with a partner needs segments and a partner for each meter")
    for segments in (selection.segments, *(selection.by_meter or {}).values()):
        read_segments(segments, plan.groups)


def _check_weighting(plan: Plan, weighting: Weighting, width: int) -> None:
    if (
        [len(term.factors) for term in plan.terms] != [1]
        or plan.compares
        or (len(weighting.into), len(weighting.weights)) != (4 * plan.groups, width * plan.groups)
        or np.any(np.frombuffer(weighting.into, "<u4") >= weighting.outputs)
    ):
        raise QueryError("a weighted plan has one linear term, and a weight and output per group")
