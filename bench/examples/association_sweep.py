"""Where the association scan's approximations stop holding, and whether it refuses there."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from bench.examples.association_twin import rehearse
from bench.figures import Cell, Figures, require
from examples.association import inputs, plaintext, synthetic
from examples.association.findings import TOLERANCE
from examples.association.study import DEEP, QUICK, Circuit
from examples.association.synthetic import Cohort
from hushmeter_core.errors import RangeError

SHARES = (0.5, 0.2, 0.1, 0.06)
SPREADS = (0.3, 0.6, 1.0, 1.5, 2.5)
SIZES = (245, 2000)
_SNPS = 32


def awkward(people: int, seed: int, share: float, spread: float) -> Cohort:
    """Besides SNPs, features that follow the covariates, their products, or their extremes."""
    cohort = synthetic.cohort(people, _SNPS, seed, share, spread)
    random, covariates = np.random.default_rng(seed + 1), cohort.covariates
    scores = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)
    risk = scores.sum(axis=1, keepdims=True)
    ranks = risk.argsort(axis=0).argsort(axis=0)
    shapes = np.hstack([scores, scores[:, :2] ** 2, scores * risk, risk, risk**2, risk**3])
    blurred = [shapes + blur * random.normal(size=shapes.shape) for blur in (0.05, 0.25, 1)]
    few = inputs.fewest_varying(people)
    extremes = [ranks < few, ranks >= people - few, ranks >= people * 0.9]
    return replace(cohort, features=np.hstack([cohort.features, *blurred, *extremes]))


def errors_of(circuit: Circuit, cohort: Cohort) -> tuple[float, float] | None:
    """The largest among the SNPs and among all features, or None if the scan is refused."""
    try:
        z = rehearse(circuit, cohort).z
    except RangeError:
        return None
    reference = plaintext.semi_parallel(cohort.covariates, cohort.outcome, cohort.features)
    snps = plaintext.agreement(z[:_SNPS], reference[:_SNPS])
    return snps.error, plaintext.agreement(z, reference).error


def run(figures: Figures, seeds: int) -> None:
    errors: list[tuple[float, float]] = []

    def cells(share: float) -> Iterator[Cell]:
        yield f"{share:.0%}"
        for spread in SPREADS:
            cohorts = [awkward(n, s, share, spread) for n, s in product(SIZES, range(seeds))]
            found = [[errors_of(circuit, c) for c in cohorts] for circuit in (QUICK, DEEP)]
            given = [[each for each in row if each is not None] for row in found]
            errors.extend(given[0] + given[1])
            yield " / ".join(str(len(row)) for row in given)

    rows = [list(cells(share)) for share in SHARES]
    snps, worst = np.max(errors, axis=0)
    figures.add(
        f"Studies answered, of {len(SIZES) * seeds}: default / deep",
        ["cases", *(f"spread {spread}" for spread in SPREADS)],
        rows,
        f"The circuit on NumPy with simulated noise, for {' and '.join(map(str, SIZES))} people. "
        f"The rest were refused. The largest error in any z that was given: {snps:.3f} for "
        f"SNPs, and {worst:.3f} for features made to follow the covariates.",
    )
    require(worst <= TOLERANCE, "the sweep")
