"""The cloud's logistic regression of the outcome on the covariates alone.

Q is the covariates' orthonormal basis, W the fit's weights, and `gain` the inverse of the weight
without covariates. So H = gain Q'WQ is near I, and a short series in E = I - H inverts it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from examples.association.algebra import (
    Matrix,
    Vector,
    applied,
    chebyshev,
    dot,
    fitted,
    squarings,
    symmetric,
    total,
    turns,
)
from examples.association.inputs import sigmoid
from examples.association.study import REACH, Circuit, Layout
from hushmeter.ckks import Ciphertext

_RISK = fitted(sigmoid, 15)
_WEIGHT = fitted(lambda log_odds: sigmoid(log_odds) * sigmoid(-log_odds), 14)
_SLOPE = fitted(lambda x: sigmoid(x) * sigmoid(-x) * (1 - 2 * sigmoid(x)), 15)  # the weight's
_REFINING_FACTORS = 3


@dataclass(frozen=True)
class Outcome:
    """Log-odds are in units of REACH throughout. A `Vector` here has a ciphertext a block."""

    log_odds: Ciphertext
    gain: Ciphertext
    root_gain: Ciphertext
    stretch: Ciphertext
    shift: Ciphertext
    cases: Vector
    working: Vector  # the first Newton step's response, over the root of the number of people

    @classmethod
    def of(cls, found: Vector, blocks: int) -> Self:
        log_odds, gain, root_gain, stretch, shift, *rest = found
        return cls(log_odds, gain, root_gain, stretch, shift, rest[:blocks], rest[blocks:])


@dataclass(frozen=True)
class Fit:
    log_odds: Vector
    residuals: Vector
    weights: Vector
    powers: list[Matrix]  # of E


class NullModel:
    def __init__(self, layout: Layout, covariates: Vector, outcome: Outcome) -> None:
        self.layout, self.outcome = layout, outcome
        blocks = layout.blocks
        self.basis = [covariates[n * blocks : (n + 1) * blocks] for n in range(layout.width)]

    def fit(self, circuit: Circuit) -> Fit:
        log_odds = self._start()
        if circuit.refines:
            log_odds = self._refined(self._fit_at(log_odds, _REFINING_FACTORS))
        return self._fit_at(log_odds, circuit.factors)

    def over_people(self, terms: Ciphertext) -> Ciphertext:
        return terms.sum(self.layout.rows, self.layout.lanes)

    def projected(self, values: Vector, factor: Ciphertext | None = None) -> Vector:
        """Q' times the values. A factor goes into Q, which has levels to spare."""
        basis = self.basis[0]
        if factor is not None:
            level = values[0].level + 1
            basis = [block.at(level) * factor for block in basis]
        return turns(self.over_people(dot(basis, values)), self.layout.width)

    def drift(self, fit: Fit, factor: Ciphertext) -> Vector:
        """The gradient of the mean weight's logarithm, times factor * people / gain."""
        shares = self.layout.spread(np.full(self.layout.people, 1 / self.layout.people))
        level = fit.weights[0].level + 1
        gains = [self.outcome.gain.at(level) * block for block in shares]
        inverse = -self.over_people(dot(gains, fit.weights)) + 2  # of a mean that is near 1
        slopes = [chebyshev(x, _SLOPE)[0] for x in fit.log_odds]
        return [entry * inverse for entry in self.projected(slopes, factor)]

    def _start(self) -> Vector:
        """A Newton step from the model without covariates, where H is I, and its correction."""
        outcome, root = self.outcome, self.layout.people**0.5
        step = self.projected(outcome.working)
        squared = dot(step, step)
        return [
            dot([entry * root for entry in block], step)
            + squared * (dot([entry * outcome.stretch for entry in block], step) + outcome.shift)
            + outcome.log_odds
            for block in zip(*self.basis, strict=True)
        ]

    def _refined(self, fit: Fit) -> Vector:
        gradient = self.projected(fit.residuals, self.outcome.gain * (1 / REACH))
        step = applied(fit.powers, gradient)
        blocks = zip(fit.log_odds, zip(*self.basis, strict=True), strict=True)
        return [dot(block, step) + log_odds for log_odds, block in blocks]

    def _fit_at(self, log_odds: Vector, factors: int) -> Fit:
        layout = self.layout
        risks, weights = zip(*(chebyshev(x, _RISK, _WEIGHT) for x in log_odds), strict=True)
        residuals = [case - risk for case, risk in zip(self.outcome.cases, risks, strict=True)]
        level = weights[0].level + 2
        gained = [-block.at(level) * self.outcome.gain for block in self.basis[0]]
        diagonals = [
            self.over_people(
                total(a * b * w for a, b, w in zip(gained, turned, weights, strict=True))
            )
            for turned in self.basis
        ]
        diagonals[0] += np.arange(layout.slots) % layout.width < layout.terms
        return Fit(log_odds, residuals, weights, squarings(symmetric(diagonals), factors))
