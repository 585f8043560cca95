"""Series: a value for each slot, such as a tariff or temperatures, public or secret."""

import msgspec

from hushmeter_core.blocks import Name

SERIES_CHANNEL = 0  # of a secret series' labels, whose seeds encrypt nothing else


class Series(msgspec.Struct, frozen=True):
    """What anyone may know of a series. Its values are in units of 10^-decimals."""

    name: Name
    secret: bool
    decimals: int
    magnitude: int  # no value lies outside plus or minus this


class SeriesContent(msgspec.Struct):
    """`slots` are ascending u32. `values` has an i64 for each, or nothing if they are secret."""

    slots: bytes
    values: bytes
