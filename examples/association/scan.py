"""The cloud's circuit. With r the residuals, b = gain Q'Ws and g = Q'r, a feature s gets

    score = sqrt(gain) (s'r - b' H^-1 g)        variance = gain s'Ws - b' H^-1 b

which are Sikorska et al.'s numerator and denominator. z is score / sqrt(variance).
"""

from collections.abc import Iterator
from itertools import islice

from examples.association.algebra import Vector, applied, dot, total, turns
from examples.association.null_model import Fit, NullModel, Outcome
from examples.association.study import Circuit, Layout
from hushmeter.ckks import Ciphertext

DIAGNOSTICS = 5
MAGNIFIED = 64
"""Three diagnostics are small, and this or its square lifts them above the noise."""


def scan(
    circuit: Circuit,
    layout: Layout,
    covariates: Vector,
    outcome: Vector,
    features: Iterator[Ciphertext],
    count: int,
) -> Iterator[Ciphertext]:
    """The diagnostics, then each group's scores and variances. The features are read once."""
    model = NullModel(layout, covariates, Outcome.of(outcome, layout.blocks))
    fit = model.fit(circuit)
    left, right = fit.powers[: circuit.left_factors], fit.powers[circuit.left_factors :]
    gradient = model.projected(fit.residuals, model.outcome.root_gain)
    solved = applied(right, gradient)

    yield _excursion(model, fit)
    yield total(dot(row, row) for row in fit.powers[-1])  # the trace of the first power left out
    # What one more Newton step would do: its mean square, and its change to the mean weight.
    per_person = model.outcome.gain * (MAGNIFIED / layout.people)
    yield dot(applied(left, [entry * per_person for entry in gradient]), solved)
    yield dot(applied(left, model.drift(fit, per_person * model.outcome.root_gain)), solved)
    yield _unevenness(model, applied(fit.powers[:-2], gradient))

    diagonals = layout.diagonals(count)
    weighting = _weighting(model, fit, circuit.feature_level, diagonals)
    for _ in range(layout.groups(count, diagonals)):
        sums: list[Ciphertext] = []
        for weights, feature in zip(weighting, islice(features, len(weighting)), strict=True):
            low = feature.at(2)
            factors = [low * low, low, *[feature] * layout.width]
            terms = [factor * weight for factor, weight in zip(factors, weights, strict=True)]
            sums = [a + b for a, b in zip(sums, terms, strict=True)] if sums else terms
        stride = diagonals * layout.lanes
        square, score, *mixed = (part.sum(layout.slots // stride, stride) for part in sums)
        half = applied(left, mixed)
        yield score - dot(half, solved)
        yield square - dot(half, applied(right, mixed))


def _excursion(model: NullModel, fit: Fit) -> Ciphertext:
    """The sum of (log-odds / REACH)^32. Below 1, nobody is beyond the polynomials' reach."""
    powers = fit.log_odds
    for _ in range(5):
        powers = [power * power for power in powers]
    return model.over_people(total(powers))


def _unevenness(model: NullModel, step: Vector) -> Ciphertext:
    """The step's mean fourth power. Its mean square hides a long step for a small group."""
    factor = model.outcome.root_gain * (MAGNIFIED**2 / model.layout.people) ** 0.25
    level = step[0].level + 1
    blocks = zip(*model.basis, strict=True)
    steps = [dot([entry.at(level) * factor for entry in block], step) for block in blocks]
    squares = [each * each for each in steps]
    return model.over_people(dot(squares, squares))


def _weighting(model: NullModel, fit: Fit, level: int, diagonals: int) -> list[Vector]:
    """For each block and diagonal, what multiplies the features' squares and the features."""
    outcome, found = model.outcome, list[Vector]()
    for block, (weight, residual) in enumerate(zip(fit.weights, fit.residuals, strict=True)):
        vectors = [weight.at(2) * outcome.gain, residual.at(3) * outcome.root_gain]
        vectors += [turned[block].at(level + 2) * outcome.gain * weight for turned in model.basis]
        found += zip(*(turns(v, diagonals, model.layout.lanes) for v in vectors), strict=True)
    return found
