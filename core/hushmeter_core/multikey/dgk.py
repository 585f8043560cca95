"""Damgård, Geisler and Krøigaard's scheme, g^m h^r mod n, and the cloud's part of its comparison.

Messages are mod a small prime, and the helper only ever tests them for zero.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, count

import gmpy2
from gmpy2 import mpz

from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.powers import FixedBase, Ring

MAX_BITS = 256
MESSAGES = 1009  # a prime above 3 (MAX_BITS + 1) + 2, so that no difference wraps to zero
SUBGROUP_BITS = 256
_RANDOM_BITS = 5 * SUBGROUP_BITS // 2


@dataclass(frozen=True)
class DgkKey:
    n: mpz = field(repr=False)
    g: mpz = field(repr=False)
    h: mpz = field(repr=False)

    @cached_property
    def width(self) -> int:
        return int(self.n.bit_length() + 7) // 8

    @cached_property
    def _powers(self) -> FixedBase:
        return FixedBase(self.h, Ring(self.n), _RANDOM_BITS)

    @cached_property
    def _inverse_g(self) -> mpz:
        return gmpy2.invert(self.g, self.n)

    def refreshed(self, ciphertext: mpz) -> mpz:
        return ciphertext * self._powers.power(secrets.randbits(_RANDOM_BITS)) % self.n

    def pack(self, ciphertext: mpz) -> bytes:
        return bytes(ciphertext.to_bytes(self.width, "little"))

    def unpack(self, data: bytes) -> mpz:
        return self.unpack_all([data])[0]

    def unpack_all(self, packed: Sequence[bytes]) -> list[mpz]:
        """One gcd serves them all."""
        values, product = [mpz.from_bytes(data, "little") for data in packed], mpz(1)
        for data, value in zip(packed, values, strict=True):
            fits = len(data) == self.width and value < self.n
            product = product * value * fits % self.n
        if gmpy2.gcd(product, self.n) != 1:
            raise FormatError("a comparison's ciphertext is not of this helper's key: ask again")
        return values

    def differences(
        self, bits: Sequence[mpz], own: int, *, flipped: bool, toggle: mpz | None = None
    ) -> list[mpz]:
        """One encrypts 0 just if the number in `bits`, lowest first, is below `own`.

        That is reversed if `flipped`, and again if `toggle` encrypts 1. The rest are uniform, and
        all come in a random order. A last place, with 1 for that number and 0 for `own`, keeps the
        two from being equal.
        """
        n, g = self.n, self.g
        sign = g if toggle is None else g * gmpy2.invert(toggle * toggle, n) % n
        sign = (sign, gmpy2.invert(sign, n))[flipped]
        signs = sign, sign * self._inverse_g % n  # less this side's bit
        places = [(g, self._inverse_g, 0)]
        places += zip(bits, _inverses(bits, n), (own >> at & 1 for at in count()), strict=False)
        unequal_above, found = mpz(1), []
        for bit, negated, mine in reversed(places):
            thrice = unequal_above * unequal_above % n * unequal_above % n
            difference = bit * signs[mine] % n * thrice % n
            found.append(self.refreshed(pow(difference, 1 + secrets.randbelow(MESSAGES - 1), n)))
            unequal_above = unequal_above * (bit, g * negated % n)[mine] % n
        secrets.SystemRandom().shuffle(found)
        return found


def _inverses(values: Sequence[mpz], n: mpz) -> list[mpz]:
    """With one inversion, by Montgomery's trick."""
    before = list(accumulate(values, lambda x, y: x * y % n, initial=mpz(1)))
    rest, inverses = gmpy2.invert(before.pop(), n), []
    for value, others in zip(reversed(values), reversed(before), strict=True):
        inverses.append(rest * others % n)
        rest = rest * value % n
    return inverses[::-1]
