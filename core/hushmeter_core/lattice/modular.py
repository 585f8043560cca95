"""Arrays of numbers mod a prime below 2^61."""

import os
from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

Residues = NDArray[np.uint64]

_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)


def times(values: Residues, factor: int, modulus: int) -> Residues:
    return _reduced(_roughly_times(values, factor, modulus), modulus)


def of_limbs(limbs: NDArray[np.uint64], modulus: int, plus: int = 0) -> Residues:
    """A row holds an unsigned number, lowest limb first."""
    lowest, *others = limbs.T
    found = _reduced(lowest, modulus) + np.uint64(plus % modulus)
    for at, limb in enumerate(others, 1):
        found = _reduced(found + _roughly_times(limb, 1 << 64 * at, modulus), modulus)
    return found if others else _reduced(found, modulus)


def random_limbs(rows: int, bits: int) -> NDArray[np.uint64]:
    """Uniform numbers below 2^bits."""
    width = bits // 64 + 1
    limbs = np.frombuffer(os.urandom(8 * rows * width), np.uint64).reshape(rows, width).copy()
    limbs[:, -1] &= np.uint64((1 << bits % 64) - 1)
    return limbs


def uniform(size: int, modulus: int) -> Residues:
    """From 191 random bits each, so within 2^-130 of uniform."""
    return of_limbs(random_limbs(size, 191), modulus)


def group_sums(values: Residues, groups: NDArray[np.int64], modulus: int) -> dict[int, int]:
    """For each group that occurs. Halves add exactly, up to 2^32 values."""
    names, ranks = np.unique(groups, return_inverse=True)
    high, low = np.zeros((2, len(names)), np.uint64)
    np.add.at(high, ranks, values >> _HALF)
    np.add.at(low, ranks, values & _LOW)
    return {
        name: ((upper << 32) + lower) % modulus
        for name, upper, lower in zip(names.tolist(), high.tolist(), low.tolist(), strict=True)
    }


def signed_from(residues: Sequence[int], moduli: Sequence[int]) -> int:
    """The number of least magnitude that has these residues."""
    whole = prod(moduli)
    found = sum(
        residue * (whole // modulus) * pow(whole // modulus, -1, modulus)
        for residue, modulus in zip(residues, moduli, strict=True)
    )
    return (found + whole // 2) % whole - whole // 2


def _roughly_times(values: Residues, factor: int, modulus: int) -> Residues:
    """Shoup's product, below 4 * modulus: its quotient leaves out the lowest partial product."""
    factor %= modulus
    high, low = map(np.uint64, divmod((factor << 64) // modulus, 1 << 32))
    upper, lower = values >> _HALF, values & _LOW
    quotient = upper * high + (upper * low >> _HALF) + (lower * high >> _HALF)
    product: Residues = values * np.uint64(factor) - quotient * np.uint64(modulus)
    return product


def _reduced(values: Residues, modulus: int) -> Residues:
    """NumPy vectorises a division by a constant, but not a remainder."""
    return values - values // np.uint64(modulus) * np.uint64(modulus)
