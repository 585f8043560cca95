"""Polynomials, and small vectors and matrices, under encryption.

Lane l of a vector's entry r holds its element l + r, cyclically, and a matrix's entry (r, s) its
element (l + r, l + s). So one sum over people gives a whole vector, and rotations its entries.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import add, mul

import numpy as np
from numpy.polynomial.chebyshev import chebdiv, chebfit

from examples.association.study import REACH, Reals
from hushmeter.ckks import Ciphertext

Vector = Sequence[Ciphertext]
Matrix = Sequence[Vector]


def total(terms: Iterable[Ciphertext]) -> Ciphertext:
    summed: Ciphertext = reduce(add, terms)
    return summed


def dot(left: Iterable[Ciphertext], right: Iterable[Ciphertext]) -> Ciphertext:
    return total(map(mul, left, right))


def turns(first: Ciphertext, count: int, step: int = 1) -> list[Ciphertext]:
    """It and its next rotations. They are rescaled last, which removes their noise."""
    found = [latest := first.rotate(0)]
    for _ in range(count - 1):
        found[-1] = latest.at(latest.level)
        found.append(latest := latest.rotate(step))
    return [*found[:-1], latest.at(latest.level)]


def symmetric(diagonals: Vector) -> Matrix:
    size = len(diagonals)
    above = [turns(diagonal, size - offset) for offset, diagonal in enumerate(diagonals)]
    return [[above[abs(r - s)][min(r, s)] for s in range(size)] for r in range(size)]


def squarings(matrix: Matrix, count: int) -> list[Matrix]:
    """E, E^2, E^4 and so on."""
    powers = [matrix]
    for _ in range(count - 1):
        powers.append(symmetric([dot(powers[-1][0], row) for row in powers[-1]]))
    return powers


def applied(powers: Sequence[Matrix], vector: Vector) -> Vector:
    """(I + E)(I + E^2)... times the vector, for the given powers of E."""
    for matrix in powers:
        vector = [dot(row, vector) + entry for row, entry in zip(matrix, vector, strict=True)]
    return vector


def fitted(function: Callable[[Reals], Reals], degree: int) -> Reals:
    """Chebyshev coefficients in log-odds / REACH, closest where most people are."""
    nodes = np.cos(np.linspace(0, np.pi, 400))
    weights = np.exp(-((REACH * nodes / 2.5) ** 2) / 2) + 0.06
    return np.asarray(chebfit(nodes, function(REACH * nodes), degree, w=weights), np.float64)


def chebyshev(x: Ciphertext, *series: Reals) -> list[Ciphertext]:
    """Each series of degree under 16 at x, in four levels."""
    basis = [x]  # of degree 1, 2, 4 and 8
    for _ in range(3):
        square = basis[-1] * basis[-1]
        basis.append(square + square - 1)

    def value(coefficients: Reals) -> Ciphertext | float:
        significant = np.flatnonzero(np.abs(coefficients) > 1e-10)
        if not (degree := int(significant.max(initial=0))):
            return float(coefficients[0])
        rank = degree.bit_length() - 1
        high, low = chebdiv(coefficients[: degree + 1], np.eye((1 << rank) + 1)[-1])
        return basis[rank] * value(np.asarray(high, float)) + value(np.asarray(low, float))

    return [found for found in map(value, series) if not isinstance(found, float)]
