"""Covariance and correlation matrices. A pair counts the rows that have both, as in pandas."""

from itertools import combinations_with_replacement

from hushmeter.models import Expressions
from hushmeter.models.selection import Selection, listed
from hushmeter.result import Result
from hushmeter.sql.engine import Query
from hushmeter_core.errors import QueryError

MAX_VARIABLES = 32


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
    cells = dict(zip(pairs, answer.rows[0], strict=True))
    rows = [
        (name, *(cells[min(i, j), max(i, j)] for j in range(len(names))))
        for i, name in enumerate(names)
    ]
    types = ["VARCHAR", *["DOUBLE"] * len(names)]
    return Result(["variable", *names], rows, answer.withheld, types=types)
