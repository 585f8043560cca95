"""What the owner reads from an answer. A Fraction is exact; a float is rounded at the end."""

import math
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction

from hushmeter_core.errors import InputError

_CERTAIN = Fraction(800)  # past this score, a float cannot tell the probability from 0 or 1


@dataclass(frozen=True)
class Statistics:
    """Of one column. An answer of `Server.mean` has no sum of squares."""

    count: int
    sum: Fraction
    sum_of_squares: Fraction | None = None

    @property
    def mean(self) -> Fraction:
        return self.sum / self.count

    def variance(self, ddof: int = 0) -> Fraction:
        """Divided by count - ddof, as in NumPy: 1 gives the sample variance."""
        if self.sum_of_squares is None:
            raise InputError("this answer has only the mean; ask the server for `variance()`")
        if not 0 <= ddof < self.count:
            raise InputError(f"`ddof` must be from 0 to {self.count - 1}, one less than the rows")
        return (self.sum_of_squares - self.sum * self.mean) / (self.count - ddof)

    def standard_deviation(self, ddof: int = 0) -> float:
        variance, wide = self.variance(ddof), Context(prec=60)
        return float(wide.sqrt(wide.divide(variance.numerator, variance.denominator)))


@dataclass(frozen=True)
class Prediction:
    """Of one row: its linear score, and the logistic function of that."""

    score: Fraction

    @property
    def probability(self) -> float:
        odds = math.exp(-min(abs(self.score), _CERTAIN))
        return (1 if self.score >= 0 else odds) / (1 + odds)
