"""NEM12, the Australian market's file: a 200 record opens a stream, a 300 record holds a day."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC
from itertools import count

import numpy as np

from hushmeter.tables.batch import MISSING, Batch, Job, Names, Periods, Stream
from hushmeter.tables.cells import clean_cell, clean_row, is_remark
from hushmeter.tables.clock import DAY, instants, parse_times
from hushmeter.tables.containers.grid import Grid, Row
from hushmeter.tables.date_order import find_order
from hushmeter.tables.limits import check_cells
from hushmeter.tables.names import read_meters
from hushmeter.tables.numbers import Notation, parse_cells
from hushmeter.tables.problems import Origin, quoted
from hushmeter.tables.sheet import TextColumn

_MARKET_TIME = 10 * 3600
# By the first letter of the NMI suffix. The market names directions from the grid's side.
_CHANNELS = {"E": "kwh", "B": "kwh_export", "Q": "kvarh", "K": "kvarh_export"}
_POWERS = {"": -3, "k": 0, "m": 3}
_QUALITY = re.compile(r"[AEFNSV](\d\d)?", re.IGNORECASE)


@dataclass
class _Days:
    """The 300 records that share a suffix, a unit and an interval length."""

    lines: list[int] = field(default_factory=list)
    meters: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    codes: "array[int]" = field(default_factory=lambda: array("I"))


@dataclass(frozen=True)
class _Kind:
    suffix: str
    power: int
    step: int


def nem12_start(grid: Grid) -> tuple[str, int] | None:
    """The separator and the first record's line. Portals often leave out the 100 record."""
    for separator, rows in grid.top().items():
        for row, below in zip(rows, [*rows[1:], None], strict=False):
            kind = [cell.upper() for cell in row.cells[:2]]
            if kind == ["100", "NEM13"]:
                raise grid.origin.problem(
                    row.line, "this is NEM13, which holds register readings. Ask for NEM12."
                )
            opens = kind[0] == "200" and len(row.cells) > 8 and row.cells[7].isalpha()
            if kind == ["100", "NEM12"] or (opens and below and below.cells[0] == "300"):
                return separator, row.line
    return None


def read_nem12(grid: Grid, separator: str, first_line: int, job: Job) -> Batch:
    reader = _Reader(grid.origin, job)
    for row in grid.rows(separator):
        if row.line >= first_line:
            reader.take(row)
    if not reader.days:
        raise grid.origin.refusal("it has no 300 record of energy. Ask for interval data.")
    job.note("A NEM12 file: times are market time, UTC+10 all year, whatever --tz says.")
    if not reader.ended:
        job.note(f"{grid.origin.name} does not end in a 900 record, and may be cut short.")
    names = [name for days in reader.days.values() for name in days.meters]
    lines = [line for days in reader.days.values() for line in days.lines]
    meters = read_meters(
        _column(grid.origin, "NMI", names, lines), np.ones(len(lines), np.bool_), job
    )
    texts, streams, done = [clean_cell(text) for text in reader.code_of], [], 0
    for kind, days in reader.days.items():
        own = Names(meters.names, meters.codes[done : done + len(days.lines)])
        streams.append(
            _stream(grid.origin, kind, days, own, texts, Notation(separator, job.hints), job)
        )
        done += len(days.lines)
    for channel in dict.fromkeys(_CHANNELS.values()):
        suffixes = sorted({k.suffix for k in reader.days if _CHANNELS[k.suffix[0]] == channel})
        if suffixes:
            job.note(f"NEM12 {' + '.join(suffixes)} was read as {channel}.")
    return Batch(len(lines), streams)


