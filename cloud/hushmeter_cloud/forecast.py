"""Tells the planner what a plan's products would take without the lattice, from a few pages."""

import numpy as np
from msgspec.structs import replace

from hushmeter_cloud.accumulator import accumulators
from hushmeter_cloud.digest_use import use_digests
from hushmeter_cloud.labels import runs_of
from hushmeter_cloud.pieces import chosen_by, piece_cutter, touched_pages
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.terms import add_piece
from hushmeter_core.abandoning import require_caller
from hushmeter_core.answer import Forecast
from hushmeter_core.errors import DegreeError
from hushmeter_core.plan import Plan, Selection


def forecast(store: Store, policy: Policy, plan: Plan) -> Forecast:
    if all(len(term.factors) < 2 for term in plan.terms):
        return Forecast(0)
    try:
        return Forecast(sum(_powers(store, policy, plan, each) for each in plan.selections))
    except DegreeError as error:
        return Forecast(0, str(error))


def _powers(store: Store, policy: Policy, plan: Plan, selection: Selection) -> int:
    """Of the pages that no roll-up or moment serves, the first and the middle stand for all."""
    require_caller()
    meters, segments = chosen_by(store, plan, selection)
    if selection.by_meter is None and not plan.series:
        degrees = [len(term.factors) for term in plan.terms]
        unused = accumulators(store.deployment.labhe_keys, plan.groups, degrees)
        segments[0], _ = use_digests(
            store, policy, replace(plan, dry=False), meters, segments[0], unused
        )
    pages = touched_pages(np.array(store.pages(selection.cohort), np.int64), segments).tolist()
    if not (pages and meters.names):
        return 0
    dry, rows = replace(plan, dry=True), []
    cut = piece_cutter(store, dry, selection, meters, segments)
    for page in sorted({pages[0], pages[len(pages) // 2]}):
        found = add_piece(policy, dry, cut(range(page, page + 1), False), [])
        pairs = (each for labels in found.labels for each in labels if len(each.channels) == 2)
        rows.append(sum(int(runs_of(each)["count"].sum()) for each in pairs))
        if rows[-1]:
            store.layers().require_betas(page)
    return max(rows) * len(pages)
