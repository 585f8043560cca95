"""Axes with round ticks."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from matplotlib import dates, ticker

from hushmeter.plot.chart import Chart
from hushmeter_core.deployment import DAY


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        return (value - self.low) / (self.high - self.low)


def x_axis(chart: Chart, most_ticks: int) -> Axis:
    positions = chart.positions()
    if chart.scale == "time":
        return time_axis(positions[0], positions[-1], chart.zone, most_ticks)
    return clock_axis() if chart.scale == "clock" else number_axis(positions, most_ticks)


def value_axis(values: Sequence[float], most_steps: int = 5, *, zero: bool = False) -> Axis:
    """It ends on ticks, and starts at zero unless that would flatten the line."""
    low, high = min(values), max(values)
    if zero or 0 < low < high / 2:
        low, high = min(low, 0), max(high, 0)
    ticks = _round_numbers(*_apart(low, high), most_steps, whole=False)
    return Axis(ticks[0][0], ticks[-1][0], ticks)


def number_axis(positions: Sequence[float], most_steps: int) -> Axis:
    low, high = min(positions), max(positions)
    low, high = _apart(low - 1, high + 1) if low == high else _apart(low, high)
    whole = all(position == int(position) for position in positions)
    ticks = _round_numbers(low, high, most_steps, whole=whole)
    return Axis(low, high, [(x, text.replace(",", "")) for x, text in ticks if low <= x <= high])


def clock_axis() -> Axis:
    return Axis(0, 24, [(hour, f"{hour:02}:00") for hour in range(0, 25, 6)])


def time_axis(low: float, high: float, zone: tzinfo, most_ticks: int = 7) -> Axis:
    """From POSIX seconds. Ticks fall on the zone's own hours, days and months."""
    if low == high:
        low, high = low - DAY, high + DAY
    locator = dates.AutoDateLocator(zone, 2, most_ticks)  # type: ignore[no-untyped-call]
    ends = (datetime.fromtimestamp(end, zone) for end in (low, high))
    with warnings.catch_warnings(action="ignore"):  # it warns where no step is ideal
        days = locator.tick_values(*ends)  # type: ignore[no-untyped-call]
    inside = sorted({second for day in days if low <= (second := round(day * DAY)) <= high})
    inside = inside[:: math.ceil(len(inside) / most_ticks) or 1]
    times = [datetime.fromtimestamp(second, zone) for second in inside]
    return Axis(low, high, list(zip(inside, _time_labels(times), strict=True)))


def _time_labels(times: Sequence[datetime]) -> list[str]:
    if any(when.hour or when.minute for when in times):
        return [f"{t:%H:%M}" if t.hour or t.minute else f"{t.day} {t:%b}" for t in times]
    if len(times) < 2 or any(when.day > 1 for when in times):
        return [f"{when.day} {when:%b}" for when in times]
    return [f"{when:%b}" if when.month > 1 else f"{when:%Y}" for when in times]


def _apart(low: float, high: float) -> tuple[float, float]:
    if high - low > 1e-9 * max(abs(low), abs(high)):
        return low, high
    return (min(low, 0), max(high, 0)) if high else (0, 1)


def _round_numbers(
    low: float, high: float, most_steps: int, *, whole: bool
) -> list[tuple[float, str]]:
    locator = ticker.MaxNLocator(most_steps, steps=[1, 2, 5, 10], integer=whole)
    ticks = [float(tick) for tick in locator.tick_values(low, high)]
    decimals = max(0, -math.floor(math.log10(ticks[1] - ticks[0]) + 1e-6))
    plain = decimals < 9 and max(-low, high) < 1e15
    return [(tick, f"{tick:z,.{decimals}f}" if plain else f"{tick:.9g}") for tick in ticks]
