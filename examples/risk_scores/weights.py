"""The provider's second step: fixed-point coefficients for the laboratory's values.

Weights are rounded to 12 decimals, and all later arithmetic is exact. Two copies of an allele
double a rounding error, so a score is within 1e-12 for each variant used. A mean for missing
calls is rounded once more, which makes that 1.5e-12.
"""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from examples.risk_scores.loci import HAPLOID, Panel
from examples.risk_scores.scoring_file import MAX_WEIGHT
from examples.risk_scores.terms import Term

DECIMALS = 12
SCALE: int = 2 * 10**DECIMALS
"""Doubled, so that what belongs to a call divides between its two copies."""
BOUND = 4 * MAX_WEIGHT * SCALE


def error_bound(variants: int, impute: bool) -> Decimal:
    return (variants * Decimal("1.5" if impute else 1)).scaleb(-DECIMALS)


def coefficients(panel: Panel, terms: Iterable[Term]) -> tuple[NDArray[np.int64], int]:
    """One for each of the laboratory's values, and a constant: the score if no call is made."""
    table, constant = np.zeros((len(panel.loci), panel.values_per_locus), np.int64), 0
    for term in terms:
        none, one, two = _by_copies(term, panel)
        mean = 0
        if (p := term.variant.frequency) is not None:  # under Hardy-Weinberg equilibrium
            mean = 2 * round(((1 - p) ** 2 * none + 2 * p * (1 - p) * one + p**2 * two) / 2)
        # Each copy that was called takes back half of the mean.
        per_copy = (none - mean) // 2
        table[term.place, term.effect] = per_copy + one - none
        table[term.place, 1 - term.effect] = per_copy
        if panel.non_additive:
            table[term.place, 2 + term.effect] = two - 2 * one + none
        constant += mean
    return table.ravel(), constant


def _by_copies(term: Term, panel: Panel) -> list[int]:
    """What 0, 1 and 2 copies add. A haploid call arrives as two."""
    weights = [2 * round(weight.scaleb(DECIMALS)) for weight in term.variant.weights]
    haploid = panel.loci[term.place].chromosome in HAPLOID
    if len(weights) == 1:
        per_copy = weights[0] // 2 if haploid else weights[0]
        return [0, per_copy, 2 * per_copy]
    return [*weights[:2], weights[1]] if haploid else weights
