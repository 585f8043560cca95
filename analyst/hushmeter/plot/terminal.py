"""Draws a chart in characters."""

import math
from collections.abc import Iterator
from itertools import pairwise

import plotille
from rich.cells import cell_len, set_cell_size

from hushmeter.plot.axes import Axis, value_axis, x_axis
from hushmeter.plot.chart import Chart, Panel, Point, stretches

_COLOURS = ("cyan", "yellow", "magenta", "green", "red", "blue")
_LEAST_ROWS = 12
_BLANK_BRAILLE = "\u2800"
_ASCII = str.maketrans(
    {"█": "#", "┤": "|", "│": "|", "└": "+", "┬": "+", "─": "-"}
    | {chr(0x2800 + dots): "*" for dots in range(1, 256)}
)


def drawing(chart: Chart, width: int, *, colour: bool, unicode: bool) -> str:
    width = max(width, 40)
    if chart.scale == "text":
        blocks = ["\n".join(_bars(chart, panel, width)) for panel in chart.panels]
    else:
        blocks = [
            "\n".join(_lines(chart, panel, group, width, colour))
            for panel in chart.panels
            for group in _groups(panel, colour)
        ]
    text = "\n\n".join(blocks) + "\n"
    return text if unicode else text.translate(_ASCII)


def _groups(panel: Panel, colour: bool) -> list[list[str]]:
    """Lines share a frame only as far as colours tell them apart."""
    names, size = list(panel.lines), len(_COLOURS) if colour else 1
    return [names[first : first + size] for first in range(0, len(names), size)]


def _lines(chart: Chart, panel: Panel, names: list[str], width: int, colour: bool) -> Iterator[str]:
    up = value_axis(panel.values())
    margin = max(len(text) for _, text in up.ticks) + 1
    steps = len(up.ticks) - 1
    rows, columns = math.ceil(_LEAST_ROWS / steps) * steps + 1, width - margin - 2
    across = x_axis(chart, max(3, columns // 10))
    canvas = plotille.Canvas(columns, rows, xmin=0, ymin=0, xmax=columns, ymax=rows)

    def place(point: Point) -> Point:
        """An axis ends in the middle of its outer cells, where its ticks are."""
        return 0.5 + across.share(point[0]) * (columns - 1), 0.5 + up.share(point[1]) * (rows - 1)

    keys = []
    for name, shade in zip(names, _COLOURS, strict=False):
        ink = shade if colour else None
        keys.append(plotille.color(f"── {name}", fg=ink) if colour and name else name)
        for run in stretches(panel.lines[name], even=chart.scale == "time"):
            for start, end in pairwise(map(place, [run[0], *run])):
                canvas.line(*start, *end, color=ink)
    yield "  ".join([panel.title, *filter(None, keys)])
    labels = {round((1 - up.share(y)) * (rows - 1)): text for y, text in up.ticks}
    for number, line in enumerate(canvas.plot(linesep="\n").split("\n")):
        edge = f"{labels[number]} ┤" if number in labels else "│"
        yield (edge.rjust(margin + 1) + line.replace(_BLANK_BRAILLE, " ")).rstrip()
    yield from _ruler(across, margin, columns)
    yield chart.caption().center(width).rstrip()


def _ruler(axis: Axis, margin: int, columns: int) -> tuple[str, str]:
    marks, labels = ["─"] * columns, ""
    for x, text in axis.ticks:
        column = round(axis.share(x) * (columns - 1))
        start = min(margin + 1 + column - len(text) // 2, margin + 2 + columns - len(text))
        if start > len(labels):
            marks[column] = "┬"
            labels = labels.ljust(start) + text
    return " " * margin + "└" + "".join(marks), labels


def _bars(chart: Chart, panel: Panel, width: int) -> Iterator[str]:
    bars = sorted((x, name, y) for name, points in panel.lines.items() for x, y in points)
    labels = [", ".join(filter(None, (chart.labels[int(x)], name))) for x, name, _ in bars]
    numbers = ["NULL" if math.isnan(y) else _figure(y) for _, _, y in bars]
    label_width = max(map(cell_len, labels))
    number_width = max(map(len, numbers))
    room = max(10, width - label_width - number_width - 4)
    low, high = min(0, *panel.values()), max(0, *panel.values())
    cells = room / ((high - low) or 1)
    yield f"{panel.title} by {chart.x_title}"
    for label, number, (_, _, y) in zip(labels, numbers, bars, strict=True):
        ends = (0, 0 if math.isnan(y) else y)
        start, end = sorted(round((value - low) * cells) for value in ends)
        bar = " " * start + "█" * (end - start)
        yield f"{set_cell_size(label, label_width)}  {number:>{number_width}}  {bar}".rstrip()


def _figure(value: float) -> str:
    """Up to three decimals, or six digits for a small number."""
    if 1 <= abs(value) < 1e12:
        return f"{value:.3f}".removesuffix(".000")
    return f"{value:.6g}"
