"""Many short integers in few ciphertexts, and linear maps of them with plain weights.

A ciphertext holds s values as the digits of a number. Times the number whose digits are their
weights, reversed, its digit s - 1 is their inner product (Kronecker's substitution).
"""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import SupportsIndex

from hushmeter_core.errors import InputError, RangeError
from hushmeter_core.multikey.bcp import Ciphertext, Group, PublicKey, weighted_sum
from hushmeter_core.multikey.circuit import Setting, Wire, wire
from hushmeter_core.multikey.protocols import Exchange
from hushmeter_core.multikey.slot_protocols import HEADROOM_BITS, cut
from hushmeter_core.multikey.slots import GUARD_BITS

DEFAULT_MAX_WEIGHT = (1 << 15) - 1


@dataclass(frozen=True)
class Layout:
    """`length` integers from `low` to `high`, with room for weights of up to `max_weight`."""

    length: int
    low: int
    high: int
    max_weight: int

    def __post_init__(self) -> None:
        if self.length < 1 or self.low > self.high or self.max_weight < 1:
            raise InputError(
                "a vector needs at least one value, its range's lower end first, and a "
                "max_weight of at least 1"
            )

    @property
    def bits(self) -> int:
        """Of any digit of a product, which has each weight once at most."""
        return (self.length * max(self.high, -self.low, 1) * self.max_weight).bit_length()

    @property
    def width(self) -> int:
        return self.bits + GUARD_BITS

    def starts(self, group: Group) -> range:
        """Where each ciphertext's values start. A product has 2 s - 1 digits."""
        room = group.n.bit_length() - HEADROOM_BITS - self.bits
        if room < 0:
            raise RangeError(
                f"a weighted sum could need {self.bits} bits, which leaves no spare bits to detect "
                "faults: use a narrower range or a lower max_weight"
            )
        return range(0, self.length, min(room // (2 * self.width) + 1, self.length))


@dataclass(frozen=True)
class Vector:
    """What `encrypt_vector` makes, and `linear_map` takes."""

    layout: Layout
    ciphertexts: Sequence[Ciphertext] = field(repr=False)

    @property
    def key(self) -> PublicKey:
        return self.ciphertexts[0].key

    def __len__(self) -> int:
        return self.layout.length


def encrypt_vector(
    key: PublicKey,
    values: Iterable[SupportsIndex],
    low: int,
    high: int,
    *,
    max_weight: int = DEFAULT_MAX_WEIGHT,
) -> Vector:
    """Its length, its range and the largest weight that it has room for are not secret."""
    plain = list(map(operator.index, values))
    layout = Layout(len(plain), *map(operator.index, (low, high, max_weight)))
    if not all(low <= value <= high for value in plain):
        raise RangeError(f"a value lies outside {low} to {high}: give a range that holds them all")
    starts = layout.starts(key.group)
    numbers = (_number(plain[at : at + starts.step], layout.width) for at in starts)
    return Vector(layout, tuple(map(key.encrypt, numbers)))


def linear_map(vector: Vector, rows: Iterable[Iterable[SupportsIndex]]) -> list[Wire]:
    """For each row of weights, their inner product with the vector. The helper sees no weight."""
    inputs = [wire(each, 0, 0) for each in vector.ciphertexts]  # `Layout` has checked their room
    return [_row(vector, inputs, list(map(operator.index, row))) for row in rows]


def _row(vector: Vector, inputs: Sequence[Wire], weights: Sequence[int]) -> Wire:
    layout, starts = vector.layout, vector.layout.starts(vector.key.group)
    if len(weights) != layout.length:
        raise InputError(
            f"a row has {len(weights):,} weights, and the vector {layout.length:,} values: give "
            "one weight for each"
        )
    if max(map(abs, weights)) > layout.max_weight:
        raise RangeError(
            f"the vector has room for weights of up to {layout.max_weight:,}: scale them down, or "
            "encrypt it with a higher max_weight"
        )
    # Apart, their exponents are mostly zeros. Together, each borrow would be a run of ones.
    above, below = ([max(sign * each, 0) for each in weights] for sign in (1, -1))

    def product(values: list[Ciphertext], part: list[int]) -> Ciphertext:
        padded = part + [0] * starts.step
        numbers = (_number(padded[at : at + starts.step][::-1], layout.width) for at in starts)
        return weighted_sum(list(zip(values, numbers, strict=True)))

    def weigh(values: list[Ciphertext], _: Setting) -> Exchange[Ciphertext]:
        digits = product(values, above) + -product(values, below)
        return cut(digits, (starts.step - 1) * layout.width, layout.bits)

    low = sum(above) * layout.low - sum(below) * layout.high
    high = sum(above) * layout.high - sum(below) * layout.low
    return Wire(weigh, inputs, vector.key, low, high)


def _number(digits: Sequence[int], width: int) -> int:
    return sum(digit << place * width for place, digit in enumerate(digits))
