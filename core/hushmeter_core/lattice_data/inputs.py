"""A user's tables and models as exact fixed-point integers. No error shows a value."""

from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from hushmeter_core.errors import InputError, RangeError
from hushmeter_core.lattice_data.parameters import MAX_BITS, Parameters

Number: TypeAlias = int | float | Decimal | Fraction | np.integer[Any] | np.floating[Any]
Table: TypeAlias = Mapping[str, Iterable[Number]] | Iterable[Any]
Coefficients: TypeAlias = Mapping[str, Number] | Iterable[Number]


def columns_of(parameters: Parameters, table: Table) -> list[list[int]]:
    """From columns by name, from rows, or from the values of the only column."""
    names = parameters.columns
    table = _by_name(table)
    if hasattr(table, "keys") and getattr(table, "ndim", 2) == 2:  # not a pandas Series
        given = _ordered(parameters, table, "the table")
        columns = [_listed(each, "a column") for each in given]
        _require_aligned(given)
    else:
        rows = [
            _ordered(parameters, row if isinstance(row, Iterable) else [row], f"row {at}")
            for at, row in enumerate(_listed(table, "the table"))
        ]
        columns = [[row[at] for row in rows] for at in range(len(names))]
    if len(set(map(len, columns))) > 1:
        raise InputError("the columns differ in length; give each a value in every row")
    if not columns[0]:
        raise InputError("the table has no rows; give at least one")
    if len(columns[0]) > parameters.count:
        raise too_many_rows(parameters, len(columns[0]))
    return [
        [_scaled(parameters, value, f"row {at} of {name!r}") for at, value in enumerate(column)]
        for name, column in zip(names, columns, strict=True)
    ]


def model_of(parameters: Parameters, coefficients: Coefficients, intercept: Number) -> list[int]:
    """A coefficient for each column, and last the intercept."""
    given = _ordered(parameters, coefficients, "the model")
    return [
        *(
            _scaled(parameters, value, f"the coefficient of {name!r}")
            for name, value in zip(parameters.columns, given, strict=True)
        ),
        _scaled(parameters, intercept, "the intercept"),
    ]


def too_many_rows(parameters: Parameters, rows: int) -> RangeError:
    return RangeError(
        f"{rows} rows could overflow a key made for {parameters.count}: use fewer, or have the "
        "owner make a key with a larger `count`"
    )


def _ordered(parameters: Parameters, given: Any, what: str) -> list[Any]:
    """One item for each column, by name if the items have names."""
    names, given = parameters.columns, _by_name(given)
    if hasattr(given, "keys"):
        keys = list(given.keys())
        if len(keys) == len(names) and set(keys) == set(names):
            return [given[name] for name in names]
    elif len(items := _listed(given, what)) == len(names):
        return items
    raise InputError(f"{what} must have the key's columns and no others: {', '.join(names)}")


def _by_name(given: Any) -> Any:
    """As a mapping, if its items have names that reading them in order would ignore."""
    if hasattr(given, "keys"):
        return given
    if hasattr(given, "_asdict"):
        return given._asdict()
    names = (
        getattr(getattr(given, "dtype", None), "names", None)  # a NumPy record array
        or getattr(given, "column_names", None)  # Arrow
        or getattr(given, "columns", None)  # Polars
    )
    return {name: given[name] for name in names} if names else given


def _require_aligned(columns: list[Any]) -> None:
    """pandas would pair the values of Series by their index, and not by their place."""
    indexes = [column.index for column in columns if hasattr(column, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError("the columns' indexes differ; join them into one DataFrame first")


def _listed(given: Any, what: str) -> list[Any]:
    is_sequence = isinstance(given, Iterable) and getattr(given, "ndim", 1) > 0
    if not is_sequence or isinstance(given, str | bytes | Set | Mapping):
        raise InputError(f"{what} cannot be a {type(given).__name__}; give a list of numbers")
    # A NumPy array keeps its scalars' type, where a pandas Series would widen float32.
    return list(given.to_numpy() if hasattr(given, "to_numpy") else given)


def _scaled(parameters: Parameters, value: object, where: str) -> int:
    exact = _exact(value, where) * parameters.unit
    if not -parameters.largest <= exact <= parameters.largest:
        raise RangeError(
            f"{where} does not fit in {parameters.bits} bits with {parameters.decimals} decimals: "
            "have the owner make a key with more `bits`"
        )
    if exact.denominator != 1:
        raise RangeError(
            f"{where} has more than {parameters.decimals} decimals: round it, or have the owner "
            "make a key with more `decimals`"
        )
    return exact.numerator


def _exact(value: object, where: str) -> int | Fraction:
    if isinstance(value, Integral | np.bool_) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, Fraction):
        return Fraction(int(value.numerator), int(value.denominator))  # NumPy's would wrap around
    if isinstance(value, float | np.floating):
        # 0.1 means a tenth, but 2.0**100 is not the 17 digits that it prints as.
        value = Decimal(int(value)) if value.is_integer() else Decimal(str(value))
    if not isinstance(value, Decimal) or not value.is_finite():
        raise InputError(f"{where} is missing or not a finite number: fill it in, or drop the row")
    if value and abs(value.adjusted()) > MAX_BITS:
        raise RangeError(f"{where} is too large or too small for any key: scale or round it")
    return Fraction(value)
