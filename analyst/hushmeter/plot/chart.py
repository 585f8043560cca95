"""Chooses a result's axes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, tzinfo
from itertools import pairwise
from typing import Any, Literal

from hushmeter.export.text import as_text, is_number, printable
from hushmeter.result import Result
from hushmeter_core.errors import InputError

MAX_LINES = 20
MAX_BARS = 200
MAX_PANELS = 6

Scale = Literal["number", "time", "clock", "text"]
Point = tuple[float, float]

_EXAMPLE = "such as SELECT hour(ts), avg(kwh) FROM readings GROUP BY 1"


@dataclass
class Panel:
    """One column of numbers, by line. A value that is missing is NaN."""

    title: str
    lines: dict[str, list[Point]]

    def values(self) -> list[float]:
        return [y for points in self.lines.values() for _, y in points if math.isfinite(y)]


@dataclass
class Chart:
    """On the x axis a time is POSIX seconds, a clock hours, and a text its index in `labels`."""

    x_title: str
    scale: Scale
    panels: list[Panel]
    zone: tzinfo = UTC
    labels: list[str] = field(default_factory=list)

    def positions(self) -> list[float]:
        return sorted({x for points in self.panels[0].lines.values() for x, _ in points})

    def caption(self) -> str:
        """The x axis's title, with the dates that its short ticks leave out."""
        if self.scale != "time":
            return self.x_title
        positions = self.positions()
        days = (datetime.fromtimestamp(positions[end], self.zone).date() for end in (0, -1))
        return f"{self.x_title}, {' to '.join(dict.fromkeys(map(str, days)))}"


def choose_chart(result: Result) -> Chart:
    """The x axis is the first time, else the first of several numbers, else the first text."""
    if not result.rows:
        raise InputError("there is nothing to plot: the result has no rows")
    columns = list(zip(*result.rows, strict=True))
    scales = [_scale(column) for column in columns]
    across = _x_column(scales, columns)
    values = [i for i, scale in enumerate(scales) if scale == "number" and i != across]
    if not values:
        raise InputError(f"a plot needs a column of numbers beside its x axis, {_EXAMPLE}")
    if len(values) > MAX_PANELS:
        raise InputError(f"a plot shows at most {MAX_PANELS} columns of numbers: select fewer")
    names = [printable(name) for name in result.columns]
    scale = scales[across] or "text"
    splits = [i for i, other in enumerate(scales) if other == "text" and i != across]
    rows = [row for row in result.rows if scale == "text" or row[across] is not None]
    chart = Chart(names[across], scale, [])
    positions = _positions(chart, [row[across] for row in rows])
    lines: dict[str, dict[float, tuple[Any, ...]]] = defaultdict(dict)
    for x, row in zip(positions, rows, strict=True):
        line = lines[", ".join(_label(row[i]) for i in splits)]
        if x in line:
            raise InputError(
                f"cannot plot several rows for {names[across]} = {_label(row[across])}: group by "
                "that column, or add a text column that tells them apart (cast a number with "
                "::VARCHAR)"
            )
        line[x] = row
    if len(lines) > MAX_LINES:
        raise InputError(f"a plot tells {MAX_LINES} lines apart, not {len(lines):,}: filter them")
    if scale == "text" and len(rows) > MAX_BARS:
        raise InputError(f"a plot shows {MAX_BARS} bars, not {len(rows):,}: add ORDER BY and LIMIT")
    for i in values:
        points = {
            name: [(x, _number(line[x][i])) for x in sorted(line)] for name, line in lines.items()
        }
        chart.panels.append(Panel(names[i], dict(sorted(points.items()))))
    chart.panels = [panel for panel in chart.panels if panel.values()]
    if not chart.panels:
        raise InputError("there is nothing to plot: no row has both an x and a finite number")
    return chart


def stretches(points: Sequence[Point], *, even: bool) -> list[list[Point]]:
    """The runs to join up. A NULL ends one, and so does a skipped step of an `even` axis."""
    steps = sorted(b[0] - a[0] for a, b in pairwise(points))
    # Half as much again allows for months, and for days of 25 hours.
    longest = 1.5 * steps[len(steps) // 2] if even and steps else math.inf
    runs: list[list[Point]] = [[]]
    for x, y in points:
        if math.isnan(y) or (runs[-1] and x - runs[-1][-1][0] > longest):
            runs.append([])
        if not math.isnan(y):
            runs[-1].append((x, y))
    return [run for run in runs if run]


def _scale(column: Sequence[Any]) -> Scale | None:
    value = next((value for value in column if value is not None), None)
    if value is None:
        return None
    if isinstance(value, date | time):
        return "time" if isinstance(value, date) else "clock"
    return "number" if is_number(value) else "text"


def _x_column(scales: Sequence[Scale | None], columns: Sequence[Sequence[Any]]) -> int:
    numbers = [i for i, scale in enumerate(scales) if scale == "number"]
    texts = [i for i, scale in enumerate(scales) if scale == "text"]
    # In `cohort, sum(kwh), arg_max(ts, kwh)` the text names each row, and the rest describe it.
    if scales[0] == "text" and len(set(map(_label, columns[0]))) == len(columns[0]):
        return 0
    for index, scale in enumerate(scales):
        if scale in ("time", "clock"):
            return index
    if len(numbers) > 1:
        keys = {tuple(as_text(columns[i][n]) for i in texts) for n in range(len(columns[0]))}
        if numbers[0] == 0 or len(keys) < len(columns[0]):
            return numbers[0]
    if texts:
        return texts[0]
    raise InputError(f"a plot needs a time, a number or a text, and then numbers, {_EXAMPLE}")


def _positions(chart: Chart, values: Sequence[Any]) -> list[float]:
    """Also gives the chart its labels or its zone."""
    if chart.scale == "text":
        chart.labels = list(dict.fromkeys(map(_label, values)))
        index = {label: number for number, label in enumerate(chart.labels)}
        return [index[_label(value)] for value in values]
    if chart.scale == "clock":
        return [v.hour + v.minute / 60 + v.second / 3600 for v in values]
    if chart.scale == "number":
        if not all(map(math.isfinite, values)):
            raise InputError(f"cannot plot {chart.x_title}, which is not always finite: filter it")
        return [float(value) for value in values]
    times = [v if isinstance(v, datetime) else datetime.combine(v, time()) for v in values]
    chart.zone = times[0].tzinfo or UTC
    return [(when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp() for when in times]


def _label(value: object) -> str:
    return printable(as_text(value, "NULL"))


def _number(value: Any) -> float:
    return float(value) if value is not None and math.isfinite(value) else math.nan
