"""Covariance and correlation matrices. A pair counts the rows that have both, as in pandas."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

from hushmeter.error_bars import Row
from hushmeter.models import Expressions
from hushmeter.models.noise import with_noise
from hushmeter.models.selection import Selection, listed
from hushmeter.result import Result
from hushmeter.sql.engine import Query
from hushmeter_core.errors import QueryError

MAX_VARIABLES = 32

_ROUNDING = 1e-9


def matrix(
    query: Query, aggregate: str, variables: Expressions, table: str, where: str | None
) -> Result:
    names = listed(variables) or list(query.workspace.channels)
    if len(names) > MAX_VARIABLES:
        raise QueryError(f"a matrix has at most {MAX_VARIABLES} variables: leave some out")
    selection = Selection(query, table, where)
    values = [selection.number(name) for name in names]
    pairs = list(combinations_with_replacement(range(len(names)), 2))
    answer = query.run(selection.sql([f"{aggregate}({values[i]}, {values[j]})" for i, j in pairs]))

    def square(found: Sequence[Row]) -> Result:
        cells = dict(zip(pairs, found[0], strict=True))
        if aggregate == "corr":
            cells = {(i, j): _tidied(value, is_own=i == j) for (i, j), value in cells.items()}
        rows = [
            (name, *(cells[min(i, j), max(i, j)] for j in range(len(names))))
            for i, name in enumerate(names)
        ]
        types = ["VARCHAR", *["DOUBLE"] * len(names)]
        return Result(["variable", *names], rows, answer.withheld, types=types)

    return with_noise(query, answer, square, set(range(1, len(names) + 1)))


def _tidied(correlation: float | None, *, is_own: bool) -> float | None:
    """Over totals DuckDB works in floats, and misses 1. What privacy noise adds is left to show."""
    if correlation is None or not math.isclose(abs(correlation), 1, rel_tol=_ROUNDING):
        return correlation
    return math.copysign(1, correlation) if is_own or abs(correlation) > 1 else correlation
