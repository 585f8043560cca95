"""Models that are worked out from the cloud's sums: matrices, regressions and scores."""

from collections.abc import Iterable

Expressions = str | Iterable[str]
