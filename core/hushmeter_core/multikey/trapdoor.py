"""BCP's master secret: it opens a ciphertext under any key. Only the helper loads this module."""

import secrets
from functools import lru_cache
from typing import Self

import gmpy2
from gmpy2 import mpz

from hushmeter_core import keygen
from hushmeter_core.multikey.bcp import Ciphertext, Group, PublicKey
from hushmeter_core.multikey.parameters import bits_of
from hushmeter_core.multikey.powers import FixedBase, Ring

_CACHED_LOGS = 1 << 14
_CACHED_TABLES = 32


class _Half:
    """The work mod p^2, for one of N's factors."""

    def __init__(self, p: mpz, group: Group) -> None:
        self.p, self.square = p, p * p
        self._ring, self._order = Ring(p, squared=True), int(p * (p - 1))
        self._per_g = gmpy2.invert(self._log(group.g), p)
        self._per_message = gmpy2.invert(self._log(1 + group.n), p)
        self._key_log = lru_cache(_CACHED_LOGS)(self._log)
        self._powers = lru_cache(_CACHED_TABLES)(self._fixed_base)

    def decrypt(self, ciphertext: Ciphertext) -> mpz:
        """log B = r log h + m log(1 + N), and log A = r log g."""
        mask = self._log(ciphertext.a) * self._per_g * self._key_log(ciphertext.key.h)
        return (self._log(ciphertext.b) - mask) * self._per_message % self.p

    def power(self, base: mpz, exponent: int) -> mpz:
        """Reduced by the whole group's order: by g's alone, a key of -1 would give away p."""
        return self._powers(base).power(exponent % self._order)

    def _log(self, x: mpz) -> mpz:
        return (self._ring.secret_power(x, self.p - 1) - 1) // self.p

    def _fixed_base(self, base: mpz) -> FixedBase:
        return FixedBase(base, self._ring, self._order.bit_length())


class Trapdoor:
    def __init__(self, p: mpz, q: mpz, g: mpz) -> None:
        self.group, self.factors = Group(p * q, g), (p, q)
        self._p, self._q = _Half(p, self.group), _Half(q, self.group)
        self._inverse = gmpy2.invert(self._p.square, self._q.square)

    @classmethod
    def generate(cls, params: str = "bcp3072") -> Self:
        """The search for two safe primes is random, and takes some seconds."""
        return cls.from_primes(*keygen.generate_factors(bits_of(params), shift=1))

    @classmethod
    def from_primes(cls, p: mpz, q: mpz) -> Self:
        """With safe primes, all but a negligible few of the squares mod N^2 generate them all."""
        square = (p * q) ** 2
        return cls(p, q, gmpy2.powmod(secrets.randbelow(int(square)), 2, square))

    def decrypt(self, ciphertext: Ciphertext) -> int:
        """From 0 to N - 1."""
        low, high = self._p.decrypt(ciphertext), self._q.decrypt(ciphertext)
        p, q = self._p.p, self._q.p
        return int(low + p * ((high - low) * p * self._inverse % q))

    def encrypt(self, key: PublicKey, message: int) -> Ciphertext:
        """As `key.encrypt`, by the Chinese remainder theorem."""
        r = self.group.exponent()
        return Ciphertext(key, self._power(self.group.g, r), self._power(key.h, r)) + message

    def _power(self, base: mpz, exponent: int) -> mpz:
        low, high = self._p.power(base, exponent), self._q.power(base, exponent)
        return low + self._p.square * ((high - low) * self._inverse % self._q.square)
