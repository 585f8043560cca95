"""NEM12, the Australian market's file: a 200 record opens a stream, a 300 record holds a day."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count

from hushmeter.tables.batch import Job
from hushmeter.tables.cells import clean_cell, clean_row, is_remark
from hushmeter.tables.clock import DAY
from hushmeter.tables.containers.grid import Grid, Row
from hushmeter.tables.headers import slug
from hushmeter.tables.limits import check_cells
from hushmeter.tables.problems import Origin, quoted

# By the first letter of the NMI suffix. The market names directions from the grid's side.
CHANNELS = {"E": "kwh", "B": "kwh_export", "Q": "kvarh", "K": "kvarh_export"}
_POWERS = {"": -3, "k": 0, "m": 3}
_FEWEST_CELLS = 5  # of a record that matters
_QUALITY = re.compile(r"[AEFNSV](\d\d)?", re.IGNORECASE)


@dataclass
class Days:
    """The 300 records that share a suffix, a unit and an interval length."""

    lines: list[int] = field(default_factory=list)
    meters: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    codes: "array[int]" = field(default_factory=lambda: array("I"))


@dataclass(frozen=True)
class Kind:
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


class Records:
    def __init__(self, origin: Origin, job: Job) -> None:
        self._origin, self._job = origin, job
        self.code_of: dict[str, int] = defaultdict(count().__next__)
        self.days: dict[Kind, Days] = defaultdict(Days)
        self.ended = False
        self._meter: str | None = None
        self._kind: Kind | None = None
        self._has_day, self._cells = False, 0

    def take(self, row: Row) -> None:
        record = _whole(clean_cell(row.cells[0]))
        if not record.isdigit():
            cells = clean_row(row.cells)
            is_title = len(cells) == 1 or (not self.days and self._meter is None)
            if not cells or is_title or (is_remark(record) and len(cells) < _FEWEST_CELLS):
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
        length = _whole(cells[8]) if len(cells) > 8 else ""
        minutes = int(length) if re.fullmatch("[0-9]{1,4}", length) else 0
        if not minutes or 1440 % minutes or not cells[4]:
            raise self._origin.problem(
                line,
                "a 200 record needs the suffix in its 5th cell and the interval, such as 30, in "
                "its 9th. Export the file again.",
            )
        self._meter, self._kind, self._has_day = cells[1], None, False
        suffix, unit = cells[4].upper(), cells[7]
        if suffix[0] not in CHANNELS:
            self._job.note(f"NEM12 stream {quoted(suffix)}, in {quoted(unit)}, was left out.")
            return
        wanted = "wh" if suffix[0] in "EB" else "varh"
        if not (match := re.fullmatch(f"([km]?){wanted}", slug(unit))):
            raise self._origin.problem(
                line,
                f"stream {quoted(suffix)} is in {quoted(unit)}, not k{wanted}. Ask for energy.",
            )
        self._kind = Kind(suffix, _POWERS[match[1]], 60 * minutes)

    def _add_day(self, kind: Kind, meter: str, row: Row) -> None:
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
        days.dates.append(_whole(clean_cell(row.cells[1])))
        # Null data comes as zeros, which were never measured.
        values = [""] * width if quality[0] in "Nn" else row.cells[2 : width + 2]
        days.codes.extend(map(self.code_of.__getitem__, values))
        self._has_day = True

    def _add_event(self, kind: Kind, line: int, cells: list[str]) -> None:
        width = DAY // kind.step
        bounds = [int(cell) for cell in map(_whole, cells[1:3]) if re.fullmatch("[0-9]{1,4}", cell)]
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


def _whole(cell: str) -> str:
    """A record's number or a date, without what a number format has made of it: 300.0, 3E+02."""
    if cell.isdigit():
        return cell
    if re.fullmatch(r"[0-9]{2}([ ,.'][0-9]{3}){2}", cell):
        return re.sub("[^0-9]", "", cell)
    if re.fullmatch(r"[0-9]{1,8}([.,][0-9]{0,16})?([eE]\+?0?[0-9])?", cell):
        return f"{Decimal(cell.replace(',', '.')).normalize():f}"
    return cell
