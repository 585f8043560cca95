"""Finds the row that names the columns, under whatever titles, and so the separator."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from hushmeter.tables.cells import is_remark
from hushmeter.tables.containers.grid import Grid, Row
from hushmeter.tables.containers.opening import Markup, open_file
from hushmeter.tables.dates import is_date
from hushmeter.tables.headers import energy_unit, key_role, slug
from hushmeter.tables.hints import Hints
from hushmeter.tables.limits import HEADER_WITHIN_LINES
from hushmeter.tables.numbers import is_missing, is_number
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import Header, Sheet
from hushmeter.tables.slot_headers import find_slot_columns
from hushmeter.tables.stated_zone import says_utc
from hushmeter_core.errors import InputError

Finder = Callable[[Grid, Hints], Header]

_UNDER_A_TIME = re.compile(r"[\[(]?(utc|gmt|local|[-ymdhst/.: ]*)[\])]?", re.IGNORECASE)
_EXAMPLE = "Start the file with a header such as meter,cohort,ts,kwh (cohort is optional)"


def read_sheet(path: Path, hints: Hints, find: Finder) -> Sheet:
    """The one table of a file."""
    with open_file(path, hints) as opened:
        if isinstance(opened, Markup):
            raise opened.origin.refusal("this is XML. Give a table: CSV, xlsx or Parquet.")
        (grid, header), *others = tables_among(path, opened, hints, find)
        if others:
            raise InputError(f"{path}: only one sheet can be read. Give --sheet once.")
        return grid.sheet(header)


def tables_among(
    path: Path, grids: Sequence[Grid], hints: Hints, find: Finder
) -> list[tuple[Grid, Header]]:
    """The sheets that were asked for, or else the only one that holds a table."""
    found, faults = [], []
    for grid in grids:
        try:
            found.append((grid, find(grid, hints)))
        except InputError as fault:
            faults.append(fault)
    if not grids:
        raise InputError(f"{path}: no sheet is visible. Name one with --sheet.")
    if faults and (hints.sheet or not found):
        raise faults[0]
    if len(found) > 1 and not hints.sheet:
        names = " and ".join(grid.origin.name.removeprefix(f"{path}, ") for grid, _ in found[:5])
        raise InputError(f"{path}: {names} each hold a table. Choose with --sheet.")
    return found


def timed_header(grid: Grid, hints: Hints) -> Header:
    """The first row that names a time and a meter; else a time; else that stands above dates."""
    top = grid.top()
    told = {slug(name) for name in hints.time_column}
    best: tuple[int, str, Row] | None = None
    for separator, row, below in _candidates(top):
        if len(row.cells) < 2:
            continue
        if below and _is_row_of_units(row, below):
            row, below = _with_units(grid, row, below), _below(top[separator], below)
        roles = {"ts" if slug(cell) in told else key_role(cell) for cell in row.cells}
        timed = bool(roles & {"ts", "end"})
        if not (timed or below) or any(map(is_date, row.cells)):
            continue
        above_dates = below is not None and any(map(is_date, below.cells))
        fits = below is None or len(below.cells) <= len(row.cells)
        if timed and ("meter" in roles or find_slot_columns(row.cells)):
            rank = 4 if above_dates or below is None else 3
        elif not fits:
            rank = int(timed)
        elif timed:
            rank = 3 if above_dates else 1
        else:
            named = find_slot_columns(row.cells) or not any(map(is_number, row.cells))
            rank = 2 if above_dates and named else 0
        if rank and (best is None or (rank, len(row.cells)) > (best[0], len(best[2].cells))):
            best = rank, separator, row
        if rank == 4:
            break
    if best is None:
        raise _no_header(grid, top, "time")
    return _header(top, best[1], best[2])


def meter_list_header(grid: Grid, hints: Hints) -> Header:
    top = grid.top()
    for separator, row, _ in _candidates(top):
        if "meter" in map(key_role, row.cells):
            return _header(top, separator, row)
    raise _no_header(grid, top, "meter")


def _candidates(top: dict[str, list[Row]]) -> Iterator[tuple[str, Row, Row | None]]:
    """Each row as each separator splits it, with the next row that is no comment."""
    found = []
    for separator, rows in top.items():
        within = (row for row in rows if row.line <= HEADER_WITHIN_LINES)
        found += [(separator, row, _below(rows, row)) for row in within]
    return iter(sorted(found, key=lambda each: each[1].line))


def _below(rows: list[Row], row: Row) -> Row | None:
    later = (each for each in rows if each.line > row.last_line)
    return next((each for each in later if not is_remark(each.cells[0])), None)


def _is_row_of_units(header: Row, row: Row) -> bool:
    """Words under a header that names a time, but none that could head a column of times."""
    timed = [index for index, cell in enumerate(header.cells) if key_role(cell) in ("ts", "end")]
    if not timed or len(row.cells) > len(header.cells) or find_slot_columns(row.cells):
        return False
    under_times = [row.cells[index] for index in timed if index < len(row.cells)]
    return all(map(_UNDER_A_TIME.fullmatch, under_times)) and not any(
        is_number(cell) or is_date(cell) or key_role(cell) for cell in row.cells
    )


def _with_units(grid: Grid, header: Row, units: Row) -> Row:
    cells = list(header.cells)
    for index, (name, cell) in enumerate(zip(header.cells, units.cells, strict=False)):
        unit, own = cell.strip("()[] "), energy_unit(name)
        if own and not is_missing(unit) and energy_unit(unit) != own:
            raise grid.origin.problem(
                units.line, f"{quoted(name)} has the unit {quoted(unit)} under it. Keep one unit."
            )
        if not (own or is_missing(unit)) and (says_utc(unit) or not key_role(name)):
            cells[index] = f"{name} ({unit})"
    return Row(header.line, units.last_line, cells)


def _header(top: dict[str, list[Row]], separator: str, row: Row) -> Header:
    above = (cell for each in top[separator] if each.line < row.line for cell in each.cells)
    return Header(row.line, row.last_line, separator, row.cells, " ".join(above))


def _no_header(grid: Grid, top: dict[str, list[Row]], role: str) -> InputError:
    rows = [(separator, row) for separator, row, _ in _candidates(top)]
    if not rows:
        return grid.origin.refusal("the file is empty. It needs a header, and rows under it.")
    separator, row = max(rows, key=lambda each: len(each[1].cells))
    if role == "meter":
        cure = "Start the file with the header meter,cohort (cohort is optional)."
    elif "meter" in map(key_role, row.cells):
        cure = (
            "If this is a list of meters, give it to `hushmeter enroll --csv`. "
            "If it holds readings, name the column with --time-column."
        )
    else:
        cure = f"{_EXAMPLE}, or name the column with --time-column."
    shown = quoted(separator.join(row.cells))
    return grid.origin.problem(row.line, f"there is no {role} column in {shown}. {cure}")
