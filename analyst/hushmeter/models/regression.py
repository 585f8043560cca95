"""Multiple linear regression, from normal equations whose sums the cloud adds up encrypted."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushmeter.error_bars import Row
from hushmeter.models import Expressions
from hushmeter.models.fit import Regression
from hushmeter.models.noise import with_noise
from hushmeter.models.selection import Selection, listed
from hushmeter.result import Withholding
from hushmeter.sql.engine import Query
from hushmeter_core.errors import QueryError

MAX_PREDICTORS = 32
MAX_TERMS = 1000

Matrix = NDArray[np.float64]

# Below this share of its variance left unexplained by earlier terms, a term repeats them.
_INDEPENDENT = 1e-10


def fit(
    query: Query,
    target: str,
    predictors: Expressions,
    categories: Expressions,
    table: str,
    where: str | None,
) -> Regression:
    """Means and covariances are asked for each combination of the categories' levels."""
    numeric, categorical = listed(predictors), listed(categories)
    if not 0 < len(numeric) + len(categorical) <= MAX_PREDICTORS:
        raise QueryError(f"a regression takes 1 to {MAX_PREDICTORS} predictors and categories")
    selection = Selection(query, table, where)
    values = [selection.number(name) for name in (*numeric, target)]
    keys = [selection.key(name) for name in categorical]
    complete = f"FILTER (WHERE {' AND '.join(f'{value} IS NOT NULL' for value in values)})"
    pairs = list(combinations_with_replacement(range(len(values)), 2))
    calls = ["count(*)", *(f"avg({value})" for value in values)]
    calls += [f"covar_pop({values[i]}, {values[j]})" for i, j in pairs]
    outputs = [f"{call} {complete}" for call in calls]
    answer = query.run(selection.sql(outputs, keys, *(f"{key} IS NOT NULL" for key in keys)))
    noisy = bool(answer.cost and answer.cost.epsilon)
    solution = partial(_regression, numeric, categorical, answer.withheld, noisy=noisy)
    try:
        return with_noise(query, answer, solution, {1})
    except QueryError as error:
        if not noisy:
            raise
        raise QueryError(
            f"{error}. The noise may be the cause, which a larger epsilon lessens; {answer.cost}"
        ) from None


def _regression(
    numeric: Sequence[str],
    categorical: Sequence[str],
    withheld: list[Withholding],
    found: Sequence[Row],
    *,
    noisy: bool,
) -> Regression:
    keys, values = len(categorical), len(numeric) + 1
    pairs = combinations_with_replacement(range(values), 2)
    cells = [row for row in found if row[keys]]
    if not cells:
        causes = "; ".join(map(str, withheld)) or "check the filter and the series' times"
        raise QueryError(f"no row has a value for every term of the regression: {causes}")
    level_names, indicators = _indicators(categorical, cells)
    numbers = np.array([row[keys:] for row in cells], np.float64)
    counts, means = numbers[:, 0], np.hstack((indicators, numbers[:, 1 : 1 + values]))
    overall = counts @ means / counts.sum()
    scatter = (means - overall).T * counts @ (means - overall)
    for (i, j), within in zip(pairs, counts @ numbers[:, 1 + values :], strict=True):
        i, j = i + len(level_names), j + len(level_names)
        scatter[i, j] = scatter[j, i] = scatter[i, j] + within
    names = [*level_names, *numeric]
    rows, r2, deviation = _solve(names, int(counts.sum()), overall, scatter, noisy=noisy)
    return Regression(
        ["term", "coefficient", "std_error", "t"],
        [rows[0], *rows[1 + len(level_names) :], *rows[1 : 1 + len(level_names)]],
        withheld,
        types=["VARCHAR", "DOUBLE", "DOUBLE", "DOUBLE"],
        observations=int(counts.sum()),
        r2=r2,
        residual_stddev=deviation,
    )


def _indicators(
    categories: Sequence[str], cells: Sequence[tuple[Any, ...]]
) -> tuple[list[str], Matrix]:
    """A column for each level but the lowest, which the intercept stands for."""
    levels = [
        (position, name, level)
        for position, name in enumerate(categories)
        for level in sorted({cell[position] for cell in cells})[1:]
    ]
    if len(levels) > MAX_TERMS:
        raise QueryError(f"the categories have over {MAX_TERMS:,} levels: use coarser ones")
    flags = [[cell[position] == level for position, _, level in levels] for cell in cells]
    return [f"{name} = {level}" for _, name, level in levels], np.array(flags, np.float64)


def _solve(
    names: Sequence[str], count: int, means: Matrix, scatter: Matrix, *, noisy: bool
) -> tuple[list[tuple[Any, ...]], float | None, float | None]:
    """The target comes last in `means` and `scatter`, which holds centred sums of products."""
    spreads = np.sqrt(np.diag(scatter)[:-1].clip(0))  # noise can make a variance negative
    # Rounding leaves a constant a spread of about 1e-16 of its value.
    spreads[spreads <= 1e-14 * np.abs(means[:-1]) * math.sqrt(count)] = np.inf
    scale = np.outer(spreads, spreads)
    correlations = scatter[:-1, :-1] / scale
    _require_independent(names, correlations)
    inverse = np.linalg.inv(correlations) / scale
    slopes = inverse @ scatter[:-1, -1]
    total = float(scatter[-1, -1])
    residual = total - float(slopes @ scatter[:-1, -1])
    # Below 0 by rounding, the fit is perfect. By noise, nothing is known of it.
    is_known, residual = residual >= 0 or not noisy, max(residual, 0.0)
    freedom = count - len(names) - 1
    deviation = math.sqrt(residual / freedom) if freedom > 0 and is_known else None
    coefficients = [means[-1] - slopes @ means[:-1], *slopes]
    variances = [1 / count + means[:-1] @ inverse @ means[:-1], *np.diag(inverse)]
    rows = []
    for name, value, variance in zip(["intercept", *names], coefficients, variances, strict=True):
        error = None if deviation is None else deviation * math.sqrt(variance)
        rows.append((name, float(value), error, float(value) / error if error else None))
    return rows, 1 - residual / total if total > 0 and is_known else None, deviation


def _require_independent(names: Sequence[str], correlations: Matrix) -> None:
    left = correlations.copy()
    for index, name in enumerate(names):
        if left[index, index] < _INDEPENDENT:
            raise QueryError(
                f"the regression has no single solution, since {name} is constant or follows "
                "from the other terms in the selected rows: leave it out, or select more rows"
            )
        left -= np.outer(left[:, index], left[index]) / left[index, index]
