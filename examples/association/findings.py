"""What the key holder makes of the decrypted slots, or why it makes nothing of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import erfc, isnan, log, log10, pi, sqrt

import numpy as np

from examples.association.inputs import FEATURE_NORM
from examples.association.scan import DIAGNOSTICS, MAGNIFIED
from examples.association.study import REACH, Circuit, Layout, Reals
from hushmeter_core.errors import RangeError

TOLERANCE = 0.05
"""Of z, or of its ratio beyond ±1. The limits below keep to it in the benchmark's sweep."""
_MOST_BIAS = 0.1
_MOST_LOCAL_STEP = 0.092  # in log-odds. A z can be off by a little over half of it.
_MOST_REMAINDER = 0.01
_LEAST_VARIANCE = 0.02  # of a feature's own, once the covariates have explained what they can
_MOST_VARIANCE_ERROR = 0.02
_NOISE = 1e-3


@dataclass(frozen=True)
class Findings:
    z: Reals  # NaN where a feature has no number
    step: float  # the root mean square of what one more Newton step would add to the log-odds
    remainder: float  # a bound on the relative error of the inverse


def interpret(circuit: Circuit, layout: Layout, count: int, slots: Iterator[Reals]) -> Findings:
    """`slots` decrypts as it is read, so no feature's result is decrypted if a diagnostic fails."""
    excursion, remainder, decrement, drift, fourth = (_number(slots) for _ in range(DIAGNOSTICS))
    weaker = "leave out or coarsen the covariate that all but decides the outcome"
    if not -_NOISE < excursion < 1:
        raise RangeError(
            f"the covariates take someone's log-odds near or beyond ±{REACH:g}, where the "
            f"sigmoid's polynomial fails: {weaker}, or drop outliers"
        )
    step = sqrt(abs(decrement) / MAGNIFIED)
    # A feature that follows the covariates has its score moved by about sqrt(people) step^2.
    most = min(circuit.most_step, sqrt(_MOST_BIAS / sqrt(layout.people)))
    cure = weaker if circuit.refines else "plan the study again with --deep"
    if not -_NOISE < remainder < _MOST_REMAINDER:
        raise RangeError(f"the covariates are too strong for this circuit's inverse: {cure}")
    if not (step < most and abs(drift) < MAGNIFIED):
        raise RangeError(
            f"the covariates' fit has not converged (a step of {step:.2g} is left, and {most:.2g} "
            f"is allowed): {cure}"
        )
    # The fourth moment over the second is the square of the step where that is concentrated.
    if not abs(fourth) < _MOST_LOCAL_STEP**2 * MAGNIFIED * abs(decrement) + _NOISE / 10:
        raise RangeError(
            "the covariates' fit has not converged for a few people, such as a small category or "
            f"outliers: {'merge that category, or drop them' if circuit.refines else cure}"
        )
    size = layout.diagonals(count) * layout.lanes
    results = [values.reshape(-1, size).mean(axis=0) for values in slots]
    score, variance = (np.concatenate(results[first::2])[:count] for first in (0, 1))
    # The score is right to first order in the step that is left. This makes the variance nearly so.
    variance *= 1 + drift / MAGNIFIED
    sound = variance / FEATURE_NORM**2 > max(_LEAST_VARIANCE, remainder / _MOST_VARIANCE_ERROR)
    z = score / np.sqrt(np.where(sound, variance, np.nan))
    return Findings(z.round(3), step, max(remainder, 0))


def _number(slots: Iterator[Reals]) -> float:
    try:
        return float(next(slots).mean())
    except RangeError:
        return np.inf


def minus_log_p(z: float) -> float:
    """Two-sided, to base 10, also where p itself would underflow."""
    if abs(z) < 35:
        return -log10(erfc(abs(z) / sqrt(2)))
    return (z * z / 2 + log(abs(z) * sqrt(pi / 2)) + 1 / z**2) / log(10)


def shown(z: float) -> tuple[str, str]:
    """z and p."""
    if isnan(z):
        return "NA", "NA"
    exponent, fraction = divmod(-minus_log_p(z), 1)
    p = f"{10 ** (exponent + fraction):.3g}"
    return f"{z:.3f}", p if exponent > -300 else f"{10**fraction:.2f}e{exponent:.0f}"
