"""Draws a chart as PNG, SVG or PDF."""

import io
import warnings
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hushmeter.plot.axes import x_axis
from hushmeter.plot.chart import Chart, Panel, stretches

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with dollar signs is no formula
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-6, 12),
    "grid.color": "#e3e6ea",
}
_COLOURS = 10  # in matplotlib's cycle; further lines are dashed
_LONGEST_LABEL = 40


def picture(chart: Chart, kind: str) -> bytes:
    file = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _bar_figure(chart) if chart.scale == "text" else _line_figure(chart)
        names = list(chart.panels[0].lines)
        if names != [""]:
            keys = [
                Line2D([], [], color=_colour(n), linestyle=_dashes(n)) for n in range(len(names))
            ]
            figure.legend(keys, map(_short, names), loc="outside right upper", frameon=False)
        figure.savefig(file, format=kind, dpi=150)
    return file.getvalue()


def _line_figure(chart: Chart) -> Figure:
    figure = Figure((9, 2 + 2.4 * len(chart.panels)), layout="constrained")
    column = figure.subplots(len(chart.panels), sharex=True, squeeze=False)[:, 0]
    for axes, panel in zip(column, chart.panels, strict=True):
        for number, points in enumerate(panel.lines.values()):
            for run in stretches(points, even=chart.scale == "time"):
                axes.plot(
                    *zip(*run, strict=True),
                    color=_colour(number),
                    linestyle=_dashes(number),
                    linewidth=1.6 if len(points) < 500 else 0.7,
                    marker="." if len(run) == 1 or len(points) < 50 else "",
                )
        if 0 < min(panel.values()) < max(panel.values()) / 2:
            axes.set_ylim(bottom=0)
        axes.set_title(panel.title, loc="left")
        axes.grid()
    ticks = x_axis(chart, 10).ticks
    column[-1].set_xticks([x for x, _ in ticks], [text for _, text in ticks])
    column[-1].set_xlabel(chart.caption())
    return figure


def _bar_figure(chart: Chart) -> Figure:
    bars = len(chart.labels) * len(chart.panels[0].lines)
    size = (4 + 4 * len(chart.panels), min(1.4 + 0.3 * bars, 60))
    figure = Figure(size, layout="constrained")
    row = figure.subplots(1, len(chart.panels), sharey=True, squeeze=False)[0]
    for axes, panel in zip(row, chart.panels, strict=True):
        _draw_bars(axes, panel)
    row[0].set_yticks(range(len(chart.labels)), map(_short, chart.labels))
    row[0].set_ylim(len(chart.labels) - 0.5, -0.5)
    row[0].set_ylabel(chart.x_title)
    return figure


def _draw_bars(axes: Axes, panel: Panel) -> None:
    height = 0.8 / len(panel.lines)
    for number, points in enumerate(panel.lines.values()):
        places = [x - 0.4 + (number + 0.5) * height for x, _ in points]
        hatch = "//" if number >= _COLOURS else None
        axes.barh(places, [y for _, y in points], height, color=_colour(number), hatch=hatch)
    axes.set_title(panel.title, loc="left")
    axes.grid(axis="x")


def _colour(number: int) -> str:
    return f"C{number % _COLOURS}"


def _dashes(number: int) -> Literal["-", "--"]:
    return "-" if number < _COLOURS else "--"


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
