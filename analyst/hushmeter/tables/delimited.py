"""Splits delimited text into a `Sheet`: finds the header and the separator, then the rows."""

import csv
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from hushmeter.tables.headers import key_role
from hushmeter.tables.problems import problem, quoted
from hushmeter.tables.sheet import Sheet, TextColumn
from hushmeter.tables.text import clean_cell, read_lines
from hushmeter_core.errors import InputError

MOST_COLUMNS = 256
HEADER_WITHIN_LINES = 100

_SEPARATORS = ",;\t|"
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class _Header:
    first_line: int
    last_line: int
    separator: str
    cells: list[str]


def read_sheet(path: Path, needed: tuple[str, ...] = ("meter", "ts")) -> Sheet:
    """The header is the first line with a column for each `needed` role."""
    with closing(read_lines(path)) as lines:
        top = list(islice(lines, HEADER_WITHIN_LINES))
        header = _find_header(path, top, needed)
        rows = _rows(path, header, chain(top[header.last_line :], lines))
        columns = _columns(path, header, rows)
    title = clean_cell("".join(top[: header.first_line - 1]))
    return Sheet(path, title, header.first_line, header.separator, columns)


def _find_header(path: Path, top: list[str], needed: tuple[str, ...]) -> _Header:
    nearest: _Header | None = None
    for header in _possible_headers(top):
        roles = {key_role(cell) for cell in header.cells}
        if set(needed) <= roles:
            if len(header.cells) > MOST_COLUMNS:
                raise problem(
                    path,
                    header.first_line,
                    f"there are more than {MOST_COLUMNS} columns. Keep one for each channel.",
                )
            return header
        if nearest is None or len(header.cells) > len(nearest.cells):
            nearest = header
    if nearest is None:
        raise InputError(f"{path}: the file is empty. It needs a header, and rows under it.")
    roles = {key_role(cell) for cell in nearest.cells}
    absent = " and no ".join(role for role in needed if role not in roles)
    example = "meter,cohort,ts,kwh" if "ts" in needed else "meter,cohort"
    raise problem(
        path,
        nearest.first_line,
        f"there is no {absent} column in {quoted(nearest.separator.join(nearest.cells))}. "
        f"Start the file with a header such as {example} (cohort is optional).",
    )


def _possible_headers(top: list[str]) -> Iterator[_Header]:
    # Each line is tried afresh, so that a stray quote in a title cannot hide the header.
    for start in range(len(top)):
        for separator in _SEPARATORS:
            reader = csv.reader(top[start:], delimiter=separator, skipinitialspace=True)
            try:
                row = next(reader)
            except csv.Error:
                continue
            # One cell too many is enough to refuse on; cleaning thousands would be slow.
            beyond = "".join(row[MOST_COLUMNS:])
            if cells := _without_trailing_blanks([*row[:MOST_COLUMNS], beyond]):
                yield _Header(start + 1, start + reader.line_num, separator, cells)


def _without_trailing_blanks(row: list[str]) -> list[str]:
    cells = [clean_cell(cell) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _rows(path: Path, header: _Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each row of data, as wide as the header, with the line on which it starts."""
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    width = len(header.cells)
    roles = [key_role(cell) for cell in header.cells]
    time_at = roles.index("ts" if "ts" in roles else "meter")
    end = header.last_line
    try:
        for row in reader:
            line, end = end + 1, header.last_line + reader.line_num
            # A quoted note may span lines, but one that holds a whole row has swallowed it.
            if end > line and any(
                "\n" in cell and cell.count(header.separator) >= width - 1 for cell in row
            ):
                raise _open_quote(path, line)
            if len(row) > width and not "".join(row[width:]).strip():
                del row[width:]
            ordinary = len(row) == width and row[time_at][:1].isdigit() and row[0][:1] != "#"
            if ordinary or _holds_data(path, line, header, row):
                yield line, row[:width]
    except csv.Error:
        raise _open_quote(path, end + 1) from None


def _holds_data(path: Path, line: int, header: _Header, row: list[str]) -> bool:
    """False for a blank row, a comment, or the header again, as in files joined end to end."""
    cells = _without_trailing_blanks(row)
    width = len(header.cells)
    if not cells or [cell.strip('"') for cell in cells] == header.cells:
        return False
    # A meter may be called #12, so a comment is what cannot be a row.
    if cells[0].startswith("#") and (len(cells) == 1 or len(row) < width):
        return False
    if len(cells) <= width <= len(row):
        return True
    cure = (
        "Put a value that contains the separator, such as a decimal comma, in quotes."
        if len(cells) > width
        else "Complete the row or remove it; an empty cell stands for a missing value."
    )
    raise problem(
        path,
        line,
        f"the header has {width} cells but {quoted(header.separator.join(cells))} has "
        f"{len(cells) if len(cells) > width else len(row)}. {cure}",
    )


def _open_quote(path: Path, line: int) -> InputError:
    return problem(path, line, "a quote opens and is not closed. Close it or remove it.")


def _columns(
    path: Path, header: _Header, rows: Iterator[tuple[int, list[str]]]
) -> list[TextColumn]:
    lines = array("I")
    codes = [array("I") for _ in header.cells]
    code_of: list[dict[str, int]] = [defaultdict(count().__next__) for _ in header.cells]
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        chunk_lines, chunk_rows = zip(*chunk, strict=True)
        lines.extend(chunk_lines)
        for index, cells in enumerate(zip(*chunk_rows, strict=True)):
            codes[index].extend(map(code_of[index].__getitem__, cells))
    if not lines:
        raise problem(path, header.first_line, "there are no rows under the header. Add some.")
    return [
        TextColumn(
            path,
            name,
            [clean_cell(text) for text in code_of[index]],
            np.frombuffer(codes[index], np.uint32),
            np.frombuffer(lines, np.uint32),
        )
        for index, name in enumerate(header.cells)
    ]
