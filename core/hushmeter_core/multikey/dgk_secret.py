"""The helper's key for comparisons, with the key generation of its authors' 2009 correction."""

import secrets
from typing import Self

import gmpy2
from gmpy2 import mpz

from hushmeter_core.multikey.dgk import MESSAGES, SUBGROUP_BITS, DgkKey
from hushmeter_core.multikey.powers import FixedBase, Ring

_PRIMALITY_ROUNDS = 40
_WIDE_BITS = SUBGROUP_BITS + 128  # so as to be uniform mod an order that is not kept


class DgkSecret:
    def __init__(self, public: DgkKey, p: mpz, order: mpz) -> None:
        """`order` is that of h mod the factor p."""
        self.public, self.p, self.order = public, p, order
        self._q, self._ring = public.n // p, Ring(p)
        self._inverse = gmpy2.invert(p, self._q)
        self._low = FixedBase(public.h, self._ring, SUBGROUP_BITS)
        self._high = FixedBase(public.h, Ring(self._q), _WIDE_BITS)

    @classmethod
    def generate(cls, modulus_bits: int) -> Self:
        (p, order, g_p, h_p), (q, _, g_q, h_q) = (_half(modulus_bits // 2) for _ in "pq")

        def joined(low: mpz, high: mpz) -> mpz:
            return low + p * ((high - low) * gmpy2.invert(p, q) % q)

        return cls(DgkKey(p * q, joined(g_p, g_q), joined(h_p, h_q)), p, order)

    def encrypt_bit(self, bit: int) -> mpz:
        """By the Chinese remainder theorem. h's two orders are coprime, so its power is uniform."""
        low = self._low.power(secrets.randbelow(int(self.order)))
        high = self._high.power(secrets.randbits(_WIDE_BITS))
        mask = low + self.p * ((high - low) * self._inverse % self._q)
        return (mask, mask * self.public.g % self.public.n)[bit]

    def residue(self, ciphertext: mpz) -> mpz:
        """It depends on the message alone, and is 1 for 0."""
        return self._ring.secret_power(ciphertext, self.order)


def _half(bits: int) -> tuple[mpz, mpz, mpz, mpz]:
    """A prime p, a prime v, and mod p a g of order MESSAGES v and an h of order v."""
    order = _prime(SUBGROUP_BITS, 2)
    p = _prime(bits, 2 * MESSAGES * order)
    g = _of_order(order, p) * _of_order(mpz(MESSAGES), p) % p
    return p, order, g, _of_order(order, p)


def _prime(bits: int, step: int) -> mpz:
    """One that is 1 mod `step`, with its two top bits set."""
    low, high = (3 << bits - 2) // step + 1, (1 << bits) // step
    while True:
        candidate = mpz(step) * (low + secrets.randbelow(int(high - low))) + 1
        if gmpy2.is_prime(candidate, _PRIMALITY_ROUNDS):
            return candidate


def _of_order(order: mpz, p: mpz) -> mpz:
    while True:
        if (found := gmpy2.powmod(1 + secrets.randbelow(int(p - 1)), (p - 1) // order, p)) != 1:
            return found
