"""Places written times on the slot grid, through the zone and its clock changes."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from hushmeter.tables.dates import WRITE_ISO, parse_times
from hushmeter.tables.headers import says_utc
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import TextColumn

LAST_SLOT = 2**32 - 2

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_DAY = 86_400


def find_slots(
    column: TextColumn,
    meters: NDArray[np.uint32],
    has_value: NDArray[np.bool_],
    *,
    interval: int,
    zone: ZoneInfo,
) -> NDArray[np.uint32]:
    """Each row's slot. A row without a value needs none, so it may lie off the grid."""
    if says_utc(column.header):
        zone = ZoneInfo("UTC")
    needed = np.zeros(len(column.texts), np.bool_)
    needed[column.codes[has_value]] = True
    # The UTC seconds that each text can mean. They differ only where the clocks go back.
    earlier = np.zeros(len(column.texts), np.int64)
    later = np.zeros(len(column.texts), np.int64)
    for code, written in enumerate(parse_times(column)):
        if written is None:
            if needed[code]:
                row = int(np.argmax(has_value & (column.codes == code)))
                raise column.row_problem(row, "the row has no time. Fill it in or remove the row.")
            continue
        first, second = _instants(written, zone)
        if needed[code] and (fault := _fault(first, second, interval, zone)):
            row = int(np.argmax(has_value & (column.codes == code)))
            raise column.row_problem(row, f"{quoted(column.texts[code])} {fault}")
        if first <= second:
            earlier[code], later[code] = first // _SECOND, second // _SECOND

    seconds = earlier[column.codes]
    if (earlier != later).any():
        _resolve_repeated_hours(column, seconds, later[column.codes], meters, has_value, zone)
    return (seconds // interval).astype(np.uint32)


def _instants(written: datetime, zone: ZoneInfo) -> tuple[timedelta, timedelta]:
    if written.tzinfo is not None:
        return written - _EPOCH, written - _EPOCH
    return written.replace(tzinfo=zone) - _EPOCH, written.replace(tzinfo=zone, fold=1) - _EPOCH


def _fault(first: timedelta, second: timedelta, interval: int, zone: ZoneInfo) -> str | None:
    if first > second:
        return (
            f"does not exist in {zone}: the clocks went forward. "
            "If the file's clock has no summer time, name its zone with --tz, as in --tz UTC."
        )
    if first < timedelta() or second // _SECOND // interval > LAST_SLOT:
        side = "before 1970" if first < timedelta() else "too far in the future"
        return f"is {side} and has no slot. Correct the date."
    if first % (interval * _SECOND) or second % (interval * _SECOND):
        return (
            f"is not the start of a slot: the interval is {_duration(interval)}, counted from "
            "midnight UTC. Correct the time, or use a deployment whose --interval fits the file."
        )
    return None


def _duration(seconds: int) -> str:
    size, unit = next(
        pair for pair in ((3600, "hour"), (60, "minute"), (1, "second")) if not seconds % pair[0]
    )
    return f"{seconds // size} {unit}{'' if seconds == size else 's'}"


def _resolve_repeated_hours(
    column: TextColumn,
    seconds: NDArray[np.int64],
    later: NDArray[np.int64],
    meters: NDArray[np.uint32],
    has_value: NDArray[np.bool_],
    zone: ZoneInfo,
) -> None:
    """Move the rows of a repeated hour's second pass to their later instant, in place."""
    pending = (seconds != later) & has_value
    by_meter = np.argsort(meters, kind="stable")
    for rows in np.split(by_meter, np.flatnonzero(np.diff(meters[by_meter])) + 1):
        for row in rows[pending[rows]]:
            if not pending[row]:
                continue
            nearby = rows[np.abs(seconds[rows] - seconds[row]) <= _DAY]
            resolved = _only_ordered_reading(seconds[nearby], later[nearby])
            if resolved is None:
                raise column.row_problem(
                    row,
                    f"{quoted(column.text_at(row))} happens twice in {zone}, and the order of the "
                    f"meter's rows does not show which is meant. {WRITE_ISO} "
                    "If the file's clock has no summer time, name its zone with --tz.",
                )
            seconds[nearby], pending[nearby] = resolved, False


def _only_ordered_reading(
    earlier: NDArray[np.int64], later: NDArray[np.int64]
) -> NDArray[np.int64] | None:
    """The instants that put these rows in time order, up or down, if just one choice does."""
    doubtful = np.flatnonzero(earlier != later)
    # Rows that only repeat a sure time say nothing about the order.
    telling = np.union1d(doubtful, np.unique(earlier, return_index=True)[1])
    choices = []
    for direction, rows in ((1, doubtful), (-1, doubtful[::-1])):
        turns = np.flatnonzero(np.diff(earlier[rows]) <= 0) + 1
        # If the clock never turns back, all the rows fit either pass.
        for turn in turns[:1] if len(turns) else (0, len(rows)):
            choice = earlier.copy()
            choice[rows[turn:]] = later[rows[turn:]]
            if (direction * np.diff(choice[telling]) > 0).all():
                choices.append(choice)
    return choices[0] if len(choices) == 1 else None
