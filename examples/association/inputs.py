"""What each holder makes of its own columns before it encrypts them, and what it refuses."""

from collections.abc import Iterator
from math import log, sqrt

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from examples.association.study import REACH, Layout, Reals
from hushmeter_core.errors import InputError, RangeError

RAREST_OUTCOME = 0.05
FEATURE_NORM = 4
"""Keeps squares above the noise, and scores within the range."""
_FEWEST_CASES = 10
_TYPICAL_SPREAD = 0.7  # of the log-odds, where the start of the fit is exact


def sigmoid(log_odds: Reals) -> Reals:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def whitened(covariates: Reals) -> Reals:
    """An orthonormal basis for them and the intercept. No z depends on the choice of basis."""
    people, count = covariates.shape
    design = np.column_stack([np.ones(people), covariates - covariates.mean(axis=0)])
    norms = np.linalg.norm(design, axis=0)
    basis, triangle = np.linalg.qr(design / np.where(norms > 0, norms, 1))
    if people <= count + 1 or np.abs(np.diag(triangle)).min() < 1e-7:
        raise InputError(
            "a covariate is constant, or follows from the others, among these people: leave it out"
        )
    return basis


def covariate_slots(layout: Layout, covariates: Reals) -> Iterator[Reals]:
    """For each shift and block, the basis with its columns turned by that shift."""
    basis = np.pad(whitened(covariates), [(0, 0), (0, layout.width - layout.terms)])
    for shift in range(layout.width):
        yield from layout.spread(np.roll(basis, -shift, axis=1))


def outcome_slots(layout: Layout, outcome: Reals) -> list[Reals | float]:
    """In the order of `null_model.Outcome`. The share of cases stays encrypted too."""
    share = float(outcome.mean())
    rarer = round(min(share, 1 - share) * len(outcome))
    if rarer < max(_FEWEST_CASES, RAREST_OUTCOME * len(outcome)):
        raise RangeError(
            f"the rarer outcome has {rarer} of {len(outcome)} people, and the approximations need "
            f"{_FEWEST_CASES} and {RAREST_OUTCOME:.0%}: add people, or sample the commoner outcome"
        )
    gain = 1 / (share * (1 - share))
    root = sqrt(len(outcome))
    stretch, shift = _start_corrections(share)
    log_odds = log(share / (1 - share))
    numbers = [log_odds / REACH, gain, sqrt(gain), stretch * root * REACH**2, shift * REACH]
    working = (outcome - share) * gain / (root * REACH)
    return [*numbers, *layout.spread(outcome), *layout.spread(working)]


def fewest_varying(people: int) -> int:
    """A feature of fewer takes on their own error in the fit, and says too much about them."""
    return max(5, people // 100)


def standardised(features: Reals) -> Reals:
    """Centred, to unit norm, with a missing value at the mean. One that barely varies is zeros."""
    known = ~np.isnan(features)
    ordered = np.sort(features, axis=0)  # the missing come last
    middle = np.take_along_axis(ordered, known.sum(axis=0, keepdims=True) // 2, axis=0)
    varies = (known & (features != middle)).sum(axis=0) >= fewest_varying(len(features))
    counted = known & varies
    shifted = np.where(counted, features - middle, 0)
    shifted /= np.where(varies, np.abs(shifted).max(axis=0), 1)
    centred = np.where(counted, shifted - shifted.sum(axis=0) / known.sum(axis=0).clip(1), 0)
    scaled: Reals = centred / np.where(varies, np.linalg.norm(centred, axis=0), 1)
    return scaled


def feature_slots(layout: Layout, features: Reals) -> Iterator[Reals]:
    diagonals = layout.diagonals(features.shape[1])
    size = diagonals * layout.lanes
    for first in range(0, features.shape[1], size):
        group = FEATURE_NORM * standardised(features[:, first : first + size])
        yield from layout.skewed(group, diagonals)


def _start_corrections(share: float) -> tuple[float, float]:
    """How far the first Newton step falls short, in slope and intercept, per unit of its variance.

    Were the covariates normal, that step would point the right way (Stein's lemma), and its error
    would follow from its length and the share of cases alone.
    """
    nodes, weights = hermegauss(32)
    weights /= weights.sum()
    intercept = plain = log(share / (1 - share))
    for _ in range(20):
        risk = sigmoid(intercept + _TYPICAL_SPREAD * nodes)
        slope = float(weights @ (risk * (1 - risk)))
        intercept -= (float(weights @ risk) - share) / slope
    ratio = share * (1 - share) / slope
    variance = (_TYPICAL_SPREAD / ratio) ** 2
    return (ratio - 1) / variance, (intercept - plain) / variance