class _Reader:
    def __init__(self, origin: Origin, job: Job) -> None:
        self._origin, self._job = origin, job
        self.code_of: dict[str, int] = defaultdict(count().__next__)
        self.days: dict[_Kind, _Days] = defaultdict(_Days)
        self.ended = False
        self._meter: str | None = None
        self._kind: _Kind | None = None
        self._has_day, self._cells = False, 0

    def take(self, row: Row) -> None:
        record = clean_cell(row.cells[0])
        if is_remark(record) or not (record or clean_row(row.cells)):
            return
        self.ended = record == "900"
        if record == "200":
            self._open(row.line, clean_row(row.cells))
        elif record not in ("100", "300", "400", "500", "900"):
            raise self._origin.problem(
                row.line,
                f"{quoted(record)} is no NEM12 record. Remove the line, or join it to the last.",
            )
        elif record in ("100", "900"):
            self._meter = self._kind = None
        elif self._meter is None:
            raise self._origin.problem(
                row.line, "no 200 record says whose this is. Export the file again."
            )
        elif self._kind and record == "300":
            self._add_day(self._kind, self._meter, row)
        elif self._kind and record == "400":
            self._add_event(self._kind, row.line, clean_row(row.cells))

    def _open(self, line: int, cells: list[str]) -> None:
        minutes = int(cells[8]) if len(cells) > 8 and re.fullmatch("[0-9]{1,4}", cells[8]) else 0
        if not minutes or 1440 % minutes or not cells[4]:
            raise self._origin.problem(
                line,
                "a 200 record needs the suffix in its 5th cell and the interval, such as 30, in "
                "its 9th. Export the file again.",
            )
        self._meter, self._kind, self._has_day = cells[1], None, False
        suffix, unit = cells[4].upper(), cells[7]
        if suffix[0] not in _CHANNELS:
            self._job.note(f"NEM12 stream {quoted(suffix)}, in {quoted(unit)}, was left out.")
            return
        wanted = "wh" if suffix[0] in "EB" else "varh"
        if not (match := re.fullmatch(f"([km]?){wanted}", unit.lower())):
            raise self._origin.problem(
                line,
                f"stream {quoted(suffix)} is in {quoted(unit)}, not k{wanted}. Ask for energy.",
            )
        self._kind = _Kind(suffix, _POWERS[match[1]], 60 * minutes)

    def _add_day(self, kind: _Kind, meter: str, row: Row) -> None:
        width = DAY // kind.step
        quality = clean_cell(row.cells[width + 2]) if len(row.cells) > width + 2 else ""
        if not _QUALITY.fullmatch(quality):
            raise self._origin.problem(
                row.line,
                f"a day of {kind.step // 60}-minute readings needs {width} values and then a "
                "quality flag, such as A. Export the file again.",
            )
        self._cells += width
        check_cells(self._origin, self._cells)
        days = self.days[kind]
        days.lines.append(row.line)
        days.meters.append(meter)
        days.dates.append(clean_cell(row.cells[1]))
        # Null data comes as zeros, which were never measured.
        values = [""] * width if quality[0] in "Nn" else row.cells[2 : width + 2]
        days.codes.extend(map(self.code_of.__getitem__, values))
        self._has_day = True

    def _add_event(self, kind: _Kind, line: int, cells: list[str]) -> None:
        width = DAY // kind.step
        bounds = [int(cell) for cell in cells[1:3] if re.fullmatch("[0-9]{1,4}", cell)]
        if not (
            self._has_day
            and len(cells) > 3
            and len(bounds) == 2
            and 1 <= bounds[0] <= bounds[1] <= width
        ):
            raise self._origin.problem(
                line, "this 400 record names no intervals of a day above it. Export the file again."
            )
        if cells[3].upper().startswith("N"):
            for index in range(bounds[0] - 1, bounds[1]):
                self.days[kind].codes[index - width] = self.code_of[""]


def _column(origin: Origin, header: str, cells: list[str], lines: list[int]) -> TextColumn:
    code_of: dict[str, int] = defaultdict(count().__next__)
    codes = np.array([code_of[cell] for cell in cells], np.uint32)
    return TextColumn(origin, header, list(code_of), codes, np.array(lines, np.uint32))


def _stream(
    origin: Origin,
    kind: _Kind,
    days: _Days,
    meters: Names,
    texts: list[str],
    notation: Notation,
    job: Job,
) -> Stream:
    width, channel = DAY // kind.step, job.channel(_CHANNELS[kind.suffix[0]])
    dates = _column(origin, "IntervalDate", days.dates, days.lines)
    lines = np.repeat(dates.lines, width)
    column = TextColumn(origin, kind.suffix, texts, np.frombuffer(days.codes, np.uint32), lines)
    cells = parse_cells(column.compacted(), notation, channel, kind.power)
    needed = (cells.states != MISSING).reshape(-1, width).any(axis=1)
    written = parse_times(dates, job.hints.dates or find_order([dates]), needed)
    midnights = instants(written, UTC).before[dates.codes] - _MARKET_TIME
    starts = (midnights[:, None] + np.arange(0, DAY, kind.step)).ravel()
    periods = Periods(starts, np.broadcast_to(np.int64(kind.step), starts.shape))
    register = kind.suffix[1:].removeprefix("1")
    meters = Names(meters.names, np.repeat(meters.codes, width))
    return Stream(origin, channel, lines, meters, periods, cells, register)
