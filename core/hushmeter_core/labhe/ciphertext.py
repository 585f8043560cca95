"""Ciphertexts and their arithmetic: all that an evaluator needs."""

import operator
from typing import Self, SupportsIndex

import gmpy2
from gmpy2 import mpz

from hushmeter_core import envelope, words
from hushmeter_core.errors import FormatError, WrongKeyError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.labhe.algebra import UNIT_MASK, Polynomial

_KIND = "ciphertext"


class Ciphertext(Polynomial):
    """An encrypted integer. It is immutable, and computes with integers and with its own kind.

    With m the value and b its mask, degree 1 holds a = m - b and beta = Enc(b). Degree 2 holds
    a + Dec(beta) = m - b, where a is a known part that has not been folded into beta yet: leaving
    that to the end saves an encryption for every product.
    """

    __slots__ = ("_a", "_beta", "_randomised", "degree", "public")

    public: PublicKey
    _a: int
    _beta: mpz
    _randomised: bool

    def __init__(self, public: PublicKey, a: SupportsIndex, beta: SupportsIndex) -> None:
        """Take a single reading's (a, beta), as a meter or an encryptor made it."""
        value = mpz(operator.index(beta))
        if not 0 < value < public.n or gmpy2.jacobi(value, public.n) != 1:
            raise FormatError(
                f"this is not a ciphertext under master key {public.key_id.hex()}; "
                "check that it is undamaged and made under this key"
            )
        self._assign(public, 1, operator.index(a), value, randomised=True)

    def rerandomised(self) -> Self:
        """Return a ciphertext of the same value that shows nothing of how it was computed."""
        if self.degree == 1:
            a, blinding = self._a, self.public.encrypt(0)
        else:
            a, blinding = 0, self.public.encrypt(self._a)
        return self._make(
            self.public, self.degree, a, self._beta * blinding % self.public.n, randomised=True
        )

    def to_bytes(self) -> bytes:
        """Serialise the ciphertext. A computed one is re-randomised first, on every call."""
        safe = self if self._randomised else self.rerandomised()
        a = safe._a.to_bytes(words.BYTES, "little") if safe.degree == 1 else b""
        payload = bytes([safe.degree]) + a + self.public.pack(safe._beta)
        return envelope.wrap(_KIND, self.public.key_id, payload)

    @classmethod
    def from_bytes(cls, data: bytes, public: PublicKey) -> Self:
        """Read what `to_bytes` wrote."""
        _, payload = envelope.unwrap(_KIND, data, public.key_id)
        if payload[:1] not in (b"\1", b"\2"):
            raise FormatError("the ciphertext has no valid degree; serialise it again")
        degree = payload[0]
        start = 1 + (words.BYTES if degree == 1 else 0)
        a = int.from_bytes(payload[1:start], "little")
        ciphertext = cls(public, a, public.unpack(payload[start:]))
        ciphertext.degree = degree
        return ciphertext

    def __reduce__(self) -> tuple[object, tuple[bytes, PublicKey]]:
        return self.from_bytes, (self.to_bytes(), self.public)

    def __repr__(self) -> str:
        return f"<Ciphertext of degree {self.degree} under {self.public.key_id.hex()}>"

    def _add(self, other: Self) -> Self:
        self._require_same_key(other)
        left, right = self._at_degree(other.degree), other._at_degree(self.degree)
        beta = left._beta * right._beta % self.public.n
        return self._make(self.public, left.degree, left._a + right._a, beta)

    def _multiply(self, other: Self) -> Self:
        # m m' - b b' = a a' + a' b + a b'
        self._require_same_key(other)
        if other is self:
            beta = self._power(2 * self._a)
        else:
            beta = self._power(other._a) * other._power(self._a) % self.public.n
        return self._make(self.public, 2, self._a * other._a, beta)

    def _shift(self, constant: int) -> Self:
        mask = constant * UNIT_MASK**self.degree
        beta = self.public.add_plain(self._beta, mask) if self.degree == 1 else self._beta
        return self._make(self.public, self.degree, self._a + constant - mask, beta)

    def _scale(self, factor: int) -> Self:
        return self._make(self.public, self.degree, self._a * factor, self._power(factor))

    def _at_degree(self, degree: int) -> Self:
        if degree <= self.degree:
            return self
        # Multiplied by the constant 1: m - u b = a + (1 - u) b.
        return self._make(self.public, 2, self._a, self._power(1 - UNIT_MASK))

    def _power(self, exponent: int) -> mpz:
        # beta^(2^128) encrypts 0, so exponents count mod 2^128; the signed form is the shortest.
        return gmpy2.powmod(self._beta, words.signed(exponent), self.public.n)

    def _require_same_key(self, other: Self) -> None:
        if self.public.key_id != other.public.key_id:
            raise WrongKeyError(
                f"ciphertexts under master keys {self.public.key_id.hex()} and "
                f"{other.public.key_id.hex()} cannot be combined; encrypt under one public key"
            )

    @classmethod
    def _make(
        cls, public: PublicKey, degree: int, a: int, beta: mpz, *, randomised: bool = False
    ) -> Self:
        """Build a ciphertext from parts that need no checking."""
        ciphertext = cls.__new__(cls)
        ciphertext._assign(public, degree, a, beta, randomised)
        return ciphertext

    def _assign(self, public: PublicKey, degree: int, a: int, beta: mpz, randomised: bool) -> None:
        self.public = public
        self.degree = degree
        self._a = a % words.MODULUS
        self._beta = beta
        self._randomised = randomised
