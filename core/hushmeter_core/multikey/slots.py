"""Many short values under one blind, so that the helper decrypts once for them all.

The blind is uniform mod N, as ever. A slot is 64 bits wider than its value, so that only with a
chance of 2^-64 does it carry or borrow: the helper's slot is the value plus the blind's slot.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, weighted_sum
from hushmeter_core.multikey.protocols import blinded
from hushmeter_core.multikey.tasks import Pack, slots_of
from hushmeter_core.words import SPARE_BITS

GUARD_BITS = 64


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """An encrypted integer from `low` to `high`."""

    ciphertext: Ciphertext
    low: int
    high: int

    @classmethod
    def within(cls, ciphertext: Ciphertext, bound: int) -> "Value":
        return cls(ciphertext, -bound, bound)

    @property
    def key(self) -> PublicKey:
        return self.ciphertext.key

    @property
    def bits(self) -> int:
        """It lies from -2^bits to 2^bits - 1."""
        return max(self.high, -self.low - 1, 1).bit_length()

    @property
    def width(self) -> int:
        """Of its slot. One that is too wide has the whole message, and wraps mod N like it."""
        return min(self.bits + GUARD_BITS, int(self.key.group.n.bit_length()))

    def __add__(self, other: "Value | int") -> "Value":
        if isinstance(other, int):
            return Value(self.ciphertext + other, self.low + other, self.high + other)
        low, high = self.low + other.low, self.high + other.high
        return Value(self.ciphertext + other.ciphertext, low, high)

    def __mul__(self, times: int) -> "Value":
        return Value(self.ciphertext * times, *sorted((self.low * times, self.high * times)))


class BlindedPack:
    """Values under one key. The helper's slots are these plus `blinds`."""

    def __init__(self, values: Sequence[Value]) -> None:
        self.values, self.key = values, values[0].key
        widths = [value.width for value in values]
        shifts = zip(values, accumulate(widths, initial=0), strict=False)
        hidden, blind = blinded(weighted_sum([(x.ciphertext, 1 << at) for x, at in shifts]))
        self.blinds = slots_of(blind, widths)
        self.pack = Pack(hidden, widths, [secrets.randbits(SPARE_BITS) for _ in values])

    def fault(self, check: bytes) -> Ciphertext:
        """An encryption of 0, unless a value was too large for its slot."""
        weights = self.pack.weights
        inputs = weighted_sum(
            [(x.ciphertext, w) for x, w in zip(self.values, weights, strict=True)]
        )
        blinds = sum(blind * w for blind, w in zip(self.blinds, weights, strict=True))
        return self.key.unpack(check) + inputs + blinds


def into_packs(values: Sequence[Value]) -> Iterator[list[int]]:
    """The places of the values that share each pack."""
    by_key = defaultdict[PublicKey, list[int]](list)
    for place, value in enumerate(values):
        by_key[value.key].append(place)
    for key, places in by_key.items():
        some, used = list[int](), 0
        for place in places:
            if some and used + values[place].width >= key.group.n.bit_length():
                yield some
                some, used = [], 0
            some.append(place)
            used += values[place].width
        yield some
