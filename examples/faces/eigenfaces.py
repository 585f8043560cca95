"""Turk and Pentland's Eigenfaces in floating point: the training, and the plaintext decision."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from examples.faces.images import Faces, Pixels
from hushmeter_core.errors import InputError

EIGENFACES = 12

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Eigenfaces:
    """`axes` are orthonormal images, so distances and `threshold` are in grey levels."""

    mean: Floats
    axes: Floats
    threshold: float

    def project(self, images: Pixels) -> Floats:
        return np.tensordot(images - self.mean, self.axes, ((1, 2), (1, 2)))

    def identify(self, images: Pixels, known: Faces) -> list[str | None]:
        """The name of each one's nearest known face, if that is within the threshold."""
        return [
            known.names[row.argmin()] if row.min() <= self.threshold else None
            for row in _distances(self.project(images), self.project(known.images))
        ]


def train(faces: Faces, count: int = EIGENFACES, threshold: float | None = None) -> Eigenfaces:
    mean = faces.images.mean(axis=0)
    centred = (faces.images - mean).reshape(len(faces.names), -1)
    _, spreads, axes = np.linalg.svd(centred, full_matrices=False)
    if (rank := int((spreads > 1e-6).sum())) < count:
        raise InputError(
            f"these images give {rank} eigenfaces, and not {count}: add different images, or "
            "lower --eigenfaces"
        )
    if threshold is None:
        threshold = _best_threshold(centred @ axes[:count].T, np.array(faces.names))
    if not threshold >= 0:
        raise InputError("a threshold is a distance: give 0 or more")
    return Eigenfaces(mean, axes[:count].reshape(count, *mean.shape), threshold)


def _best_threshold(points: Floats, names: NDArray[np.str_]) -> float:
    """Each training image plays a known face, without itself, and a stranger, without its person.

    The threshold has the least sum of the two rates of error, and lies midway between distances.
    """
    distances, alike = _distances(points, points), names[:, None] == names
    np.fill_diagonal(distances, np.inf)
    own, foreign = (np.where(mask, distances, np.inf).min(axis=1) for mask in (alike, ~alike))
    known = np.isfinite(own)
    if not known.any() or alike.all():
        raise InputError(
            "choosing a threshold takes two people, and two images of one of them: add images, "
            "or give --threshold"
        )
    edges = np.unique([0, *own[known], *foreign])
    candidates = (edges[1:] + edges[:-1]) / 2
    found = np.searchsorted(np.sort(own[own < foreign]), candidates) / known.sum()
    accepted = np.searchsorted(np.sort(foreign), candidates) / len(foreign)
    return float(candidates[np.argmax(found - accepted)]) if len(candidates) else 0.0


def _distances(points: Floats, others: Floats) -> Floats:
    return np.array([np.linalg.norm(others - point, axis=1) for point in points])
