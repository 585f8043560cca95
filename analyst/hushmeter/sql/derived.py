"""Linear forms, and the tests and weighted sums that a plan asks the cloud to derive from them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gmpy2 import mpq

from hushmeter_core.errors import QueryError
from hushmeter_core.plan import DERIVED, MAX_DERIVED, MAX_WEIGHT, MAX_WEIGHTS, Derived, Term
from hushmeter_core.variables import Range, channels_in, sum_range

Weights = tuple[tuple[int, int], ...]  # of variables


@dataclass(frozen=True)
class Linear:
    """`scale` times a weighted sum, plus `constant`.

    The weights have no common divisor and the first is positive, so that `2 * kwh > 4` and
    `-kwh < -2` are the same test as `kwh > 2`.
    """

    weights: Weights
    scale: mpq
    constant: mpq

    @classmethod
    def of(cls, coefficients: Mapping[int, mpq], constant: mpq) -> "Linear":
        if not coefficients:
            return cls((), mpq(0), constant)
        numbers = coefficients.values()
        scale = mpq(
            math.gcd(*(n.numerator for n in numbers)), math.lcm(*(n.denominator for n in numbers))
        )
        scale = scale if coefficients[min(coefficients)] > 0 else -scale
        weights = tuple((v, int(coefficients[v] / scale)) for v in sorted(coefficients))
        return cls(weights, scale, constant)


class Derivations:
    """One plan's derived variables. `ranges` has those of its channels and series."""

    def __init__(self, ranges: Mapping[int, Range]) -> None:
        self.listed: list[Derived] = []
        self._ranges = ranges

    def __getitem__(self, variable: int) -> Derived:
        return self.listed[variable - DERIVED]

    def sign_test(self, form: Linear) -> tuple[int | None, bool]:
        """Whether form >= 0: a test and the outcome that says so, or None and the answer."""
        if not form.weights:
            return None, form.constant >= 0
        root, rises = -form.constant / form.scale, form.scale > 0
        least = int(math.ceil(root) if rises else math.floor(root) + 1)
        low, high = sum_range(Derived(form.weights), self._ranges)
        if not low < least <= high:
            return None, (least <= low) == rises
        return self._variable(Derived(form.weights, least)), rises

    def opposite(self, test: int) -> int:
        weights, least = self[test].weights, self[test].at_least or 0
        return self._variable(Derived(_times(weights, -1), 1 - least))

    def weighted_sum(self, weights: Weights) -> int:
        return weights[0][0] if len(weights) == 1 else self._variable(Derived(weights))

    def lifted(self, weights: Weights, sign: int) -> tuple[int, int]:
        """The sum times `sign`, plus an offset that keeps it above 0; and that offset."""
        offset = 1 - sum_range(Derived(_times(weights, sign)), self._ranges)[0]
        return self._variable(Derived(_times(weights, sign), offset=offset)), offset

    def term(self, test: int) -> Term:
        return Term((test,), tuple(channels_in(test, self.listed)))

    def ladders(self, tests: Iterable[int]) -> list[list[int]]:
        """The tests of each weighted sum, lowest first. Passing one is passing those before it."""
        found: dict[Weights, list[int]] = {}
        for test in sorted(set(tests), key=lambda test: (self[test].at_least, test)):
            found.setdefault(self[test].weights, []).append(test)
        return list(found.values())

    def product(self, factors: tuple[int, ...]) -> tuple[int, ...]:
        """In order, and without the tests that others imply."""
        if not self.listed:
            return tuple(sorted(factors))
        tests = [ladder[-1] for ladder in self.ladders(f for f in factors if f >= DERIVED)]
        return tuple(sorted([*(f for f in factors if f < DERIVED), *tests]))

    def _variable(self, derived: Derived) -> int:
        if derived not in self.listed:
            numbers = [derived.at_least or 0, derived.offset, *(w for _, w in derived.weights)]
            if max(map(abs, numbers)) > MAX_WEIGHT or len(derived.weights) > MAX_WEIGHTS:
                raise QueryError(
                    f"what is compared can have {MAX_WEIGHTS} channels, with coefficients of a "
                    "few digits: round them, as round(x, 4)::DECIMAL(9, 4) does"
                )
            if len(self.listed) == MAX_DERIVED:
                raise QueryError(
                    f"a SELECT can compare in {MAX_DERIVED} ways, and a threshold that varies by "
                    "row counts for each of its values: round it, or split the query"
                )
            self.listed.append(derived)
        return DERIVED + self.listed.index(derived)


def _times(weights: Weights, sign: int) -> Weights:
    return tuple((variable, sign * weight) for variable, weight in weights)
