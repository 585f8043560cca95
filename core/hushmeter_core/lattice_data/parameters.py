"""What the owner declares of a dataset, and the sizes that follow from it. This needs no SEAL."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

from hushmeter_core.errors import DegreeError, InputError, RangeError
from hushmeter_core.lattice.rings import FLOOD_BITS
from hushmeter_core.lattice_data.ring import DatasetRing, smallest_ring

MAX_COUNT = 1 << 40
MAX_BITS = 512
MAX_COLUMNS = 4096
NARROW_BITS = 32
"""A number of up to so many bits is a single digit."""


@dataclass(frozen=True)
class Parameters:
    """Up to `count` rows of numbers with `decimals` places, each under 2^bits in its last place.

    Degree 1 gives means and the scores of a plain model. Degree 2 adds variances, and the scores
    of an encrypted model.
    """

    count: int
    bits: int = 128
    degree: int = 2
    decimals: int = 0
    columns: Sequence[str] = ("value",)

    def __post_init__(self) -> None:
        for name in ("count", "bits", "degree", "decimals"):
            value = getattr(self, name)
            if not isinstance(value, Integral):
                raise InputError(f"`{name}` must be an integer, not a {type(value).__name__}")
            object.__setattr__(self, name, int(value))
        object.__setattr__(self, "columns", _names(self.columns))
        if self.degree not in (1, 2):
            raise DegreeError("`degree` must be 1, for means, or 2, for variances as well")
        if not 1 <= self.count <= MAX_COUNT:
            raise RangeError("`count`, the most rows that there will be, must be from 1 to 2^40")
        if not 1 <= self.bits <= MAX_BITS:
            raise RangeError(f"`bits` must be from 1 to {MAX_BITS}")
        if not 0 <= self.decimals <= self.bits or self.unit > self.largest:
            raise RangeError(
                f"`decimals` must be from 0 to {len(str(self.largest)) - 1}, so that the number 1 "
                f"fits in {self.bits} bits; for more, declare more `bits`"
            )

    @property
    def unit(self) -> int:
        """The integer that stands for 1."""
        return int(10**self.decimals)

    @property
    def largest(self) -> int:
        return (1 << self.bits) - 1

    @property
    def digit_bits(self) -> int:
        return self.bits if self.bits <= NARROW_BITS else 1

    @property
    def digits(self) -> int:
        return self.bits // self.digit_bits

    @property
    def width(self) -> int:
        """The coefficients of a *lane*, which holds a number or a product of two."""
        return 2 * self.digits - 1

    @property
    def lanes(self) -> int:
        """How many numbers a ciphertext holds."""
        return self.ring.slots // self.width

    @property
    def coefficient_bound(self) -> int:
        """Of any result's polynomial, before it is concealed."""
        digit = (1 << self.digit_bits) - 1
        product = self.digits * digit * digit
        statistic = self.count * (product if self.degree == 2 else digit)
        return max(statistic, (len(self.columns) + 1) * product)

    @property
    def carry_bits(self) -> int:
        """The random carries that conceal a polynomial are from -2^this to 2^this."""
        return self.coefficient_bound.bit_length() + FLOOD_BITS

    @property
    def ring(self) -> DatasetRing:
        return self._choice[0]

    @property
    def moduli(self) -> tuple[int, ...]:
        """Their product holds a concealed coefficient, so a true result has 40 bits to spare."""
        ring, how_many = self._choice
        return ring.plain_moduli[:how_many]

    @cached_property
    def _choice(self) -> tuple[DatasetRing, int]:
        concealed = self.coefficient_bound + (3 << self.carry_bits)
        products = 2 * self.count * (len(self.columns) + 1)
        return smallest_ring(self.degree, products, self.digit_bits, 2 * concealed)


def _names(columns: Sequence[str]) -> tuple[str, ...]:
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError("`columns` must be strings, each different")
    if not 1 <= len(names) <= MAX_COLUMNS:
        raise InputError(f"`columns` must have 1 to {MAX_COLUMNS} names")
    return tuple(map(str, names))
