"""Series: a value for each slot, such as a tariff or temperatures, public or secret."""

import re
from decimal import Decimal
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from hushmeter_core.blocks import KeyId, Name, SeedId
from hushmeter_core.channels import MAX_DECIMALS
from hushmeter_core.deployment import Deployment, MasterPublic
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS
from hushmeter_core.runs import Integers

SERIES_CHANNEL = 0  # of a secret series' labels, whose seeds encrypt nothing else
MAX_SERIES_MAGNITUDE = 10**15
MAX_SECRET_SLOTS = 600_000  # in one addition, which is one request
_WIDEST_BETA = 384  # bytes, for which that many fit

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,62}")
# Built-in tables and columns, and words that DuckDB or sqlglot take as a name only in quotes.
_TAKEN = """readings totals ts cohort meter meters
    all alter analyse analyze and anti any array as asc asof asymmetric at authorization between
    binary both by case cast check collate collation column concurrently constraint create cross
    current_catalog current_date current_time current_timestamp current_user default deferrable
    desc describe distinct do drop else end except false fetch for force foreign freeze from
    full glob grant group having ilike in initially inner insert install intersect into is
    isnull join lambda lateral leading left like limit localtime localtimestamp map natural not
    notnull null offset on only or order outer overlaps partitioned_by pivot pivot_longer
    pivot_wider placing positional primary qualify references regexp returning revoke right
    rlike rollback select semi session_user show similar some summarize symmetric table
    tablesample then to trailing true uncache union unique unpack unpivot using values variadic
    verbose when where window with xor"""


def most_secret_slots(public: MasterPublic) -> int:
    return MAX_SECRET_SLOTS * _WIDEST_BETA // max(public.width, _WIDEST_BETA)


def series_name(text: str) -> str:
    """The name in lower case, if SQL can use it for a table without quotes."""
    if not _NAME.fullmatch(text):
        raise InputError(
            f"{text[:70]!r} cannot name a series: start with a letter, and go on with at most 62 "
            "of a-z, 0-9 and _"
        )
    if text.lower() in _TAKEN.split():
        raise InputError(
            f"{text} means something else in SQL: choose another name, such as {text}_series"
        )
    return text.lower()


class Series(msgspec.Struct, frozen=True):
    """What anyone may know of a series. Its values are in units of 10^-decimals."""

    name: Name
    secret: bool
    decimals: Annotated[int, Meta(ge=0, le=MAX_DECIMALS)]
    # No value lies outside plus or minus this.
    magnitude: Annotated[int, Meta(ge=1, le=MAX_SERIES_MAGNITUDE)]

    def unscaled(self, value: int) -> Decimal:
        return Decimal(f"{value}e-{self.decimals}")

    def describe(self) -> str:
        limit = self.unscaled(self.magnitude).normalize()
        kind = "secret" if self.secret else "public"
        return f"{kind}, with {self.decimals} decimals, within +-{limit:f}"

    def require_same(self, offered: "Series") -> None:
        if offered != self:
            raise InputError(
                f"series {self.name} is for good {self.describe()}, so it cannot become "
                f"{offered.describe()}: add to it as it is, or use another name"
            )


class SeriesContent(msgspec.Struct):
    """`slots` are ascending u32. `values` has an i64 for each, or nothing if they are secret."""

    slots: bytes
    values: bytes

    @classmethod
    def pack(cls, slots: Integers, values: Integers | None = None) -> "SeriesContent":
        packed = b"" if values is None else values.astype("<i8").tobytes()
        return cls(slots.astype("<u4").tobytes(), packed)

    def unpack(self) -> tuple[Integers, Integers]:
        """The slots and the values."""
        if len(self.slots) % 4 or len(self.values) not in (0, 2 * len(self.slots)):
            raise FormatError("a series' values do not match its slots")
        slots = np.frombuffer(self.slots, "<u4").astype(np.int64)
        if np.any(np.diff(slots) <= 0) or np.any(slots >= PAGE_LIMIT * PAGE_SLOTS):
            raise FormatError("a series' slots must ascend, and not pass the last slot")
        return slots, np.frombuffer(self.values, "<i8").astype(np.int64)


def refuse_changes(
    deployment: Deployment,
    series: Series,
    stored: tuple[Integers, Integers],
    offered: tuple[Integers, Integers],
) -> None:
    """Each pair is slots and their values. The message names no value, since it may be secret."""
    shared, old, new = np.intersect1d(stored[0], offered[0], return_indices=True)
    if len(changed := shared[stored[1][old] != offered[1][new]]):
        others = f" and {len(changed) - 1:,} more" if len(changed) > 1 else ""
        raise InputError(
            f"series {series.name} has another value at {deployment.time_of(int(changed[0]))}"
            f"{others}. A series only grows, so nothing was stored: leave those times out, or "
            "use another name"
        )


class SeriesRequest(msgspec.Struct):
    name: Name


class SecretValues(msgspec.Struct):
    """A full ciphertext for each slot of an addition, under a seed made for that addition."""

    seed: SeedId
    sealed: bytes
    a: bytes
    beta: bytes
    key: KeyId | None = None  # if not the first


class SeriesAddition(msgspec.Struct):
    """Stored whole or not at all. Sending it again changes nothing."""

    series: Series
    content: SeriesContent
    secret: SecretValues | None = None


class SeriesReceipt(msgspec.Struct):
    stored: int


class SeriesSummary(msgspec.Struct):
    """`slots` of those from `first` to before `end` have a value."""

    series: Series
    slots: int
    first: int
    end: int
    seeds: list[SeedId]

    @property
    def missing(self) -> int:
        return self.end - self.first - self.slots


class SeriesList(msgspec.Struct):
    entries: list[SeriesSummary]
