"""Eigenfaces in whole numbers. The mean face cancels in every distance, so it is left out."""

import hashlib
from typing import Annotated, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from examples.faces.eigenfaces import Eigenfaces
from examples.faces.images import WHITE, Pixels
from examples.messages import pack

MAX_WEIGHT = (1 << 15) - 1

Length = Annotated[int, msgspec.Meta(ge=1)]


class FaceModel(msgspec.Struct, frozen=True):
    """The provider's. The cloud and the galleries' owners get it; users and the helper do not."""

    size: tuple[Length, Length]
    eigenfaces: bytes
    limit: Annotated[float, msgspec.Meta(ge=0)]  # the threshold, in the weights' scale

    def __post_init__(self) -> None:
        if not self.eigenfaces or len(self.eigenfaces) % (2 * self.size[0] * self.size[1]):
            raise ValueError("its eigenfaces are not of its size")

    @classmethod
    def of(cls, trained: Eigenfaces, max_weight: int = MAX_WEIGHT) -> Self:
        scale, (height, width) = max_weight / np.abs(trained.axes).max(), trained.mean.shape
        weights = np.rint(trained.axes * scale).astype("<i2")
        return cls((width, height), weights.tobytes(), float(trained.threshold * scale))

    @property
    def weights(self) -> NDArray[np.int64]:
        rows = np.frombuffer(self.eigenfaces, "<i2").reshape(-1, self.size[0] * self.size[1])
        return rows.astype(np.int64)

    @property
    def ranges(self) -> list[tuple[int, int]]:
        """Of each coordinate of a template, whatever its image."""
        return [
            (WHITE * int(row[row < 0].sum()), WHITE * int(row[row > 0].sum()))
            for row in self.weights
        ]

    @property
    def squared_limit(self) -> int:
        """A threshold beyond any distance, even an infinite one, costs no more than that does."""
        return int(min(self.limit, WHITE * float(np.abs(self.weights).sum())) ** 2)

    @property
    def digest(self) -> bytes:
        """Of what templates depend on: they stay good under a new threshold."""
        return hashlib.sha256(pack(msgspec.structs.replace(self, limit=0.0))).digest()

    def templates(self, images: Pixels) -> list[list[int]]:
        found: list[list[int]] = (images.reshape(len(images), -1) @ self.weights.T).tolist()
        return found
