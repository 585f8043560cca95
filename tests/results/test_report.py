"""Each number on the page is worked out again here, from the plaintext."""

import base64
import csv
import io
import random
import re
from collections import defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal
from html.parser import HTMLParser
from statistics import mean, pstdev
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.image import imread

from hushmeter.embedded.create import create_home
from hushmeter_cloud.policy import Policy
from support.homes import cli

BRUSSELS = ZoneInfo("Europe/Brussels")
AUTUMN, SPRING = (datetime(2024, *day, tzinfo=BRUSSELS) for day in ((10, 26), (3, 30)))
ODD_NAME = '<script>o\'hare & "co"</script>'


class Reading(NamedTuple):
    meter: str
    cohort: str
    start: int
    value: Decimal


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.tables, self._cell, self.text = html, set(), {}, None, ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag in ("table", "dl"):
            self._rows = self.tables[dict(attributes)["id"]] = [[]]
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "dd"):
            self._cell = ""

    def handle_data(self, data):
        self.text += data
        self._cell = None if self._cell is None else self._cell + data

    def handle_endtag(self, tag):
        if tag in ("td", "dd"):
            self._rows[-1].append(self._cell)
            self._cell = None

    def require(self, table, expected):
        """A float may differ by half of the last digit shown. All else is exact."""
        rows = [row for row in self.tables[table] if row]
        for row, truths in zip(rows, expected, strict=True):
            for cell, truth in zip(row, truths, strict=True):
                if isinstance(truth, str):
                    assert cell == truth
                    continue
                shown = Decimal(cell.split()[0].replace(",", "").removesuffix("%"))
                slack = 0.501 * 10 ** shown.as_tuple().exponent if isinstance(truth, float) else 0
                assert abs(shown - Decimal(truth)) <= slack, (table, row, truths)


def town(sizes, start=AUTUMN, slots=146, interval=1800, gaps=0.02):
    chance, first = random.Random(slots), int(start.timestamp()) // interval * interval
    return [
        Reading(f"m{n}-{m}", cohort, first + s * interval, Decimal(chance.randint(-99, 999)) / 1000)
        for n, (cohort, size) in enumerate(sizes.items())
        for m in range(size)
        for s in range(slots)
        if chance.random() >= gaps
    ]


def by(key, readings):
    groups = defaultdict(list)
    for reading in readings:
        groups[key(reading)].append(reading)
    return dict(sorted(groups.items()))


def admitted(readings, minimum):
    cells = by(lambda r: (r.cohort, r.start), readings).values()
    return [reading for cell in cells if len(cell) >= minimum for reading in cell]


def local(start):
    return datetime.fromtimestamp(start, BRUSSELS)


def total(readings):
    return sum(reading.value for reading in readings)


def average(readings):
    return float(total(readings) / len(readings))


def day_name(when):
    return f"{when:%a} {when.day} {when:%b %Y}"


def slot_name(start):
    when = local(start)
    repeated = (when.date(), when.hour) == (date(2024, 10, 27), 2)
    return f"{day_name(when)}, {when:%H:%M}" + (f" {when:%Z}" if repeated else "")


