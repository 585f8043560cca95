"""The aggregates that reduce to sums, finished in exact arithmetic."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial

from hushmeter.answers import Answer
from hushmeter.sql.polynomial import Polynomial
from hushmeter_core.errors import InconsistentError
from hushmeter_core.plan import Term

Number = int | Fraction | float | None


@dataclass(frozen=True)
class Aggregate:
    """`finish` takes the count, then the sums of the argument's first `powers` powers."""

    powers: int
    finish: Callable[..., Number]


def _variance(lost: int, n: int, total: Fraction, squares: Fraction) -> Fraction | None:
    if n <= lost:
        return None
    if squares * n < total**2:
        raise InconsistentError(
            "the answer is inconsistent: a variance is negative, so a sender's squares do not "
            "match its readings. Narrow the query by cohort and time to find where"
        )
    return (squares - total**2 / n) / (n - lost)


def _deviation(lost: int, n: int, total: Fraction, squares: Fraction) -> float | None:
    variance = _variance(lost, n, total, squares)
    return None if variance is None else math.sqrt(variance)


_AVERAGE = Aggregate(1, lambda n, total: total / n if n else None)

AGGREGATES = {
    "count": Aggregate(0, lambda n: n),
    "sum": Aggregate(1, lambda n, total: total if n else None),
    "avg": _AVERAGE,
    "mean": _AVERAGE,
    "var_pop": Aggregate(2, partial(_variance, 0)),
    "var_samp": Aggregate(2, partial(_variance, 1)),
    "variance": Aggregate(2, partial(_variance, 1)),
    "stddev_pop": Aggregate(2, partial(_deviation, 0)),
    "stddev_samp": Aggregate(2, partial(_deviation, 1)),
    "stddev": Aggregate(2, partial(_deviation, 1)),
}


class Statistic:
    """One aggregate call. `scale` is its decimals, if DuckDB gives it a DECIMAL type."""

    def __init__(self, aggregate: Aggregate, argument: Polynomial, scale: int | None) -> None:
        self._aggregate = aggregate
        self._scale = scale
        over = tuple(sorted(argument.channels))
        self._counted = Term((), over)
        powers = [argument] if aggregate.powers else []
        if aggregate.powers == 2:
            powers.append(argument * argument)
        self._powers = [
            {Term(monomial, over): factor for monomial, factor in power.coefficients.items()}
            for power in powers
        ]

    @property
    def terms(self) -> set[Term]:
        return {self._counted}.union(*self._powers)

    def value(self, answer: Answer, groups: Sequence[int]) -> int | float | Decimal | None:
        def total(term: Term) -> int:
            values = answer.sums[term] if term.factors else answer.rows[term]
            return sum(int(values[group]) for group in groups)

        sums = [
            sum((factor * total(term) for term, factor in power.items()), Fraction(0))
            for power in self._powers
        ]
        result = self._aggregate.finish(total(self._counted), *sums)
        if not isinstance(result, Fraction):
            return result
        if self._scale is None:
            return float(result)
        return Decimal(f"{round(result * 10**self._scale)}e-{self._scale}")
