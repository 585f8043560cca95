"""What reading a set of files gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushmeter_core.channels import Channel


@dataclass(frozen=True)
class Column:
    """One meter's readings on one channel: slots ascend, values are scaled and within range."""

    slots: NDArray[np.int64]
    values: NDArray[np.int64]


@dataclass(frozen=True)
class Household:
    """A meter with at least one reading. `columns` is keyed by channel name; none is empty."""

    meter: str
    cohort: str | None
    columns: dict[str, Column]


@dataclass(frozen=True)
class Summary:
    """Each value cell counts as one of: reading, repeated, missing, out of range."""

    rows: int = 0
    readings: int = 0
    rounded: int = 0  # of the readings
    repeated: int = 0
    missing: int = 0
    out_of_range: int = 0
    first_out_of_range: str = ""
    column_notes: tuple[str, ...] = ()

    def notes(self) -> list[str]:
        """A sentence for each thing that was not taken as written."""
        oddities = [
            (self.rounded, "rounded to the channel's decimals"),
            (self.repeated, "repeated and taken once"),
            (self.missing, "missing"),
            (self.out_of_range, f"out of range and left out, first at {self.first_out_of_range}"),
        ]
        return [
            *self.column_notes,
            *(
                f"{count:,} {'value was' if count == 1 else 'values were'} {what}."
                for count, what in oddities
                if count
            ),
        ]


@dataclass(frozen=True)
class Table:
    """Households in order of name, and the channels that the files use, known or new."""

    households: list[Household]
    channels: list[Channel]
    summary: Summary


@dataclass(frozen=True)
class Series:
    """A level for each slot. Slots ascend; values are in units of 10^-decimals and fit an int32."""

    slots: NDArray[np.int64]
    values: NDArray[np.int64]
    decimals: int
    column: str
    notes: tuple[str, ...]
