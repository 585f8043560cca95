"""The association scan's own circuit on NumPy arrays, with levels and rescaling noise.

It runs in milliseconds, so it can find where the approximations stop holding.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from examples.association import inputs
from examples.association.findings import Findings, interpret
from examples.association.scan import scan
from examples.association.study import Circuit, Layout, Reals
from examples.association.synthetic import Cohort

_RANDOM = np.random.default_rng(0)


class Twin:
    """Stands where a `ckks.Ciphertext` would."""

    __array_ufunc__ = None

    def __init__(self, values: Reals, level: int, noise: float, *, raw: bool = False) -> None:
        if level < 0:
            raise ValueError("the depth has run out")
        self.values, self.level, self._noise, self._raw = values, level, noise, raw
        self._lowered: dict[int, Twin] = {}

    def at(self, level: int) -> "Twin":
        if level > self.level:
            raise ValueError("a level cannot rise")
        if level == self.level and not self._raw:
            return self
        if level not in self._lowered:
            noisy = self.values + _RANDOM.normal(0, self._noise, len(self.values))
            self._lowered[level] = Twin(noisy, level, self._noise)
        return self._lowered[level]

    def __add__(self, other: Any) -> "Twin":
        if not isinstance(other, Twin):
            return self._like(self.values + other)
        level = min(self.level, other.level)
        return Twin(self.values + other.values, level, self._noise, raw=True)

    def __mul__(self, other: Any) -> "Twin":
        level = min(self.level, other.level) if isinstance(other, Twin) else self.level
        factor = other.at(level).values if isinstance(other, Twin) else other
        return Twin(self.at(level).values * factor, level - 1, self._noise, raw=True)

    def __neg__(self) -> "Twin":
        return self._like(-self.values)

    def __sub__(self, other: Any) -> "Twin":
        return self.__add__(-other)

    def rotate(self, step: int) -> "Twin":
        return self._like(np.roll(self.values, -step))

    def sum(self, count: int, stride: int) -> "Twin":
        if count * stride != len(self.values):
            raise ValueError("a slot would show a partial sum")
        return self._like(np.tile(self.values.reshape(count, stride).sum(axis=0), count))

    def _like(self, values: Reals) -> "Twin":
        return Twin(values, self.level, self._noise, raw=self._raw)


def rehearse(circuit: Circuit, cohort: Cohort, slots: int = 2048) -> Findings:
    parameters, (people, count) = circuit.parameters, cohort.features.shape
    layout = Layout(slots, people, cohort.covariates.shape[1] + 1)
    noise = parameters.degree / 6 / parameters.scale(0)  # of rounding, times a ternary secret

    def encrypted(vectors: Iterable[Reals | float], level: int = parameters.depth) -> list[Twin]:
        return [Twin(np.zeros(slots) + v, level, noise, raw=True).at(level) for v in vectors]

    evaluate: Callable[..., Iterable[Any]] = scan
    results = evaluate(
        circuit,
        layout,
        encrypted(inputs.covariate_slots(layout, cohort.covariates)),
        encrypted(inputs.outcome_slots(layout, cohort.outcome)),
        iter(encrypted(inputs.feature_slots(layout, cohort.features), circuit.feature_level)),
        count,
    )
    with np.errstate(all="ignore"):  # beyond their reach, the polynomials overflow
        decrypted = (result.at(result.level).values for result in results)
        return interpret(circuit, layout, count, decrypted)
