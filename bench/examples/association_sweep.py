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
_CLUSTERED = 40  # cohorts for each seed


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


def clustered(seed: int) -> Cohort:
    """A small group with a risk of its own, and SNPs that vary only there, as in a minority."""
    random = np.random.default_rng(seed)
    people, share = random.choice([245, 500, 1000, 2000]), random.choice([0.5, 0.3, 0.15, 0.08])
    group = np.arange(people) < max(8, random.choice([0.02, 0.04, 0.08, 0.15]) * people)
    covariates = np.column_stack([group, random.normal(size=people)])
    effects = [random.uniform(-2, 2), random.choice([0, 0.3, 0.8])]
    risk = inputs.sigmoid(np.log(share / (1 - share)) + covariates @ effects)
    outcome = (random.random(people) < risk).astype(float)
    snps = random.binomial(2, 0.3, (people, _SNPS))
    local = random.binomial(2, 0.3 + np.outer(outcome - 0.3, np.linspace(0, 0.5, 16)))
    return Cohort(covariates, outcome, np.hstack([snps, local * group[:, None]]) * 1.0, [])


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
    for circuit, seed in product((QUICK, DEEP), range(_CLUSTERED * seeds)):
        errors.extend(filter(None, [errors_of(circuit, clustered(seed))]))
    snps, worst = np.max(errors, axis=0)
    figures.add(
        f"Studies answered, of {len(SIZES) * seeds}: default / deep",
        ["cases", *(f"spread {spread}" for spread in SPREADS)],
        rows,
        f"The circuit on NumPy with simulated noise, for {' and '.join(map(str, SIZES))} people. "
        f"The rest were refused. With {_CLUSTERED * seeds} more that have a small group of its own "
        f"risk, the largest error in any z that was given: {snps:.3f} for SNPs, and {worst:.3f} "
        "for features made to follow the covariates.",
    )
    require(worst <= TOLERANCE, "the sweep")
