"""Adds OpenDP's discrete Laplace noise to a plan's sums, under the encryption."""

import math
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.sensitivity import Sensitivity
from hushmeter_core import words
from hushmeter_core.errors import RangeError
from hushmeter_core.privacy import MILLIONTHS, noise_bound
from hushmeter_core.runs import Integers
from hushmeter_core.words import Words

# OpenDP's integers have 64 bits and saturate. At this scale that happens once in e^2048 draws.
_LARGEST = 1 << 52
_LARGEST_SHIFT = 900  # so that a scale and its bound are still floats


@dataclass(frozen=True)
class Mechanism:
    """Noise of 2^shift Z + U, with Z from OpenDP and U uniform over 2^shift values around 0.

    The shift is 0 unless the scale is too large for OpenDP. Then U hides the low bits, and a row
    that changes by w moves Z's argument by at most ceil(w / 2^shift), which the map is given.
    """

    measurement: Any
    shift: int
    scale: float

    def draw(self, count: int) -> Words:
        if self.shift:
            return words.from_ints(self.integers(count))
        return words.from_int64(self._steps(count))

    def integers(self, count: int) -> list[int]:
        shift, middle = self.shift, (1 << self.shift) // 2
        return [
            (z << shift) + secrets.randbits(shift) - middle for z in self._steps(count).tolist()
        ]

    def _steps(self, count: int) -> Integers:
        return np.array(self.measurement(np.zeros(count, np.int64)), np.int64)


def calibrate(
    sensitivities: Iterable[Sensitivity], epsilon: int, room: int = words.MAX_BOUND
) -> list[Mechanism | None]:
    """The terms that a household can move share `epsilon` equally. The others need no noise."""
    terms = list(sensitivities)
    share = Fraction(epsilon, MILLIONTHS * max(sum(term.rows > 0 for term in terms), 1))
    return [_mechanism(term, share, room) if term.rows else None for term in terms]


def add_noise(totals: Sequence[Accumulator], mechanisms: Sequence[Mechanism | None]) -> None:
    """To every group, once. A product's `plain` goes inside its ciphertext when it is finished."""
    for total, mechanism in zip(totals, mechanisms, strict=True):
        if mechanism:
            total.plain = words.add(total.plain, mechanism.draw(len(total.plain)))


def _mechanism(term: Sensitivity, epsilon: Fraction, room: int) -> Mechanism:
    import opendp.prelude as dp

    for shift in range(term.width.bit_length() + 1):
        distance = term.rows * -(-term.width >> shift)
        if distance <= _LARGEST * min(epsilon, Fraction(1)) and shift <= _LARGEST_SHIFT:
            break
    else:
        raise _too_large()
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64")
    scale = float(distance / epsilon)
    # OpenDP's map rounds against us, and has the last word.
    measurement: Any = dp.m.make_laplace(*space, scale)
    while Fraction(measurement.map(distance)) > epsilon:
        scale = math.nextafter(scale, math.inf)
        measurement = dp.m.make_laplace(*space, scale)
    mechanism = Mechanism(measurement, shift, math.ldexp(scale, shift))
    if term.bound + noise_bound(mechanism.scale) > room:
        raise _too_large()
    return mechanism


def _too_large() -> RangeError:
    return RangeError(
        f"the noise for this query would leave under {words.SPARE_BITS} spare bits to detect "
        "faults, so nothing was charged: use a larger epsilon, fewer slots or narrower ranges"
    )