def require_figures(page, readings, squares, interval=1800, census=True):
    slots = by(lambda r: r.start, readings)
    grid = range(min(slots), max(slots) + 1, interval)

    def describe(group):
        own = by(lambda r: r.start, group)
        meters = len({r.meter for r in group}) if census else max(map(len, own.values()))
        peak = max(own, key=lambda start: total(own[start]))
        power, a_day = float(total(own[peak])) * 3600 / interval, average(group) * 86400 / interval
        factor = 100 * float(total(group) / len(own) / total(own[peak]))
        complete = 100 * len(group) / meters / len(grid)
        return [meters, total(group), a_day, power, slot_name(peak), factor, complete]

    meters, energy, a_day, power, _, _, complete = describe(readings)
    page.require("summary", [[energy, a_day, power, meters, len(readings), complete]])
    cohorts = [[name, *describe(group)] for name, group in by(lambda r: r.cohort, readings).items()]
    page.require("cohorts", sorted(cohorts, key=lambda row: -row[2]))
    assert f"{meters * len(grid) - len(readings):,} are missing" in page.text

    curve, spreads = [], by(lambda r: f"{local(r.start):%H:%M}", squares)
    for clock, group in by(lambda r: f"{local(r.start):%H:%M}", readings).items():
        means = [average(slot) for slot in by(lambda r: r.start, group).values()]
        curve.append([clock, len(group), average(group), *np.percentile(means, [10, 90])])
        if squares:
            values = [float(reading.value) for reading in spreads.get(clock, [])]
            shown = (mean, pstdev) if len(squares) < len(readings) else (pstdev,)
            curve[-1] += [statistic(values) if values else "withheld" for statistic in shown]
    page.require("curve", curve)
    require_drawn_curve(page, curve)

    days, peaks = [], []
    for day, starts in by(lambda start: local(start).date(), grid).items():
        group = [reading for start in starts for reading in slots.get(start, [])]
        share = 100 * len(group) / meters / len(starts)
        days.append([day_name(day), len(starts), len(group), share, total(group) if group else "-"])
        if group:
            peak = max((s for s in starts if s in slots), key=lambda s: total(slots[s]))
            energy = total(slots[peak])
            peaks.append(
                [slot_name(peak), energy, float(energy) * 3600 / interval, len(slots[peak])]
            )
    page.require("days", days)
    page.require("peaks", sorted(peaks, key=lambda row: -row[1])[:5])
    require_heat_map(page, readings, interval)


def require_drawn_curve(page, curve):
    """Read the first chart's line back against its own axis."""
    chart = page.html[page.html.index('class="chart tall"') :].partition("</svg>")[0]
    low, *_, high = map(float, re.findall(r'class="y"[^>]*><i>([^<]*)', chart))
    line = re.search(r'class="mean" d="([^"]*)', chart)[1]
    points = dict.fromkeys(re.findall(r"([\d.]+),([\d.]+)", line))
    for (x, y), (clock, _, value, *_) in zip(points, curve, strict=True):
        assert round(float(x) * 1.44) == 60 * int(clock[:2]) + int(clock[3:])
        assert high - float(y) / 1000 * (high - low) == pytest.approx(value, abs=1e-4)


