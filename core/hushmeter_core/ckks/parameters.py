"""The ring, the primes and each level's exact scale, for a depth. This needs no SEAL."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import prod

import gmpy2

from hushmeter_core.errors import DegreeError, InputError
from hushmeter_core.lattice.rings import MODULUS_BITS, PRIME_BITS

# Between the largest value and the modulus, so that a result which wrapped around stands out.
_GUARD_BITS = 8
# Were the modulus near a power of two, 1024 * 512 would wrap around to near 0, and pass.
_OFF_ROUND = 2**-0.05
_LEAST_SCALE_BITS = 28  # below it, too few primes lie near the scale


@dataclass(frozen=True)
class Parameters:
    """For `depth` products in a row, on values below 2^range_bits, in units of 2^-scale_bits.

    The ring is the smallest that gives 128-bit security.
    """

    depth: int
    scale_bits: int = 40
    range_bits: int = 10

    def __post_init__(self) -> None:
        if any(type(n) is not int or n < 0 for n in (self.depth, self.scale_bits, self.range_bits)):
            raise InputError("depth, scale_bits and range_bits must be whole numbers, 0 or more")
        if self.scale_bits < _LEAST_SCALE_BITS or self._base_bits > PRIME_BITS:
            raise InputError(
                f"scale_bits must be at least {_LEAST_SCALE_BITS}, and with range_bits add up to "
                f"at most {PRIME_BITS - _GUARD_BITS - 1}"
            )
        if self.depth > (most := self._deepest(max(MODULUS_BITS))):
            raise DegreeError(
                f"128-bit security allows a depth of {most} at this scale and range, not "
                f"{self.depth}: lower scale_bits, or use a shallower circuit"
            )

    @cached_property
    def degree(self) -> int:
        return min(degree for degree in MODULUS_BITS if self.depth <= self._deepest(degree))

    @property
    def slots(self) -> int:
        return self.degree // 2

    @property
    def primes(self) -> tuple[int, ...]:
        """One for each level from 0 up, and last the one that only keys have."""
        return self._chain[0]

    def scale(self, level: int) -> float:
        return self._chain[1][level]

    def limit(self, level: int = 0) -> float:
        """The largest magnitude that a slot may hold at this level."""
        return float(prod(self.primes[1 : level + 1]) << self.range_bits)

    @property
    def _base_bits(self) -> int:
        return self.scale_bits + self.range_bits + _GUARD_BITS + 1

    def _deepest(self, degree: int) -> int:
        """One bit is spare, since a level's prime may lie just above its power of two."""
        return (MODULUS_BITS[degree] - 1 - 2 * self._base_bits) // self.scale_bits

    @cached_property
    def _chain(self) -> tuple[tuple[int, ...], tuple[float, ...]]:
        """A level's scale is the square of the one above, over that one's prime.

        Squaring doubles any drift, so each prime is the one that best undoes it.
        """
        nominal = float(1 << self.scale_bits)
        primes: list[int] = []
        scales = [nominal]
        for _ in range(self.depth):
            primes.append(self._prime(scales[-1] ** 2 / nominal, primes, (1, -1)))
            scales.append(scales[-1] ** 2 / primes[-1])
        special = self._prime(1 << self._base_bits, primes, (-1,))
        base = self._prime(special * _OFF_ROUND, primes, (-1,))
        return (base, *primes[::-1], special), tuple(scales[::-1])

    def _prime(self, near: float, taken: Collection[int], signs: tuple[int, ...]) -> int:
        """1 mod twice the degree, as the transform needs."""
        step = 2 * self.degree
        middle = int(near) // step * step + 1
        candidates = (middle + sign * n * step for n in count(1) for sign in signs)
        return next(n for n in candidates if n not in taken and gmpy2.is_prime(n))
