"""Integers as polynomials whose value at 2 they are (section 4.1), side by side in lanes."""

import secrets
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hushmeter_core.lattice_data.parameters import Parameters

Polynomial = NDArray[np.int64]


def side_by_side(parameters: Parameters, numbers: Sequence[int]) -> Polynomial:
    """Number i is in lane i."""
    found = np.zeros(parameters.ring.slots, np.int64)
    found[: len(numbers) * parameters.width] = _digits(parameters, numbers).ravel()
    return found


def mirrored(parameters: Parameters, numbers: Sequence[int]) -> Polynomial:
    """Number i is in lane -i, so a product with `side_by_side` has the dot product in lane 0."""
    digits = _digits(parameters, numbers)
    found = np.zeros(parameters.ring.slots, np.int64)
    found[: parameters.width] = digits[0]
    below = -digits[:0:-1].ravel()  # x^n = -1
    found[len(found) - len(below) :] = below
    return found


def value_of(coefficients: Sequence[int]) -> int:
    return sum(coefficient << place for place, coefficient in enumerate(coefficients))


def random_zero(parameters: Parameters) -> list[int]:
    """(x - 2) times random carries. Two polynomials of one value differ only by small carries."""
    bits = parameters.carry_bits
    carries = [secrets.randbits(bits + 1) - (1 << bits) for _ in range(parameters.width - 1)]
    return [below - 2 * own for below, own in zip([0, *carries], [*carries, 0], strict=True)]


def _digits(parameters: Parameters, numbers: Sequence[int]) -> NDArray[np.int64]:
    """A lane for each number: the digits of its magnitude, with its sign."""
    if parameters.width == 1:
        return np.array(numbers, np.int64)[:, None]
    size = parameters.width // 8 + 1
    data = b"".join(abs(number).to_bytes(size, "little") for number in numbers)
    rows = np.frombuffer(data, np.uint8).reshape(len(numbers), size)
    bits = np.unpackbits(rows, axis=1, count=parameters.width, bitorder="little")
    signs = np.array([-1 if number < 0 else 1 for number in numbers], np.int64)
    return np.asarray(bits * signs[:, None], np.int64)
