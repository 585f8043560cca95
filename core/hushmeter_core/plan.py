"""A plan: the sums that an analyst asks of the cloud, over which rows and in which groups."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from hushmeter_core.blocks import KeyId, Name
from hushmeter_core.channels import MEASURED_CHANNELS
from hushmeter_core.lattice.wire import Lattice
from hushmeter_core.multikey.opening import Opening
from hushmeter_core.pages import SLOT_LIMIT
from hushmeter_core.privacy import Spending
from hushmeter_core.words import BITS

MAX_TERMS = 256
MAX_SUMS = 2**23  # groups times terms
MAX_SERIES = 32
MAX_DERIVED = 32
MAX_WEIGHTS = 16  # in a derived variable
MAX_WEIGHT = 2**62 - 1
MAX_DEGREE = 128  # far beyond what any modulus has room for
FREE_DEGREE = 4  # beyond it, the largest readings all but decide a sum of powers

# A variable is a channel's id, PARTNER plus one, SERIES plus an index into `Plan.series`, or
# DERIVED plus one into `Plan.derived`.
PARTNER = MEASURED_CHANNELS
SERIES = 2 * MEASURED_CHANNELS
DERIVED = SERIES + MAX_SERIES

Source = Literal["readings", "totals", "series"]
Variable = Annotated[int, Meta(ge=0, lt=DERIVED + MAX_DERIVED)]
Weight = Annotated[int, Meta(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]
Reduction = Literal["sum", "max", "min", "arg_max", "arg_min"]

NO_PAIRS = (
    "refused by the standard policy: a product pairs readings of the same meter and slot, since "
    "lagged products give back load curves. Join totals with itself instead; for data of your "
    "own, make a deployment with `hushmeter init --policy open`"
)


def is_series(variable: int) -> bool:
    return SERIES <= variable < DERIVED


class Derived(msgspec.Struct, frozen=True):
    """A weighted sum of a row's channels and secret series, plus `offset`.

    With `at_least` it is 1 where the sum reaches that, and else 0.
    """

    weights: Annotated[
        tuple[tuple[Annotated[int, Meta(ge=0, lt=DERIVED)], Weight], ...],
        Meta(min_length=1, max_length=MAX_WEIGHTS),
    ]
    at_least: Weight | None = None
    offset: Weight = 0


class Term(msgspec.Struct, frozen=True, order=True, omit_defaults=True):
    """The product of `factors`, summed over the rows that have a value in every channel of `over`.

    With no factor only the rows' labels are returned. An empty `over` means every row.
    An engine that compares can `reduce` the products otherwise, if all factors but one are tests.
    `arg_max` and `arg_min` give the extreme times 2^64, plus its slot times 2^32, plus under the
    open policy its meter's place in the answer.
    """

    factors: Annotated[tuple[Variable, ...], Meta(max_length=MAX_DEGREE)] = ()
    over: Annotated[tuple[Annotated[int, Meta(ge=0, lt=SERIES)], ...], Meta(max_length=SERIES)] = ()
    reduce: Reduction = "sum"

    @property
    def sums_readings(self) -> bool:
        return self.degree > 0

    @property
    def degree(self) -> int:
        """In readings, for the policy. A test counts as a reading, and an extreme as a square.

        A series is the same for every meter, so it tells none from another.
        """
        readings = sum(not is_series(factor) for factor in self.factors)
        return readings + (readings > 0 and self.reduce != "sum")


class Partner(msgspec.Struct):
    """Pairs each reading with that of another meter, or of its own, `lag` slots later."""

    cohort: Name
    lag: Annotated[int, Meta(gt=-SLOT_LIMIT, lt=SLOT_LIMIT)]
    meters: dict[Name, Name]


class Selection(msgspec.Struct):
    """Which of a cohort's slots go into which group: segments for all its meters, or for each."""

    cohort: Name
    segments: bytes = b""
    by_meter: dict[Name, bytes] | None = None
    partner: Partner | None = None


class Weighting(msgspec.Struct):
    """Adds the groups' sums into outputs. Per group: its output as a u32, and Enc(its weight)."""

    outputs: Annotated[int, Meta(ge=1, le=MAX_SUMS)]
    into: bytes
    weights: bytes
    key: KeyId | None = None  # of the weights, if not the first
    proof: bytes = b""  # on the multi-key engine, that the sender encrypted them


class Plan(msgspec.Struct):
    """A `dry` plan is answered with its labels and what is withheld, and no sums.

    Sums of products are right in their low `bits` only. Fewer bits mean shorter powers.
    Under differential privacy a plan that sums readings needs `spending`.
    """

    source: Source
    groups: Annotated[int, Meta(ge=0, le=MAX_SUMS)]
    terms: Annotated[list[Term], Meta(min_length=1, max_length=MAX_TERMS)]
    selections: list[Selection]
    series: Annotated[list[Name], Meta(max_length=MAX_SERIES)] = []
    weighting: Weighting | None = None
    dry: bool = False
    bits: Annotated[int, Meta(ge=1, le=BITS)] = BITS
    spending: Spending | None = None
    derived: Annotated[list[Derived], Meta(max_length=MAX_DERIVED)] = []
    opening: Opening | None = None  # which the multi-key engine needs
    lattice: Lattice | None = None

    @property
    def compares(self) -> bool:
        """Whether it has anything but sums of products of stored values."""
        return bool(self.derived) or any(term.reduce != "sum" for term in self.terms)

    @property
    def may_need_permits(self) -> bool:
        return self.compares or self.degree > FREE_DEGREE

    @property
    def discloses_readings(self) -> bool:
        return not self.dry and self.degree > 0

    @property
    def degree(self) -> int:
        return max(term.degree for term in self.terms)
