"""What the user says about a file, where its own words and contents are not enough."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

DateOrder = Literal["day-first", "month-first", "year-first"]
RepeatedHour = Literal["earlier", "later", "drop"]


@dataclass(frozen=True)
class Hints:
    """Each field is the flag of that name. The defaults leave the matter to the file."""

    tz: ZoneInfo | None = None
    meter: str | None = None
    meter_column: str | None = None
    cohort_column: str | None = None
    time_column: tuple[str, ...] = ()
    value_column: tuple[str, ...] = ()
    column_per_meter: bool = False
    unit: str | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    dates: DateOrder | None = None
    stamps: Literal["start", "end"] | None = None
    step: int | None = None
    hold_until: datetime | None = None
    clock_change: RepeatedHour | None = None
    duplicates: Literal["first", "last", "sum"] | None = None
    keep_partial: bool = False
    sum: tuple[str, ...] = ()
    mean: tuple[str, ...] = ()
    sheet: tuple[str, ...] = ()
    encoding: str | None = None
