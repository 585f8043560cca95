"""The methods in the clear, with the exact sigmoid and inverse, and fits run to convergence."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from examples.association.inputs import sigmoid, standardised, whitened
from examples.association.study import Reals
from hushmeter_core.errors import InputError

THRESHOLD = 0.01
_BATCH = 256


@dataclass(frozen=True)
class Agreement:
    f1: float  # of p < THRESHOLD; 1 if neither finds anything
    error: float  # the largest in z, or in its ratio beyond ±1


def significant(z: Reals) -> NDArray[np.bool_]:
    return np.abs(z) > NormalDist().inv_cdf(1 - THRESHOLD / 2)


def agreement(found: Reals, reference: Reals) -> Agreement:
    """A feature with no number counts as not found."""
    ours, theirs = significant(found), significant(reference)
    hits = int(ours.sum() + theirs.sum())
    errors = np.abs(found - reference) / np.maximum(np.abs(reference), 1)
    worst = np.nan_to_num(errors[~np.isnan(found)], nan=np.inf).max(initial=0)
    return Agreement(2 * int((ours & theirs).sum()) / hits if hits else 1, float(worst))


def semi_parallel(covariates: Reals, outcome: Reals, features: Reals) -> Reals:
    """Sikorska et al.: one weighted regression for each feature, from the covariates' fit."""
    design, features = whitened(covariates), standardised(features)
    log_odds, last = (found[0] for found in _newton(design[None], outcome))
    if np.isnan(last):
        raise InputError("the covariates separate cases from controls: leave one out")
    risk = sigmoid(log_odds)
    root = np.sqrt(risk * (1 - risk))
    basis = np.linalg.qr(design * root[:, None])[0]
    both = np.column_stack([log_odds + (outcome - risk) / root**2, features]) * root[:, None]
    both -= basis @ (basis.T @ both)
    norms = np.linalg.norm(both[:, 1:], axis=0)
    z: Reals = both[:, 0] @ both[:, 1:] / np.where(norms > 1e-8, norms, np.nan)
    return z


def full_regression(covariates: Reals, outcome: Reals, features: Reals) -> Reals:
    """Wald's z from a logistic regression of its own for each feature."""
    design, features, found = whitened(covariates), standardised(features), []
    for first in range(0, features.shape[1], _BATCH):
        batch = features[:, first : first + _BATCH].T[:, :, None]
        designs = np.concatenate([np.broadcast_to(design, (len(batch), *design.shape)), batch], 2)
        found.append(_newton(designs, outcome)[1])
    return np.concatenate(found)


def _newton(designs: Reals, outcome: Reals) -> tuple[Reals, Reals]:
    """For each design the log-odds, and the last column's z, or NaN if the fit did not settle."""
    coefficients = np.zeros((len(designs), designs.shape[2], 1))
    ridge = 1e-12 * np.eye(designs.shape[2])  # keeps a hopeless design from stopping the others
    for _ in range(25):
        risk = sigmoid(designs @ coefficients)
        inverse = np.linalg.inv(designs.mT @ (designs * risk * (1 - risk)) + ridge)
        coefficients += (step := inverse @ (designs.mT @ (outcome[:, None] - risk)))
        if (settled := np.abs(step).max(axis=(1, 2)) < 1e-7).all():
            break
    variance = np.where(settled & (inverse[:, -1, -1] < 1e9), inverse[:, -1, -1], np.nan)
    return (designs @ coefficients)[:, :, 0], coefficients[:, -1, 0] / np.sqrt(variance)
