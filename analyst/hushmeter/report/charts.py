"""A report's charts. Marks are SVG that stretches, and labels are HTML, which keeps its size."""

import base64
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date
from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.image import imsave

from hushmeter.plot.axes import Axis, clock_axis, time_axis, value_axis
from hushmeter.plot.chart import Point, stretches
from hushmeter.report.figures import Figures
from hushmeter.result import Result
from hushmeter_core.deployment import DAY

MOST_COHORT_CHARTS = 12

_SIDE = 1000  # of the SVG's square
_SHADES = "YlOrRd"
_DURATION_POINTS = 400
_EPOCH = date(1970, 1, 1)

Span = tuple[float, float, float]  # x, low, high


@dataclass
class Drawing:
    x: Axis
    y: Axis
    paths: list[tuple[str, str]] = field(default_factory=list)  # CSS class, SVG path
    image: str = ""
    cut_off: bool = False  # whether a band reaches below the axis

    def line(self, style: str, points: Sequence[Point]) -> None:
        """The first point is doubled, so that a lone one shows as a dot."""
        runs = stretches(points, even=True)
        self.paths.append((style, "".join(self._path([run[0], *run]) for run in runs)))

    def band(self, style: str, spans: Sequence[Span]) -> None:
        lows = {x: low for x, low, _ in spans}
        runs = stretches([(x, high) for x, _, high in spans], even=True)
        outlines = ([*run, *((x, lows[x]) for x, _ in reversed(run))] for run in runs)
        self.paths.append((style, "".join(f"{self._path(outline)}Z" for outline in outlines)))

    def steps(self, style: str, edges: Sequence[float], heights: Sequence[float]) -> None:
        """One outline, since abutting rectangles show seams."""
        tops = [(x, y) for ends, y in zip(pairwise(edges), heights, strict=True) for x in ends]
        self.paths.append((style, self._path([(edges[0], 0), *tops, (edges[-1], 0)]) + "Z"))

    def _path(self, points: Iterable[Point]) -> str:
        shares = ((self.x.share(x), max(0, self.y.share(y))) for x, y in points)
        return "M" + " ".join(f"{x * _SIDE:.1f},{(1 - y) * _SIDE:.1f}" for x, y in shares)


@dataclass
class HeatMap:
    drawing: Drawing
    low: float
    high: float
    shades: list[str]


def load_curve(figures: Figures) -> Drawing:
    spans = [(t.minute / 60, t.low, t.high) for t in figures.curve]
    return _curve_in_band([(t.minute / 60, t.mean) for t in figures.curve], spans, "days")


def spread_curve(spread: Result) -> Drawing:
    """It has a mean of its own, since it may cover fewer readings than the load curve."""
    rows = [(minute / 60, mean, deviation) for minute, _, mean, deviation in sorted(spread)]
    spans = [(hour, mean - deviation, mean + deviation) for hour, mean, deviation in rows]
    return _curve_in_band([(hour, mean) for hour, mean, _ in rows], spans, "readings")


def cohort_curves(figures: Figures) -> dict[str, Drawing]:
    names = [str(cohort.name) for cohort in figures.cohorts[:MOST_COHORT_CHARTS]]
    curves = {name: [(m / 60, y) for m, y in figures.cohort_curves[name]] for name in names}
    overall = [(t.minute / 60, t.mean) for t in figures.curve]
    up = value_axis([y for curve in (overall, *curves.values()) for _, y in curve], 4)
    across = Axis(0, 24, [(hour, f"{hour:02}") for hour in range(0, 25, 6)])
    drawings = {name: Drawing(across, up) for name in names}
    for name, drawing in drawings.items():
        drawing.line("beside", overall)
        drawing.line("mean", curves[name])
    return drawings


def heat_map(figures: Figures) -> HeatMap:
    """A pixel for each day and hour, and a clear one where nothing counts."""
    first, last = figures.hours[0][0], figures.hours[-1][0]
    grid = np.full((24, (last - first).days + 1), math.nan)
    for day, hour, mean in figures.hours:
        grid[hour, (day - first).days] = mean
    low, high = float(np.nanmin(grid)), float(np.nanmax(grid))
    shades = colormaps[_SHADES]
    file = io.BytesIO()
    imsave(file, shades((grid - low) / ((high - low) or 1), bytes=True), format="png")
    image = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    drawing = Drawing(_day_axis(first, last), Axis(24, 0, clock_axis().ticks), image=image)
    key = [to_hex(shades(step / 8 if high > low else 0.0)) for step in range(9)]
    return HeatMap(drawing, low, high, key)


def duration_curve(figures: Figures) -> Drawing:
    totals = figures.totals
    across = Axis(0, 100, [(share, f"{share}%") for share in range(0, 101, 25)])
    drawing = Drawing(across, value_axis(totals, 5, zero=True))
    # The highest slots, where the curve is steep, are all drawn.
    step = math.ceil(len(totals) / _DURATION_POINTS)
    ranks = [*range(min(len(totals), 4 * step)), *range(4 * step, len(totals), step)]
    edges = [100 * rank / len(totals) for rank in (*ranks, len(totals))]
    drawing.steps("area", edges, [totals[rank] for rank in ranks])
    return drawing


def daily_gaps(figures: Figures) -> Drawing:
    first, last = figures.days[0].day, figures.days[-1].day
    missing = [100 * (1 - figures.day_completeness(day)) for day in figures.days]
    up = value_axis([*missing, 1], 4, zero=True)
    up = Axis(up.low, up.high, [(share, f"{text}%") for share, text in up.ticks])
    drawing = Drawing(_day_axis(first, last), up)
    edges = [*(_seconds(day.day) for day in figures.days), _seconds(last) + DAY]
    drawing.steps("missing", edges, missing)
    return drawing


def _curve_in_band(means: Sequence[Point], spans: Sequence[Span], style: str) -> Drawing:
    """Load is skewed, so a deviation often reaches below zero, where no reading need lie."""
    values = [y for _, *ends in (*means, *spans) for y in ends]
    cut_off = style == "readings" and min(values) < 0 <= min(mean for _, mean in means)
    shown = [max(value, 0) for value in values] if cut_off else values
    drawing = Drawing(clock_axis(), value_axis(shown, 6), cut_off=cut_off)
    drawing.band(style, spans)
    drawing.line("mean", means)
    return drawing


def _day_axis(first: date, last: date) -> Axis:
    """Days are of equal width, and a label stands under the middle of its day."""
    low, high = _seconds(first), _seconds(last)
    ticks = time_axis(low, high + DAY - 1, UTC).ticks
    middles = [(x + DAY / 2, text) for x, text in ticks if x % DAY == 0]
    return Axis(low, high + DAY, middles)


def _seconds(day: date) -> int:
    return (day - _EPOCH).days * DAY
