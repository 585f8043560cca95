"""The operators that ciphertexts and programs share, and the rule that keeps the two in step.

A ciphertext of the polynomial f hides f(m) behind F(b, u), where b are the inputs' masks and F is f
made homogeneous: a term of lower degree is multiplied by the constant 1, whose mask is the public
number u. The paper's rule is u = 1. Under it, a program with a wrong constant decrypts to a
plausible wrong number; with a random-looking u, it lands outside the result's bound. Under both,
the mask depends on the polynomial and its degree, not on how the formula is arranged.
"""

import hashlib
import operator
from abc import ABC, abstractmethod
from typing import Self, SupportsIndex

from hushmeter_core import words
from hushmeter_core.errors import DegreeError

UNIT_MASK = (
    int.from_bytes(hashlib.shake_128(b"hushmeter/unit-mask/v1").digest(words.BYTES), "little") | 1
)  # odd, so that multiplying by it loses no bits of a mask


class Polynomial(ABC):
    """Has +, -, * and ** with its own kind and with integers, up to degree 2."""

    __slots__ = ()
    # Makes NumPy hand `np.int64(3) * self` over to __rmul__.
    __array_ufunc__ = None

    degree: int

    @abstractmethod
    def _add(self, other: Self) -> Self: ...

    @abstractmethod
    def _multiply(self, other: Self) -> Self: ...

    @abstractmethod
    def _shift(self, constant: int) -> Self: ...

    @abstractmethod
    def _scale(self, factor: int) -> Self: ...

    def __add__(self, other: Self | SupportsIndex) -> Self:
        if isinstance(other, type(self)):
            return self._add(other)
        constant = _constant(other)
        if constant is None:
            return NotImplemented
        return self._shift(constant) if constant else self

    def __radd__(self, other: SupportsIndex) -> Self:
        return self.__add__(other)

    def __neg__(self) -> Self:
        return self._scale(-1)

    def __sub__(self, other: Self | SupportsIndex) -> Self:
        if isinstance(other, type(self)):
            return self._add(other._scale(-1))
        constant = _constant(other)
        return NotImplemented if constant is None else self + -constant

    def __rsub__(self, other: SupportsIndex) -> Self:
        return (-self).__add__(other)

    def __mul__(self, other: Self | SupportsIndex) -> Self:
        if isinstance(other, type(self)):
            _require_degree(self.degree + other.degree)
            return self._multiply(other)
        factor = _constant(other)
        return NotImplemented if factor is None else self._scale(factor)

    def __rmul__(self, other: SupportsIndex) -> Self:
        return self.__mul__(other)

    def __pow__(self, exponent: SupportsIndex) -> Self:
        power = operator.index(exponent)
        if power < 1:
            raise DegreeError(f"the power {power} cannot be computed; use 1 or 2")
        _require_degree(self.degree * power)
        return self._multiply(self) if power == 2 else self

    def __bool__(self) -> bool:
        raise TypeError("an encrypted value is neither true nor false; decrypt it first")


def _constant(value: object) -> int | None:
    if not isinstance(value, SupportsIndex):
        return None
    constant = operator.index(value)
    words.require_spare_bits(constant)
    return constant


def _require_degree(degree: int) -> None:
    if degree > 2:
        raise DegreeError(
            f"this product has degree {degree}, and the most is 2; "
            "have the sender encrypt a product as a value of its own"
        )
