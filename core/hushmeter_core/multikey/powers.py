"""Modular powers with exponents of thousands of bits. See core/native/powers."""

from collections.abc import Sequence

from gmpy2 import mpz

from hushmeter_core import _powers

# After so many uses, a comb of so many teeth and tables. The first costs no more than a power, and
# each of the others soon pays for itself.
_COMBS = {0: (6, 2), 12: (9, 4), 256: (11, 8)}
_LIMB_BYTES = 8

_Shape = tuple[int, int, int]


class Ring:
    """The integers mod an odd number, or mod its square. Exponents are not negative."""

    def __init__(self, root: mpz, *, squared: bool = False) -> None:
        digit, digits = _LIMB_BYTES * -(-root.bit_length() // (8 * _LIMB_BYTES)), 1 + squared
        self.modulus, self._width = root**digits, digits * digit
        high, low = divmod((mpz(1) << 16 * digit) % self.modulus, root)
        numbers = (root, low, -high % root)[: 1 + digits]
        self.packed = bytes([digits]) + b"".join(x.to_bytes(digit, "little") for x in numbers)

    def product(self, terms: Sequence[tuple[mpz, int]]) -> mpz:
        """Of each base to its exponent, with one chain of squarings. Not in constant time."""
        size = max((_size(exponent) for _, exponent in terms), default=0)
        bases = b"".join(self.pack(base) for base, _ in terms)
        exponents = b"".join(exponent.to_bytes(size, "little") for _, exponent in terms)
        return _number(_powers.product(self.packed, bases, exponents))

    def secret_power(self, base: mpz, exponent: int | mpz) -> mpz:
        """Its time depends on the exponent's length alone."""
        digits = exponent.to_bytes(_size(exponent), "little")
        return _number(_powers.secret_power(self.packed, self.pack(base), digits))

    def pack(self, number: mpz) -> bytes:
        return bytes((number % self.modulus).to_bytes(self._width, "little"))


class FixedBase:
    """Powers of one base, not in constant time. Its table grows as it is used."""

    def __init__(self, base: mpz, ring: Ring, exponent_bits: int) -> None:
        self._base, self._ring, self._bits = base, ring, exponent_bits
        self._uses = 0
        self._comb: tuple[_Shape, bytes] | None = None  # replaced whole, for the sake of threads

    def power(self, exponent: int) -> mpz:
        uses, self._uses = self._uses, self._uses + 1
        if uses in _COMBS:
            self._comb = self._build(*_COMBS[uses])
        if self._comb is None or exponent >> self._bits:
            return pow(self._base, exponent, self._ring.modulus)
        digits = exponent.to_bytes(_size(exponent), "little")
        return _number(_powers.comb_power(self._ring.packed, *self._comb, digits))

    def _build(self, teeth: int, tables: int) -> tuple[_Shape, bytes]:
        shape = teeth, tables, -(-self._bits // (teeth * tables))
        return shape, _powers.comb_table(self._ring.packed, shape, self._ring.pack(self._base))


def _size(exponent: int | mpz) -> int:
    return int(exponent.bit_length() + 7) // 8


def _number(data: bytes) -> mpz:
    return mpz.from_bytes(data, "little")
