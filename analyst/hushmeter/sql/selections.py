"""Packs cells and their groups into a plan's selections. A cell is a unit's number and a slot."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hushmeter_core.catalogue import Cohort
from hushmeter_core.errors import QueryError
from hushmeter_core.plan import Partner, Selection
from hushmeter_core.runs import SEGMENT, Integers, coalesce

SLOT_BITS = 32
MAX_PAIRINGS = 2**17

Unit = tuple[Cohort, str]  # a meter, or with no name its whole cohort


def single_selections(
    units: Sequence[Unit], cells: Integers, step: int, groups: Integers, *, by_meter: bool
) -> list[Selection]:
    """`cells` ascend, and each stands for `step` slots."""
    unit_of, slots = np.divmod(cells, 1 << SLOT_BITS)
    bounds = np.searchsorted(unit_of, np.arange(len(units) + 1)).tolist()
    selections: dict[str, Selection] = {}
    for (cohort, meter), (start, end) in zip(units, pairwise(bounds), strict=True):
        if start == end:
            continue
        segments = _segments(slots[start:end], step, groups[start:end])
        if by_meter:
            chosen = selections.setdefault(cohort.name, Selection(cohort.name))
            chosen.by_meter = chosen.by_meter or {}
            chosen.by_meter[meter] = segments
        else:
            selections[cohort.name] = Selection(cohort.name, segments)
    return list(selections.values())


def paired_selections(
    units: Sequence[Unit], left: Integers, right: Integers, groups: Integers
) -> list[Selection]:
    """A selection has one lag and one partner a meter, so a second partner takes a second one."""
    (own, slots), (other, later) = (np.divmod(cells, 1 << SLOT_BITS) for cells in (left, right))
    order = np.lexsort((slots, later - slots, other, own))
    pairings = np.stack((own, other, later - slots))[:, order]
    starts = np.flatnonzero(np.diff(pairings, prepend=-1).any(axis=0)).tolist()
    if len(starts) > MAX_PAIRINGS:
        raise QueryError(
            f"the self-join pairs meters and lags in over {MAX_PAIRINGS:,} ways: join on meter or "
            "on ts, and narrow it by cohort"
        )
    found: dict[tuple[str, str, int, int], tuple[dict[str, bytes], dict[str, str]]] = {}
    taken: Counter[tuple[str, str, int]] = Counter()
    for start, end in pairwise([*starts, len(order)]):
        unit, partner_unit, lag = pairings[:, start].tolist()
        (cohort, meter), (partner_cohort, partner) = units[unit], units[partner_unit]
        taken[meter, partner_cohort.name, lag] += 1
        key = (cohort.name, partner_cohort.name, lag, taken[meter, partner_cohort.name, lag])
        by_meter, partners = found.setdefault(key, ({}, {}))
        by_meter[meter] = _segments(slots[order[start:end]], 1, groups[order[start:end]])
        partners[meter] = partner
    return [
        Selection(cohort, by_meter=by_meter, partner=Partner(partner_cohort, lag, partners))
        for (cohort, partner_cohort, lag, _), (by_meter, partners) in found.items()
    ]


def _segments(slots: Integers, count: int, groups: Integers) -> bytes:
    segments = np.zeros(len(slots), SEGMENT)
    segments["first"], segments["count"], segments["group"] = slots, count, groups
    return coalesce(segments, ["group"]).tobytes()
