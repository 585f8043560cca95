"""What all parties know: who takes part, which circuit runs, and where values lie in the slots."""

import hashlib
from dataclasses import dataclass
from math import ceil
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from examples.messages import pack
from hushmeter import ckks

Reals = NDArray[np.float64]

MOST_PEOPLE = 10_000
MOST_COVARIATES = 15
REACH = 6.0
"""The sigmoid's polynomial holds for log-odds within this of 0."""
_MOST_ROTATED = 768  # ciphertexts that the cloud keeps while the features stream past


@dataclass(frozen=True)
class Circuit:
    parameters: ckks.Parameters
    refines: bool  # by one more Newton step
    factors: int  # of (I + E)(I + E^2)(I + E^4)..., which stands for the inverse of I - E
    most_step: float  # left in the log-odds. What strong covariates leave is more uneven.

    @property
    def left_factors(self) -> int:
        """In b' H^-1 b, these go to one b and the rest to the other, side by side."""
        return (self.factors + 1) // 2

    @property
    def feature_level(self) -> int:
        return self.left_factors + 2


QUICK = Circuit(
    ckks.Parameters(12, scale_bits=28, range_bits=9), refines=False, factors=3, most_step=0.04
)
DEEP = Circuit(
    ckks.Parameters(23, scale_bits=32, range_bits=12), refines=True, factors=5, most_step=0.02
)


@dataclass(frozen=True)
class Layout:
    """A ciphertext is a table, stored by rows, with a row for each person of a block.

    So a rotation by a row is cyclic over people, and a sum over them leaves the same total in
    every row: no slot holds a partial sum.
    """

    slots: int
    people: int
    terms: int  # the covariates and the intercept

    @property
    def width(self) -> int:
        """A vector of coefficients repeats along a row with this period."""
        return _power_of_two(self.terms)

    @property
    def rows(self) -> int:
        return min(_power_of_two(self.people), self.slots // self.width)

    @property
    def lanes(self) -> int:
        return self.slots // self.rows

    @property
    def blocks(self) -> int:
        return ceil(self.people / self.rows)

    @property
    def steps(self) -> list[int]:
        """Keys are large, so only every second power of two has one."""
        return sorted({1, *(self.lanes << n for n in range(0, self.rows.bit_length() - 1, 2))})

    def spread(self, values: Reals) -> Reals:
        """For each block, the slots of these rows, whose columns repeat along the lanes."""
        table = self._padded(values.reshape(self.people, -1))
        return np.tile(table, self.lanes // table.shape[-1]).reshape(self.blocks, self.slots)

    def diagonals(self, features: int) -> int:
        """Each costs a rotation of the weights, once. Fewer cost rotations for each group."""
        most = max(_MOST_ROTATED // (self.blocks * (self.width + 2)), 1)

        def rotations(count: int) -> float:
            per_group = 1.5 * (self.rows // count).bit_length() + 2 * self.width
            padded = (groups := self.groups(features, count)) * count * self.blocks
            return count * self.blocks + groups * per_group + padded / 2

        return min((1 << n for n in range(min(self.rows, most).bit_length())), key=rotations)

    def groups(self, features: int, diagonals: int) -> int:
        return ceil(features / (diagonals * self.lanes))

    def skewed(self, group: Reals, diagonals: int) -> Reals:
        """For each block and diagonal d, slots whose row i belongs to person i + d.

        Slot t holds feature t mod (diagonals * lanes), which is also where its result appears.
        """
        table = self._padded(np.pad(group, [(0, 0), (0, diagonals * self.lanes - group.shape[1])]))
        slot = np.arange(self.slots)
        person = (slot // self.lanes + np.arange(diagonals)[:, None]) % self.rows
        return table[:, person, slot % table.shape[-1]].reshape(-1, self.slots)

    def _padded(self, table: Reals) -> Reals:
        padded = np.pad(table, [(0, self.blocks * self.rows - self.people), (0, 0)])
        return padded.reshape(self.blocks, self.rows, -1)


class Study(msgspec.Struct, frozen=True):
    people: Annotated[list[str], msgspec.Meta(min_length=2, max_length=MOST_PEOPLE)]
    covariates: list[str]  # by name
    columns: Annotated[int, msgspec.Meta(ge=0, le=MOST_COVARIATES)]  # once categories are coded
    deep: bool

    @property
    def id(self) -> bytes:
        return hashlib.sha256(pack(self)).digest()

    @property
    def circuit(self) -> Circuit:
        return DEEP if self.deep else QUICK

    @property
    def layout(self) -> Layout:
        return Layout(self.circuit.parameters.slots, len(self.people), self.columns + 1)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
