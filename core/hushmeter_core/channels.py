"""Channels: what is measured, at which scale and within which range."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import msgspec

from hushmeter_core.errors import InputError

MEASURED_CHANNELS = 128
PRODUCT_BASE = 0x8000
PUBLIC_COLUMNS = ("meter", "cohort", "ts", "meters")
MAX_DECIMALS = 9
MAX_MAGNITUDE = 2**31 - 1  # firmware holds a value in an int32

_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")
_RESERVED_IDS = {"kwh": 0, "kwh_export": 1}


class Channel(msgspec.Struct, frozen=True):
    """A measured channel. `minimum` and `maximum` are in units of 10^-decimals, like its values."""

    id: int
    name: str
    decimals: int
    minimum: int
    maximum: int

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name) or self.name in PUBLIC_COLUMNS:
            raise InputError(
                f"{self.name[:70]!r} cannot name a channel: start with a letter, go on with "
                f"a-z, 0-9 or _, and avoid {', '.join(PUBLIC_COLUMNS)}"
            )
        if not 0 <= self.id < MEASURED_CHANNELS:
            raise InputError(
                f"no room for channel {self.name}: a deployment has at most {MEASURED_CHANNELS}"
            )
        if not 0 <= self.decimals <= MAX_DECIMALS:
            raise InputError(f"channel {self.name}: choose 0 to {MAX_DECIMALS} decimals")
        if not -MAX_MAGNITUDE <= self.minimum < self.maximum <= MAX_MAGNITUDE:
            raise InputError(
                f"channel {self.name}: the minimum must be below the maximum, and both within "
                f"+-{self.unscaled(MAX_MAGNITUDE)}; use fewer decimals for a wider range"
            )

    @property
    def magnitude(self) -> int:
        return max(-self.minimum, self.maximum)

    def unscaled(self, value: int) -> Decimal:
        return Decimal(f"{value}e-{self.decimals}")


def next_id(name: str, declared: Iterable[Channel]) -> int:
    if name in _RESERVED_IDS:
        return _RESERVED_IDS[name]
    return max([*_RESERVED_IDS.values(), *(channel.id for channel in declared)]) + 1


def default_channel(name: str, declared: Sequence[Channel]) -> Channel:
    """Declare a new channel with 3 decimals: +-1000 for energy, +-1,000,000 for anything else."""
    limit = 10**6 if name in _RESERVED_IDS else 10**9
    return Channel(next_id(name, declared), name, 3, -limit, limit)


def undeclared(declared: Sequence[Channel], offered: Iterable[Channel]) -> list[Channel]:
    """The offered channels that are new. A declaration holds for good, so a clash is refused."""
    known = list(declared)
    for channel in offered:
        if channel in known:
            continue
        for other in known:
            if other.id == channel.id or other.name == channel.name:
                raise InputError(
                    f"channel {other.id} is declared for good as {other.name}, with "
                    f"{other.decimals} decimals, from {other.unscaled(other.minimum)} to "
                    f"{other.unscaled(other.maximum)}: declare {channel.name} under another name"
                )
        known.append(channel)
    return known[len(declared) :]


def product_channel(first: int, second: int) -> int:
    """The channel on which a lean sender reports the product of two measured channels."""
    return PRODUCT_BASE + MEASURED_CHANNELS * min(first, second) + max(first, second)


def factors(channel: int) -> tuple[int, ...]:
    """The measured channels whose product a channel carries: itself, unless it is a product."""
    return (
        (channel,) if channel < PRODUCT_BASE else divmod(channel - PRODUCT_BASE, MEASURED_CHANNELS)
    )


def is_declared(channel: int, declared: Iterable[Channel]) -> bool:
    parts = factors(channel)
    return list(parts) == sorted(parts) and set(parts) <= {known.id for known in declared}


def channel_name(channel: int, declared: Iterable[Channel]) -> str:
    names = {known.id: known.name for known in declared}
    return "*".join(names.get(part, str(part)) for part in factors(channel))


def smallest_cohort(min_cohort: int, degree: int) -> int:
    """How many meters a sum of this degree must cover: 1, 3, 6, 10... times `min_cohort`.

    A sum of k-th powers has the digits of k readings, and the lower powers can be asked for too.
    So this keeps `min_cohort` unknown readings for each reading's worth that the sums give away.
    """
    return min_cohort * max(1, degree * (degree + 1) // 2)
