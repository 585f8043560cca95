"""What the billing role and the operator say to the cloud about bills, and its answers."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from hushmeter_core.blocks import U16, Name
from hushmeter_core.channels import Channel
from hushmeter_core.multikey.opening import Recipient
from hushmeter_core.names import checked_name
from hushmeter_core.series import Series

BILLED_CHANNEL = 0  # kwh
MIN_PERIOD_DAYS = 7
MAX_PERIOD_DAYS = 371  # 53 weeks
DEFAULT_COVERAGE = 90  # per cent


class Period(msgspec.Struct, frozen=True):
    """The slots from `first` to before `end`, which start on the given days in the zone."""

    name: Name
    first_day: date
    last_day: date
    first: int
    end: int
    closed: bool = False  # on the operator's word, whoever has yet to report
    min_coverage: int = DEFAULT_COVERAGE

    @property
    def slots(self) -> int:
        return self.end - self.first

    @property
    def days(self) -> int:
        return (self.last_day - self.first_day).days + 1


class DefinePeriod(msgspec.Struct, tag=True):
    name: Name
    first_day: date
    last_day: date


class ClosePeriod(msgspec.Struct, tag=True):
    name: Name
    min_coverage: Annotated[int, Meta(ge=1, le=100)] | None = None


class RemovePeriod(msgspec.Struct, tag=True):
    name: Name


class PeriodChange(msgspec.Struct):
    change: DefinePeriod | ClosePeriod | RemovePeriod


class PeriodList(msgspec.Struct):
    """Each stored period, with the number of bills issued for it."""

    entries: list[tuple[Period, int]]


class Customers(msgspec.Struct, frozen=True):
    """These meters and those of these cohorts; or every meter, if both are empty."""

    meters: list[Name] = []
    cohorts: list[Name] = []

    @classmethod
    def named(cls, meters: Iterable[str], cohorts: Iterable[str]) -> "Customers":
        return cls(
            [checked_name("meter", name) for name in meters],
            [checked_name("cohort", name) for name in cohorts],
        )


class Assignment(msgspec.Struct):
    tariff: Name
    customers: Customers


class AssignmentReceipt(msgspec.Struct):
    meters: int
    moved: int  # of them, from another tariff


class BillRequest(msgspec.Struct, frozen=True):
    """Names a period and a tariff. It cannot name slots or weights: the cloud derives those."""

    period: Name
    tariff: Name | None = None
    customers: Customers = Customers()
    dry_run: bool = False
    after: str = ""  # the previous page's `next`
    recipient: Recipient | None = None  # to whose key multi-key bills are delivered


class Obstacle(StrEnum):
    """Why a meter has no bill."""

    NO_TARIFF = "no tariff"
    NO_READINGS = "no readings"
    TOTALS_ONLY = "totals only"
    LEAN = "lean"
    UNFINISHED = "unfinished"
    TOO_FEW = "too few readings"
    UNPRICED = "unpriced"
    SPIKED = "spiked tariff"
    REVEALING = "revealing"
    INCONSISTENT = "inconsistent"  # found by the analyst


class BillSums(msgspec.Struct, frozen=True):
    """`energy` is 16 bytes of a. So is `cost` on a public tariff.

    On a secret one `cost` is an Enc under each of the master `keys`, whose messages add up to it.
    `runs` has the labels: the meter's, and on a secret tariff the supplier's beside them.

    A multi-key bill has only the meter's `runs`, and both sums in its `pack`. That is stored as
    ciphertexts under any keys, which add up to it, and leaves as one under the recipient's.
    """

    runs: bytes
    energy: bytes
    cost: bytes
    keys: tuple[U16, ...] = ()
    pack: tuple[bytes, ...] = ()

    def shares(self) -> list[tuple[int, bytes]]:
        width = len(self.cost) // max(len(self.keys), 1)
        return [(key, self.cost[n * width : (n + 1) * width]) for n, key in enumerate(self.keys)]


def bill_bounds(readings: int, channel: Channel, tariff: Series) -> tuple[int, int]:
    """On the magnitudes of the energy and of the cost."""
    return readings * channel.magnitude, readings * channel.magnitude * tariff.magnitude


class Bill(msgspec.Struct, frozen=True):
    """It has `sums` or an `obstacle`, or on a dry run perhaps neither."""

    meter: str
    cohort: str
    tariff: str | None
    readings: int
    sums: BillSums | None = None
    obstacle: Obstacle | None = None
    slot: int | None = None  # the first at which the obstacle shows


class BillPage(msgspec.Struct):
    """Bills in the order of their meters' names. A `frozen` one was stored before it left."""

    period: Period
    min_readings: int
    frozen: bool
    channel: Channel
    tariffs: list[Series]
    bills: list[Bill]
    next: str | None
