"""A seeded cohort: age, a skewed body mass and sex as covariates, and a few planted signals."""

from dataclasses import dataclass

import numpy as np

from examples.association.inputs import sigmoid
from examples.association.parties import Label
from examples.association.study import Reals

_CHROMOSOMES = 22
_PLANTED = 10


@dataclass(frozen=True)
class Cohort:
    covariates: Reals
    outcome: Reals
    features: Reals
    labels: list[Label]


def cohort(people: int, count: int, seed: int, share: float = 0.45, spread: float = 0.6) -> Cohort:
    """The covariates move the log-odds by `spread`, as a standard deviation, around `share`."""
    random = np.random.default_rng(seed)
    age, mass = random.normal(45, 12, people), 17 + random.gamma(5, 1.8, people)
    covariates = np.column_stack([age, mass, random.random(people) < 0.5])
    scores = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)
    log_odds = np.log(share / (1 - share)) + spread * scores.sum(axis=1) / np.sqrt(3)
    outcome = (random.random(people) < sigmoid(log_odds)).astype(float)

    # Each allele's frequency drifts with the covariates, so that they confound.
    frequency = random.uniform(0.05, 0.5, count)
    alleles = np.log(frequency / (1 - frequency)) + scores @ random.normal(0, 0.1, (3, count))
    planted = random.choice(count, min(_PLANTED, (count + 9) // 10), replace=False)
    alleles[:, planted] += np.outer(outcome - 0.5, random.uniform(0.7, 1.4, len(planted)))
    features = random.binomial(2, sigmoid(alleles)).astype(float)
    features[random.random(features.shape) < 0.005] = np.nan
    labels = [
        Label(
            f"{'planted' if n in planted else 'snp'}{n}", "", str(1 + n * _CHROMOSOMES // count), n
        )
        for n in range(count)
    ]
    return Cohort(covariates, outcome, features, labels)
