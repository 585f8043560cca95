"""Chooses a new series' scale and range, which hold for good, and fits values to them."""

from decimal import Decimal

import numpy as np

from hushmeter_core.channels import MAX_DECIMALS
from hushmeter_core.errors import InputError
from hushmeter_core.runs import Integers
from hushmeter_core.series import MAX_SERIES_MAGNITUDE, Series

# With a range of 10^6 units, a sum of kwh * value * value over 10^8 readings keeps its spare bits.
_USUAL_DIGITS = 6


def default_limit(values: Integers, decimals: int) -> int:
    """A power of ten, at least ten times the largest value. It says little about secret ones."""
    limit = 10
    while limit * 10**decimals < 10 * int(np.abs(values).max()):
        limit *= 10
    return limit


def default_decimals(needed: int, limit: int | Decimal) -> int:
    """One more than is needed now, and as many more as cost nothing."""
    return min(max(needed + 1, _USUAL_DIGITS - Decimal(limit).adjusted()), MAX_DECIMALS)


def magnitude_of(limit: int | Decimal, decimals: int) -> int:
    magnitude = int(Decimal(limit).scaleb(decimals))
    if not 1 <= magnitude <= MAX_SERIES_MAGNITUDE:
        raise InputError(
            f"a range of +-{limit} with {decimals} decimals needs 1 to 15 digits: choose another "
            "with --limit and --decimals"
        )
    return magnitude


def fitted(series: Series, values: Integers, decimals: int) -> Integers:
    """The values in the series' own units. Nothing is rounded here."""
    if decimals > series.decimals:
        raise InputError(
            f"the file has {decimals} decimals, and series {series.name} keeps {series.decimals} "
            f"for good: give --decimals {series.decimals} to round, or use another name"
        )
    factor: int = 10 ** (series.decimals - decimals)
    if int(np.abs(values).max()) * factor > series.magnitude:
        raise InputError(
            f"the file has a value outside the range of series {series.name} "
            f"({series.describe()}): check its unit, or start a new series with a wider --limit"
        )
    return values * factor
