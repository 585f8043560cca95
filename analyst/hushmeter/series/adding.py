"""Adds values to a series: all of them, or none."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from hushmeter.cloud_operator import Operator
from hushmeter.series.scale import default_decimals, default_limit, fitted, magnitude_of
from hushmeter.series.supplier import Supplier
from hushmeter_core.errors import InputError
from hushmeter_core.runs import Integers
from hushmeter_core.series import (
    Series,
    SeriesAddition,
    SeriesContent,
    refuse_changes,
    series_name,
)


@dataclass(frozen=True)
class Values:
    """Ascending slots, and their values in units of 10^-decimals."""

    slots: Integers
    values: Integers
    decimals: int


@dataclass(frozen=True)
class Wishes:
    """What was asked of the series. What is None is chosen, or stays as it is."""

    name: str
    secret: bool = False
    decimals: int | None = None
    limit: Decimal | None = None


@dataclass(frozen=True)
class Outcome:
    series: Series
    stored: int
    unchanged: int
    not_compared: int = 0  # stored already, by a supplier whose record is not here


def add_values(
    operator: Operator,
    supplier_folder: Path,
    wishes: Wishes,
    offered: Values,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Outcome:
    name, slots = series_name(wishes.name), offered.slots
    if not len(slots):
        raise InputError("found no value to store: check that the file's values are filled in")
    known = next((entry for entry in operator.cloud.series() if entry.series.name == name), None)
    series = _declaration(name, wishes, offered, known.series if known else None)
    values = fitted(series, offered.values, offered.decimals)
    if not series.secret:
        addition = SeriesAddition(series, SeriesContent.pack(slots, values))
        stored = operator.cloud.add_series(addition).stored
        return Outcome(series, stored, len(slots) - stored)
    held = operator.cloud.series_content(name).unpack()[0] if known else slots[:0]
    fresh = ~np.isin(slots, held)
    with closing(Supplier(supplier_folder, operator.deployment)) as supplier:
        recalled = supplier.recall(known.seeds if known else [])
        refuse_changes(operator.deployment, series, recalled, (slots, values))
        if fresh.any():
            secret = supplier.encrypt(slots[fresh], values[fresh], progress)
            content = SeriesContent.pack(slots[fresh])
            operator.cloud.add_series(SeriesAddition(series, content, secret))
    stored, unchanged = int(fresh.sum()), int(np.isin(slots, recalled[0]).sum())
    return Outcome(series, stored, unchanged, len(slots) - stored - unchanged)


def _declaration(name: str, wishes: Wishes, offered: Values, known: Series | None) -> Series:
    """A clash is refused here, before values that are meant to be secret could leave in clear."""
    if known and known.secret != wishes.secret:
        kind, cure = ("secret", "give") if known.secret else ("public", "leave out")
        raise InputError(f"series {name} is {kind} for good: {cure} --secret, or use another name")
    limit: int | Decimal
    if known:
        limit, decimals = wishes.limit or known.unscaled(known.magnitude), known.decimals
    else:
        limit = wishes.limit or default_limit(offered.values, offered.decimals)
        decimals = default_decimals(offered.decimals, limit)
    if wishes.decimals is not None:
        decimals = wishes.decimals
    series = Series(name, wishes.secret, decimals, magnitude_of(limit, decimals))
    if known:
        known.require_same(series)
    return series