def require_heat_map(page, readings, interval):
    hourly = [r._replace(start=r.start + s) for r in readings for s in range(0, interval, 3600)]
    cells = by(lambda r: (local(r.start).date(), local(r.start).hour), hourly)
    means = {cell: average(group) for cell, group in cells.items()}
    low, high, first = min(means.values()), max(means.values()), min(means)[0]
    key = re.search(r"([-\d.]+) ([-\d.]+) no readings that count", page.text).groups()
    assert [float(end) for end in key] == pytest.approx([low, high], abs=0.000501)
    pixels = imread(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', page.html)[1])))
    assert pixels[..., 3].sum() == len(means)
    for (day, hour), value in means.items():
        shade = colormaps["YlOrRd"]((value - low) / (high - low or 1))
        assert pixels[hour, (day - first).days] == pytest.approx(shade, abs=0.02)


@pytest.fixture
def deploy(tmp_path, master):
    """Returns a function that makes reports. `volts` are readings of a second channel."""

    def deploy(readings, *, volts=(), lean=True, interval=1800, rules=("standard", 5), **options):
        home, file = tmp_path / "home", tmp_path / "readings.csv"
        create_home(
            home, master, interval=interval, zone=BRUSSELS, policy=Policy(*rules), **options
        )
        columns = [{r[:3]: r.value for r in channel} for channel in (readings, volts) if channel]
        with file.open("w", newline="") as stream:
            writer = csv.writer(stream)
            writer.writerow(["meter", "cohort", "ts", "kwh", "volts"][: 3 + len(columns)])
            for key in sorted(set().union(*columns)):
                when = datetime.fromtimestamp(key[2], UTC).isoformat()
                writer.writerow([*key[:2], when, *(column.get(key) for column in columns)])
        if readings:
            cli("import", file, "--home", home, *["--lean"] * lean)

        def report(*flags, status=0):
            result = cli("report", "--home", home, "-o", "-", *flags, status=status)
            return result.stderr if status else Page(result.stdout)

        return report

    return deploy


def test_the_standard_policy_across_a_long_day(deploy):
    readings = town({"elm": 16, ODD_NAME: 6, "tiny": 2})
    sums, squares = admitted(readings, 5), admitted(readings, 15)
    report = deploy(readings)
    page = report("--title", "<b>")
    require_figures(page, sums, squares)
    assert f"The policy withheld {len(readings) - len(sums)} readings" in page.text
    assert f"covers {len(squares):,} of the {len(sums):,} readings" in page.text
    assert "fewer than 15" in page.text and "tiny" in page.text
    assert "<b></" not in page.html and "script" not in page.tags
    assert not re.search(r'(src|href)="(?!data:)|url\(|@import', page.html)
    assert page.text.count("FROM readings") == 2

    page = report("--from", "2024-10-27", "--to", "2024-10-27", "--cohort", ODD_NAME)
    chosen = [r for r in sums if r.cohort == ODD_NAME and local(r.start).day == 27]
    require_figures(page, chosen, [])
    assert "50 slots" in page.text and "is not available" in page.text and "script" not in page.tags

    assert "all that were selected are withheld" in report("--cohort", "tiny").text
    assert "no kwh readings" in report("--from", "2030-01-01", "--to", "9999-12-31").text
    assert "'oak' has no kwh readings" in report("--cohort", "oak", status=1)
    assert "choose kwh" in report("--channel", "gas", status=1)
    assert "swap" in report("--from", "2024-02-02", "--to", "2024-02-01", status=2)


def test_totals_alone_across_a_short_day(deploy):
    readings = town({"elm": 16, "oak": 7}, SPRING, slots=60, interval=3600)
    page = deploy(readings, interval=3600, forward="totals")()
    require_figures(page, admitted(readings, 5), [], 3600, census=False)
    assert "Most meters at once" in page.text and "--forward totals" in page.text


def test_the_full_profile(deploy):
    readings = town({"elm": 15}, slots=4, gaps=0)
    page = deploy(readings, lean=False)()
    require_figures(page, readings, readings)
    assert "Nothing was withheld" in page.text and 'class="notice"' not in page.html


@pytest.mark.parametrize(("interval", "slots"), [(1800, 1), (900, 120), (7200, 90), (86400, 9)])
def test_one_meter_of_ones_own(deploy, interval, slots):
    readings = town({"home": 1}, slots=slots, interval=interval, gaps=0)
    readings = [r for r in readings if local(r.start).day != 28]
    page = deploy(readings, interval=interval, rules=("open", 5))()
    require_figures(page, readings, readings, interval)


def test_many_cohorts(deploy):
    readings = town({f"street-{n}": 1 for n in range(30)}, slots=3, gaps=0)
    page = deploy(readings, rules=("open", 1))()
    require_figures(page, readings, readings)
    assert page.html.count("<figure>") == 12 and "drawn, of 30" in page.text


@pytest.mark.parametrize("forward", ["all", "totals"])
def test_a_second_channel_does_not_count_as_readings_unsaid(deploy, forward):
    volts = town({"elm": 8}, slots=6, gaps=0)
    readings = town({"elm": 8}, slots=6, gaps=0.15)
    report = deploy(readings, volts=volts, forward=forward)
    page = report()
    assert ("reported on any channel" in page.text) == (forward == "totals")
    if forward == "all":
        require_figures(page, admitted(readings, 5), [])
    page = report("--channel", "volts")
    peak = max(map(total, by(lambda r: r.start, volts).values()))
    page.require("summary", [[total(volts), average(volts), peak, 8, 48, 100]])
    assert "kW" not in page.text


def test_no_data_still_gives_a_page(deploy, tmp_path, monkeypatch):
    deploy([])
    monkeypatch.chdir(tmp_path)
    assert "no readings" in cli("report", "--home", "home").stderr
    assert "There are no kwh readings" in (tmp_path / "report.html").read_text()
