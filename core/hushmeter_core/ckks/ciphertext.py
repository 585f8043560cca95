"""An encrypted vector and its arithmetic.

A product stays *raw* for as long as it is only added or rotated: it keeps the prime above its
level and the square of that prime's scale, and perhaps a third part. So a sum of products costs
one relinearisation and one rescaling, and the rescaling divides the rotations' noise away.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from hushmeter_core.ckks import messages
from hushmeter_core.ckks.context import Native
from hushmeter_core.ckks.keyring import Keyring, check_level, whole
from hushmeter_core.errors import DegreeError, InputError


class Ciphertext:
    """Takes `+`, `-` and `*`, slot by slot, with another, a number or a vector."""

    __array_ufunc__ = None  # so that NumPy leaves `vector * ciphertext` to this class

    def __init__(self, keys: Keyring, native: Native, level: int, *, raw: bool = False) -> None:
        self._keys, self._native, self._level, self._raw = keys, native, level, raw
        self._context = keys.context
        self._latest: Ciphertext | None = None  # of `at`, since a factor is often used again

    @property
    def level(self) -> int:
        """How many more products in a row it has room for."""
        return self._level

    def at(self, level: int) -> "Ciphertext":
        """The same values at this level or a lower one, relinearised and rescaled."""
        check_level(level, self._level)
        if level == self._level and not self._raw:
            return self
        if level < self._level and self._raw:
            return self.at(self._level).at(level)
        if self._latest is None or self._latest._level != level:
            native = self._context.evaluator.rescale_to_next(
                self._keys.relinearised(self._raw_at(level))
            )
            native.scale(1.0)
            self._latest = Ciphertext(self._keys, native, level)
        return self._latest

    def __add__(self, other: "Ciphertext | ArrayLike") -> "Ciphertext":
        context = self._context
        if not isinstance(other, Ciphertext):
            values, held = context.reals(other, self._level), self._level + self._raw
            plain = context.encode(values, held, context.parameters.scale(held) ** (1 + self._raw))
            return self._like(context.evaluator.add_plain(self._native, plain))
        level = self._shared_level(other)
        raw = all(term._raw or term._level > level for term in (self, other))
        left, right = (t._raw_at(level) if raw else t.at(level)._native for t in (self, other))
        add = context.evaluator.add
        total = _unless_keyless(add, left, right)
        if total is None:
            total = add(add(left, self._keys.zero(level + raw)), right)
        return Ciphertext(self._keys, total, level, raw=raw)

    def __mul__(self, other: "Ciphertext | ArrayLike") -> "Ciphertext":
        context = self._context
        level = self._shared_level(other) if isinstance(other, Ciphertext) else self._level
        if not level:
            raise DegreeError(
                "the depth has run out: a product needs both factors at level 1 or above. Raise "
                "Parameters.depth, or encrypt at a higher level"
            )
        left = self.at(level)._native
        if isinstance(other, Ciphertext):
            multiply, right = context.evaluator.multiply, other.at(level)._native
        else:
            values, multiply = context.reals(other, level - 1), context.evaluator.multiply_plain
            right = context.encode(values, level, context.parameters.scale(level))
        product = _unless_keyless(multiply, left, right) or self._keys.zero(level)
        return Ciphertext(self._keys, product, level - 1, raw=True)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Ciphertext":
        return self._like(self._context.evaluator.negate(self._native))

    def __sub__(self, other: "Ciphertext | ArrayLike") -> "Ciphertext":
        if isinstance(other, Ciphertext):
            return self + -other
        return self + -self._context.reals(other, self._level)

    def __rsub__(self, other: ArrayLike) -> "Ciphertext":
        return -self + other

    def rotate(self, step: int) -> "Ciphertext":
        """Slot i gets what slot i + step held, cyclically."""
        step = whole(step, "a step")
        return self._like(self._keys.rotated(self._keys.relinearised(self._native), step))

    def sum(self, count: int | None = None, stride: int = 1) -> "Ciphertext":
        """Slot i gets the sum of `count` slots, `stride` apart, from i on; by default all round."""
        slots, stride = self._context.parameters.slots, whole(stride, "a stride")
        count = slots // max(stride, 1) if count is None else whole(count, "a count")
        if not 0 < stride <= count * stride <= slots or count & (count - 1):
            raise InputError(f"count must be a power of two, and count * stride 1 to {slots}")
        total = self.rotate(0)
        for doubling in range(count.bit_length() - 1):
            total += total.rotate(stride << doubling)
        return total

    def to_bytes(self) -> bytes:
        saved = self.at(self._level)._native.to_string()
        return messages.pack(self._keys.id, messages.Encrypted(saved, self._level))

    def _raw_at(self, level: int) -> Native:
        """From a higher level, a product with 1 makes up the exact difference in scale."""
        if self._raw and level == self._level:
            return self._native
        context, scale = self._context, self._context.parameters.scale
        settled = self.at(self._level)._native
        lowered = context.evaluator.mod_switch_to(settled, context.levels[level + 1])
        one = context.encode(np.array(1.0), level + 1, scale(level + 1) ** 2 / scale(self._level))
        return context.evaluator.multiply_plain(lowered, one)

    def _shared_level(self, other: "Ciphertext") -> int:
        if other._keys.id != self._keys.id:
            raise messages.other_key("other ciphertext", other._keys.id, self._keys.id)
        return min(self._level, other._level)

    def _like(self, native: Native) -> "Ciphertext":
        return Ciphertext(self._keys, native, self._level, raw=self._raw)


def _unless_keyless(operation: Callable[..., Native], *operands: Native) -> Native | None:
    """SEAL refuses a result that anyone could read, such as (x + 1) - x or 0 * x."""
    try:
        return operation(*operands)
    except RuntimeError as error:
        if "transparent" not in str(error):
            raise
        return None
