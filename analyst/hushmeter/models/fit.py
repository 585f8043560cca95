"""What a regression returns."""

from dataclasses import dataclass

from hushmeter.result import Result


@dataclass(frozen=True, kw_only=True)
class Regression(Result):
    """A row for each term. The standard errors take the rows' errors to be independent."""

    observations: int
    # Both are None too if privacy noise made the residual variance negative.
    r2: float | None  # None if the target is constant
    residual_stddev: float | None  # None if there are no more rows than terms

    @property
    def coefficients(self) -> dict[str, float]:
        return {term: coefficient for term, coefficient, *_ in self.rows}
