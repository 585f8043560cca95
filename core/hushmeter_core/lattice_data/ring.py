"""The smallest BGV parameters in which a dataset's worst-case noise can still be flooded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

from hushmeter_core.lattice.rings import MAX_MODULI, Ring

# For each ring, the 60-bit primes that 128-bit security allows beside the keys' own.
_DATA_PRIMES = {8192: (2, 3), 16384: (3, 4, 5, 6)}
_PLAIN_BITS = range(26, 60)


@dataclass(frozen=True)
class DatasetRing(Ring):
    """For sums of up to `products` products of public-key ciphertexts, or of one and digits."""

    products: int
    digit_bits: int

    @property
    def fresh_noise(self) -> int:
        """SEAL encrypts with the keys' prime and divides by it, which leaves mostly rounding."""
        return self._rounding_noise + 2 * self._t

    @cached_property
    def worst_noise(self) -> int:
        other = self.fresh_noise if self.degree == 2 else min(self._t, 1 << self.digit_bits)
        summed = self.products * self.product_noise(self.fresh_noise, other)
        return summed + 2 * self.switching_noise + 2 * self._t


@lru_cache(32)
def smallest_ring(
    degree: int, products: int, digit_bits: int, span: int
) -> tuple[DatasetRing, int]:
    """With how many of its plain moduli it takes to pass `span`."""
    return min(
        _fitting(degree, products, digit_bits, span),
        key=lambda found: (found[0].block_bytes * found[1], found[0].slots, found[0].plain_bits),
    )


def _fitting(
    degree: int, products: int, digit_bits: int, span: int
) -> Iterator[tuple[DatasetRing, int]]:
    for how_many in range(1, MAX_MODULI + 1):
        least = -(-span.bit_length() // how_many)
        for bits in [bits for bits in _PLAIN_BITS if bits >= least][:2]:
            for slots, choices in _DATA_PRIMES.items():
                for primes in choices:
                    ring = DatasetRing(degree, slots, bits, primes, products, digit_bits)
                    if ring._has_room and prod(ring.plain_moduli[:how_many]) > span:
                        yield ring, how_many
