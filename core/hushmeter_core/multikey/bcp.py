"""Bresson, Catalano and Pointcheval's scheme: (g^r, h^r (1 + mN)) mod N^2, for a key h = g^a.

Whoever has the factors of N learns any exponent mod N. So keys and randomness are drawn from all of
0 to N^2: a shorter one would be learnt whole.
"""

import hashlib
import operator
import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, SupportsIndex

import gmpy2
from gmpy2 import mpz

from hushmeter_core.errors import FormatError, InconsistentError, InputError, WrongKeyError
from hushmeter_core.multikey.powers import FixedBase, Ring


@dataclass(frozen=True)
class Group:
    """The public parameters. Messages are integers mod `n`."""

    n: mpz = field(repr=False)
    g: mpz = field(repr=False)

    @cached_property
    def square(self) -> mpz:
        return self.n * self.n

    @cached_property
    def width(self) -> int:
        return int(self.square.bit_length() + 7) // 8

    @cached_property
    def ring(self) -> Ring:
        return Ring(self.n, squared=True)

    @cached_property
    def powers(self) -> FixedBase:
        return FixedBase(self.g, self.ring, 8 * self.width)

    @cached_property
    def unowned(self) -> "PublicKey":
        """A hash of N, squared: a key whose secret nobody has, so only the helper can open it."""
        digest = hashlib.shake_256(b"hushmeter/unowned/v1" + self.pack(self.n))
        root = mpz.from_bytes(digest.digest(2 * self.width), "little")
        return PublicKey(self, root * root % self.square)

    def exponent(self) -> int:
        return secrets.randbelow(int(self.square))

    def blind(self) -> int:
        return secrets.randbelow(int(self.n))

    def pack(self, element: mpz) -> bytes:
        return bytes(element.to_bytes(self.width, "little"))

    def unpack(self, data: bytes) -> mpz:
        element = mpz.from_bytes(data, "little")
        if len(data) != self.width or element >= self.square or gmpy2.gcd(element, self.n) != 1:
            raise FormatError(
                "a key or ciphertext is not of this helper's group: check that it is undamaged, "
                "and was made for this deployment"
            )
        return element

    def message_of(self, b: mpz, shared: mpz) -> int:
        """B over A^a, as a signed number. Squaring removes a sign that a key's proof cannot see."""
        unmasked = gmpy2.powmod(b * gmpy2.invert(shared, self.square), 2, self.square)
        doubled, rest = divmod(unmasked - 1, self.n)
        if rest:
            raise InconsistentError(
                "the ciphertext does not open: check that it is undamaged, and that the keys or "
                "shares are all of its own"
            )
        half = self.n // 2
        return int((doubled * (half + 1) + half) % self.n - half)


@dataclass(frozen=True)
class PublicKey:
    group: Group
    h: mpz = field(repr=False)

    @cached_property
    def _powers(self) -> FixedBase:
        return FixedBase(self.h, self.group.ring, 8 * self.group.width)

    def encrypt(self, message: SupportsIndex) -> "Ciphertext":
        return self.zero(self.group.exponent()) + message

    def zero(self, r: int) -> "Ciphertext":
        """The encryption of 0 with this randomness, for a caller that proves it knows it."""
        return Ciphertext(self, self.group.powers.power(r), self._powers.power(r))

    def plain(self, message: SupportsIndex) -> "Ciphertext":
        """A public number in the form of a ciphertext. It hides nothing."""
        return Ciphertext(self, mpz(1), mpz(1)) + message

    def unpack(self, data: bytes) -> "Ciphertext":
        width = self.group.width
        return Ciphertext(self, self.group.unpack(data[:width]), self.group.unpack(data[width:]))


def product_key(keys: Collection[PublicKey]) -> PublicKey:
    """Its secret is the sum of theirs. Keys that others chose need `possession.is_proven`."""
    if not keys:
        raise InputError("a product of keys needs at least one")
    first, *others = keys
    h = first.h
    for key in others:
        if key.group != first.group:
            raise WrongKeyError("these keys are of different helpers: use those of one deployment")
        h = h * key.h % first.group.square
    return PublicKey(first.group, h) if others else first


@dataclass(frozen=True)
class Ciphertext:
    """Adds to an integer or to another under the same key, and multiplies by an integer."""

    key: PublicKey
    a: mpz = field(repr=False)
    b: mpz = field(repr=False)

    def __add__(self, other: "Ciphertext | SupportsIndex") -> "Ciphertext":
        group = self.key.group
        if not isinstance(other, Ciphertext):
            shift = 1 + operator.index(other) % group.n * group.n
            return Ciphertext(self.key, self.a, self.b * shift % group.square)
        if other.key != self.key:
            raise _different_keys()
        return Ciphertext(
            self.key, self.a * other.a % group.square, self.b * other.b % group.square
        )

    def __mul__(self, factor: SupportsIndex) -> "Ciphertext":
        return weighted_sum([(self, operator.index(factor))])

    def __neg__(self) -> "Ciphertext":
        square = self.key.group.square
        both = gmpy2.invert(self.a * self.b, square)
        return Ciphertext(self.key, both * self.b % square, both * self.a % square)

    def refreshed(self) -> "Ciphertext":
        return self + self.key.encrypt(0)

    def pack(self) -> bytes:
        return self.key.group.pack(self.a) + self.key.group.pack(self.b)


def weighted_sum(terms: Sequence[tuple[Ciphertext, int]]) -> Ciphertext:
    """Of ciphertexts under one key, with one chain of squarings for them all."""
    key = terms[0][0].key
    if any(value.key != key for value, _ in terms):
        raise _different_keys()
    terms = [(-value, -times) if times < 0 else (value, times) for value, times in terms]
    if len(terms) == 1 and terms[0][1] == 1:
        return terms[0][0]
    a = key.group.ring.product([(value.a, times) for value, times in terms])
    b = key.group.ring.product([(value.b, times) for value, times in terms])
    return Ciphertext(key, a, b)


def added_by_key(values: Iterable[Ciphertext]) -> list[Ciphertext]:
    """The same sum, with one ciphertext for each key."""
    sums: dict[PublicKey, Ciphertext] = {}
    for value in values:
        sums[value.key] = sums[value.key] + value if value.key in sums else value
    return list(sums.values())


def _different_keys() -> WrongKeyError:
    return WrongKeyError(
        "ciphertexts under different keys do not add: bring them under one with KeyProd first, as "
        "a circuit does"
    )


class SecretKey:
    def __init__(self, group: Group, exponent: int) -> None:
        if not group.n << 64 <= exponent < group.square:
            raise InputError(
                "a key this short is known to the helper: make one with SecretKey.generate"
            )
        self.exponent = exponent
        self.public = PublicKey(group, group.ring.secret_power(group.g, exponent))

    @classmethod
    def generate(cls, group: Group) -> Self:
        return cls(group, group.exponent())

    def share(self, a: mpz) -> mpz:
        """This key's part in opening whatever starts with `a`. Never give it out for any `a`."""
        return self.public.group.ring.secret_power(a, self.exponent)

    def decrypt(self, ciphertext: Ciphertext) -> int:
        if ciphertext.key != self.public:
            raise WrongKeyError(
                "the ciphertext is under another key: have it delivered to this one"
            )
        return self.public.group.message_of(ciphertext.b, self.share(ciphertext.a))
