import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import pytest

from hushmeter import HushmeterError, Result
from hushmeter.plot.axes import time_axis
from hushmeter.plot.chart import choose_chart, stretches
from hushmeter.plot.picture import picture
from hushmeter.plot.terminal import drawing

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
LATER = NOON + timedelta(hours=1)


def chart_of(columns, *rows):
    return choose_chart(Result(columns.split(), list(rows)))


@pytest.mark.parametrize(
    ("columns", "rows", "axis", "panels", "lines"),
    [
        ("kwh ts", [(1, NOON), (2, LATER)], "ts time", "kwh", [""]),
        ("day kwh", [(date(2024, 3, 1), 1)], "day time", "kwh", [""]),
        ("at kwh", [(time(7, 30), 1)], "at clock", "kwh", [""]),
        ("hour mean sd", [(0, 1.5, 1), (1, 2.5, 1)], "hour number", "mean sd", [""]),
        ("cohort n kwh", [("a", 1, 2), ("b", 3, 4)], "cohort text", "n kwh", [""]),
        ("cohort peak at", [("a", 1, NOON), ("b", 2, LATER)], "cohort text", "peak", [""]),
        ("cohort ts kwh", [("a", NOON, 1), ("a", LATER, 2)], "ts time", "kwh", ["a"]),
        ("cohort h kwh", [("b", 0, 1), ("b", 1, 1), ("a", 0, 2)], "h number", "kwh", ["a", "b"]),
        ("cohort odd n", [("a", True, 1), ("a", False, 2)], "cohort text", "n", ["false", "true"]),
    ],
)
def test_the_axes_follow_from_the_columns(columns, rows, axis, panels, lines):
    chart = chart_of(columns, *rows)
    assert f"{chart.x_title} {chart.scale}" == axis
    assert [panel.title for panel in chart.panels] == panels.split()
    assert list(chart.panels[0].lines) == lines
    assert panels.split()[-1] in drawing(chart, 80, colour=True, unicode=True)


@pytest.mark.parametrize(
    ("columns", "rows", "said"),
    [
        ("h kwh", [], "no rows"),
        ("kwh", [(1,)], "SELECT hour"),
        ("cohort ts", [("a", NOON)], "column of numbers"),
        ("h kwh", [(1, 1), (1, 2)], "several rows for h = 1"),
        ("h kwh", [(1, math.nan)], "finite"),
        ("h kwh", [(math.inf, 1)], "finite"),
        ("h m kwh", [(0, str(n), 1) for n in range(21)], "not 21"),
        ("m kwh", [(str(n), 1) for n in range(201)], "LIMIT"),
    ],
)
def test_what_cannot_be_drawn_says_what_it_needs(columns, rows, said):
    with pytest.raises(HushmeterError, match=said):
        chart_of(columns, *rows)


def test_a_gap_is_not_drawn_over():
    points = [(0, 1), (1, 1), (2, math.nan), (3, 1), (4, 1), (9, 1)]
    assert [len(run) for run in stretches(points, even=True)] == [2, 2, 1]
    assert [len(run) for run in stretches(points, even=False)] == [2, 3]


def test_a_line_meets_the_ticks_of_its_values():
    chart = chart_of("h kwh", (10, Decimal(0)), (0, Decimal(0)), (5, Decimal(4)))
    _, top, *_, bottom, _, labels, _ = drawing(chart, 44, colour=False, unicode=False).splitlines()
    assert top.split() == ["4", "|", "***"] and top.index("*") + 1 == labels.index("5")
    assert bottom.startswith("0 |*") and len(bottom) - 1 == labels.index("10") + 1


def test_bars_start_at_zero_and_names_stay_text():
    chart = chart_of("cohort kwh", ("a\x1b", 30), ("b", -10), ("c", None))
    assert drawing(chart, 53, colour=False, unicode=False).splitlines() == [
        "kwh by cohort",
        "a\\x1b    30  " + " " * 10 + "#" * 30,
        "b       -10  " + "#" * 10,
        "c      NULL",
    ]


def test_without_colour_each_line_has_a_frame():
    chart = chart_of("h cohort kwh", (0, "elm", 1), (0, "oak", 1))
    plain, coloured = (drawing(chart, 80, colour=c, unicode=True) for c in (False, True))
    assert (plain.count("└"), coloured.count("└")) == (2, 1) and "\x1b" not in plain


def test_time_ticks_fall_on_the_zones_midnights():
    zone = ZoneInfo("Europe/Brussels")
    midnights = [datetime(2024, 10, day, tzinfo=zone).timestamp() for day in range(25, 30)]
    ticks = time_axis(midnights[0], midnights[-1], zone).ticks
    assert ticks == [(x, f"{day} Oct") for day, x in enumerate(midnights, 25)]


@pytest.mark.parametrize("x", [NOON, "one"])
def test_a_picture_shows_names_as_they_are(x):
    names = ["$x^$", "<script>", "_hidden"]
    svg = picture(chart_of("x cohort kwh", *((x, name, 1) for name in names)), "svg")
    assert set(names) <= set(ElementTree.fromstring(svg).itertext())
