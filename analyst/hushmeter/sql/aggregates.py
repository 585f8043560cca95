"""The aggregates that the cloud can answer, in exact arithmetic with DuckDB's edge cases."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from hushmeter_core.errors import InconsistentError

Number = Fraction | float | None
Powers = tuple[int, ...]  # of each argument


@dataclass(frozen=True)
class Aggregate:
    """`finish` takes the count, which is not 0, and then the sum of each of `moments`."""

    moments: tuple[Powers, ...]
    finish: Callable[..., Number]
    type: str | None = "DOUBLE"  # None if it follows the argument's
    empty: Number = None


@dataclass(frozen=True)
class Extremum:
    largest: bool
    locates: bool = False  # it gives something public of the row that has the extreme


def _spread(n: Fraction, total: Fraction, squares: Fraction) -> Fraction:
    """The sum of squared distances from the mean."""
    if squares * n < total**2:
        raise InconsistentError(
            "the answer is inconsistent: a variance is negative, so a sender's squares do not "
            "match its readings. Narrow the query by cohort and time to find where"
        )
    return squares - total**2 / n


def _variance(lost: int, finish: Callable[[Fraction], Number] = lambda v: v) -> Aggregate:
    def variance(n: Fraction, x: Fraction, xx: Fraction) -> Number:
        return finish(_spread(n, x, xx) / (n - lost)) if n > lost else None

    return Aggregate(((1,), (2,)), variance)


def _skewness(n: Fraction, x: Fraction, xx: Fraction, xxx: Fraction) -> Number:
    if n <= 2 or not (spread := _spread(n, x, xx)):
        return None
    third = xxx - 3 * xx * x / n + 2 * x**3 / n**2
    size = math.sqrt(third**2 / spread**3 * n**2 * (n - 1) / (n - 2) ** 2)
    return -size if third < 0 else size


def _kurtosis(*, of_sample: bool) -> Aggregate:
    def excess(n: Fraction, x: Fraction, xx: Fraction, xxx: Fraction, xxxx: Fraction) -> Number:
        if n <= (3 if of_sample else 1) or not (spread := _spread(n, x, xx)):
            return None
        fourth = xxxx - 4 * xxx * x / n + 6 * xx * x**2 / n**2 - 3 * x**4 / n**3
        plain = n * fourth / spread**2 - 3
        return (n - 1) * ((n + 1) * plain + 6) / ((n - 2) * (n - 3)) if of_sample else plain

    return Aggregate(((1,), (2,), (3,), (4,)), excess)


@dataclass(frozen=True)
class _Pair:
    """The sums of a two-argument aggregate. Those that it does not need stay 0."""

    n: Fraction
    y: Fraction = Fraction(0)
    x: Fraction = Fraction(0)
    xy: Fraction = Fraction(0)
    xx: Fraction = Fraction(0)
    yy: Fraction = Fraction(0)

    @property
    def sxy(self) -> Fraction:
        return self.xy - self.x * self.y / self.n

    @property
    def sxx(self) -> Fraction:
        return _spread(self.n, self.x, self.xx)

    @property
    def syy(self) -> Fraction:
        return _spread(self.n, self.y, self.yy)


_POWERS = {"y": (1, 0), "x": (0, 1), "xy": (1, 1), "xx": (0, 2), "yy": (2, 0)}


def _paired(needs: str, finish: Callable[[_Pair], Number]) -> Aggregate:
    names = needs.split()
    return Aggregate(
        tuple(_POWERS[name] for name in names),
        lambda n, *sums: finish(_Pair(n, **dict(zip(names, sums, strict=True)))),
    )


def _correlation(p: _Pair) -> float:
    if not p.sxx * p.syy:
        return math.nan
    return math.copysign(math.sqrt(p.sxy**2 / (p.sxx * p.syy)), p.sxy)


def _explained(p: _Pair) -> Number:
    if not p.sxx:
        return None
    return p.sxy**2 / (p.sxx * p.syy) if p.syy else 1.0


def _named(names: str, aggregate: Aggregate) -> dict[str, Aggregate]:
    return dict.fromkeys(names.split(), aggregate)


AGGREGATES = {
    "count": Aggregate((), lambda n: n, "BIGINT", Fraction(0)),
    **_named("sum count_if countif", Aggregate(((1,),), lambda _, x: x, None)),
    **_named("fsum kahan_sum sumkahan", Aggregate(((1,),), lambda _, x: x)),
    **_named("avg mean favg", Aggregate(((1,),), lambda n, x: x / n)),
    "var_pop": _variance(0),
    **_named("var_samp variance", _variance(1)),
    "stddev_pop": _variance(0, math.sqrt),
    **_named("stddev_samp stddev", _variance(1, math.sqrt)),
    "sem": Aggregate(((1,), (2,)), lambda n, x, xx: math.sqrt(_spread(n, x, xx) / n**2)),
    "skewness": Aggregate(((1,), (2,), (3,)), _skewness),
    "kurtosis": _kurtosis(of_sample=True),
    "kurtosis_pop": _kurtosis(of_sample=False),
    "covar_pop": _paired("y x xy", lambda p: p.sxy / p.n),
    "covar_samp": _paired("y x xy", lambda p: p.sxy / (p.n - 1) if p.n > 1 else None),
    "corr": _paired("y x xy xx yy", _correlation),
    "regr_count": Aggregate((), lambda n: n, "UINTEGER", Fraction(0)),
    "regr_avgx": _paired("x", lambda p: p.x / p.n),
    "regr_avgy": _paired("y", lambda p: p.y / p.n),
    "regr_sxx": _paired("x xx", lambda p: p.sxx),
    "regr_syy": _paired("y yy", lambda p: p.syy),
    "regr_sxy": _paired("y x xy", lambda p: p.sxy),
    "regr_slope": _paired("y x xy xx", lambda p: p.sxy / p.sxx if p.sxx else math.nan),
    "regr_intercept": _paired(
        "y x xy xx", lambda p: (p.y - p.sxy / p.sxx * p.x) / p.n if p.sxx else None
    ),
    "regr_r2": _paired("y x xy xx yy", _explained),
}

EXTREMES = {
    **dict.fromkeys(("max", "bool_or"), Extremum(largest=True)),
    **dict.fromkeys(("min", "bool_and"), Extremum(largest=False)),
    **dict.fromkeys(("arg_max", "argmax", "max_by"), Extremum(largest=True, locates=True)),
    **dict.fromkeys(("arg_min", "argmin", "min_by"), Extremum(largest=False, locates=True)),
}
