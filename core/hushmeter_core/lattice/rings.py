"""BGV parameters for a degree and a bound, from worst-case noise. This needs no SEAL.

"Noise" is the largest coefficient of c0 + c1 s, the message included.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, islice
from math import prod

import gmpy2

from hushmeter_core.errors import DegreeError, RangeError
from hushmeter_core.words import bits_for

HIGHEST_DEGREE = 8
MAX_MODULI = 8
BLOCKS_PER_SUM = 1 << 8
FLOOD_BITS = 40

# The largest moduli for 128 classical bits and a ternary secret, by HomomorphicEncryption.org's
# current tables. SEAL enforces its older ones, which allow 218, 438 and 881.
MODULUS_BITS = {8192: 214, 16384: 430, 32768: 868}
PRIME_BITS = 60  # the most that SEAL takes
_LEAST_PRIME_BITS = 30
_MOST_DATA_PRIMES = 10  # with more, one key would not fit a request of 64 MB
_ERROR = 21  # SEAL's errors are centred binomial: one sum of 21 bits less another
_HEADROOM = 8  # so that a sound result still shows a noise budget


@dataclass(frozen=True)
class Ring:
    """For sums of products of up to `degree` lifted blocks. Each plain modulus is used apart."""

    degree: int
    slots: int
    plain_bits: int
    data_primes: int

    @cached_property
    def plain_moduli(self) -> tuple[int, ...]:
        """Descending, and none of them a prime of the ciphertexts' modulus."""
        found = _primes(self.slots, self.plain_bits, MAX_MODULI + len(self.primes))
        return tuple(t for t in found if t not in self.primes)[:MAX_MODULI]

    @cached_property
    def primes(self) -> tuple[int, ...]:
        """Those of a ciphertext, and last the one that only keys have."""
        spare = MODULUS_BITS[self.slots] - PRIME_BITS * self.data_primes
        *data, special = _primes(self.slots, PRIME_BITS, self.data_primes + 1)
        return (*data, special if spare >= PRIME_BITS else _primes(self.slots, spare, 1)[0])

    @property
    def fresh_noise(self) -> int:
        """Of a lifted block: the analyst's error, the mask and a."""
        return (_ERROR + 2) * self._t

    @property
    def switching_noise(self) -> int:
        """What a relinearisation, a public-key encryption or a switch of modulus can add.

        Each part of the key has an error, times a digit below a prime, over the special prime.
        """
        keys = (self.data_primes + 3) * self.slots * _ERROR * self.primes[0] // self.primes[-1]
        return self._t * keys + self._rounding_noise

    def product_noise(self, left: int, right: int) -> int:
        return self.slots * left * right

    def term_noise(self, degree: int) -> int:
        """Of one block's product, however it is bracketed, once relinearised."""
        noise = [0, self.fresh_noise]
        for d in range(2, degree + 1):
            worst = max(self.product_noise(noise[i], noise[d - i]) for i in range(1, d))
            noise.append(worst + self.switching_noise)
        return noise[degree]

    @cached_property
    def worst_noise(self) -> int:
        """Of a finished sum with its masks and its encryption of zero, before the flood."""
        return BLOCKS_PER_SUM * self.term_noise(self.degree) + self.switching_noise + 2 * self._t

    def flood_bits(self, modulus: int) -> int:
        """The flood is the plain modulus times a uniform number from -2^this to 2^this."""
        return (self.worst_noise // modulus + 1).bit_length() + FLOOD_BITS

    @property
    def answer_primes(self) -> int:
        """How many a result keeps."""
        needed = 2 * _HEADROOM * self._rounding_noise
        return next(n for n in count(1) if prod(self.primes[:n]) > needed)

    def moduli_for(self, bound: int) -> int:
        """How many plain moduli hold a sum up to `bound`, with its sign and the spare bits."""
        for number in range(1, MAX_MODULI + 1):
            if prod(self.plain_moduli[:number]) >> bits_for(bound):
                return number
        raise RangeError(
            f"the result could overflow: by the channels' ranges it needs {bits_for(bound)} bits "
            f"with the spare ones, and the lattice evaluator has {MAX_MODULI * self.plain_bits - 1}"
            " at this degree. Use a lower power, or narrower ranges"
        )

    @property
    def block_bytes(self) -> int:
        """Of one ciphertext's coefficients."""
        return 2 * 8 * self.slots * self.data_primes

    @property
    def _t(self) -> int:
        return 1 << self.plain_bits

    @property
    def _rounding_noise(self) -> int:
        """Dividing by a prime moves c0 and c1 by under t each, and later ones shrink that."""
        return 2 * self._t * (self.slots + 1)

    @property
    def _has_room(self) -> bool:
        flood = 4 * self.worst_noise << FLOOD_BITS  # `flood_bits` rounds up
        return _HEADROOM * (flood + self.worst_noise) < prod(self.primes[:-1])


@cache
def ring_for(degree: int) -> Ring:
    """The one with the fewest primes for a bit of plaintext. A larger one must save a sixth."""
    if not 2 <= degree <= HIGHEST_DEGREE:
        raise DegreeError(
            f"the lattice evaluator multiplies 2 to {HIGHEST_DEGREE} values, not {degree}: use a "
            "lower power"
        )
    widest: list[Ring] = []
    for slots, bits in MODULUS_BITS.items():
        most = min((bits - _LEAST_PRIME_BITS) // PRIME_BITS, _MOST_DATA_PRIMES)
        for primes in range(2, most + 1):
            sizes = range(PRIME_BITS, _LEAST_PRIME_BITS - 1, -1)
            rings = (Ring(degree, slots, size, primes) for size in sizes)
            widest += islice((ring for ring in rings if ring._has_room), 1)
    return min(widest, key=lambda ring: ring.data_primes * ring.slots**0.25 / ring.plain_bits)


@cache
def _primes(slots: int, bits: int, how_many: int) -> tuple[int, ...]:
    """The largest of that size that are 1 mod 2 * slots, as the transform needs."""
    candidates = range((1 << bits) - 2 * slots + 1, 0, -2 * slots)
    return tuple(islice(filter(gmpy2.is_prime, candidates), how_many))
