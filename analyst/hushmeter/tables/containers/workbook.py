"""The sheets of an xlsx workbook as grids, streamed. Typed cells become unambiguous text."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import IO, Any

import openpyxl
from defusedxml import DefusedXmlException

from hushmeter.tables.cells import clean_row
from hushmeter.tables.containers.grid import Grid, Row, SheetBuilder
from hushmeter.tables.hints import Hints
from hushmeter.tables.limits import (
    HEADER_WITHIN_LINES,
    LARGEST_WORKBOOK,
    LARGEST_WORKBOOK_TEXTS,
    MOST_COLUMNS,
    check_cells,
    check_columns,
)
from hushmeter.tables.problems import Origin, quoted
from hushmeter.tables.sheet import Header, Sheet
from hushmeter_core.errors import InputError

_LAST_ROW = 1_048_576
_EXACT_DIGITS = 15


@contextmanager
def open_workbook(
    origin: Origin, file: IO[bytes], archive: zipfile.ZipFile, hints: Hints
) -> Iterator[list[Grid]]:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    held = sum(size for name, size in sizes.items() if not name.startswith("xl/worksheets/"))
    if sum(sizes.values()) > LARGEST_WORKBOOK or held > LARGEST_WORKBOOK_TEXTS:
        raise origin.refusal(
            "the workbook unpacks to over 1 GiB, or 128 MiB besides its sheets. Save it as CSV."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with _damage_refused(origin):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            for name in hints.sheet:
                if name not in sheets:
                    raise origin.refusal(
                        f"there is no sheet {quoted(name)}. "
                        f"Give --sheet one of {', '.join(map(quoted, sheets))}."
                    )
            visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
            yield [
                _Worksheet(
                    replace(origin, name=f"{origin.name}, sheet {quoted(name)}", counts_in="row"),
                    sheets[name],
                )
                for name in hints.sheet or visible
            ]


@contextmanager
def _damage_refused(origin: Origin) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its parser stumbles on
        hostile = isinstance(error.__cause__ or error, DefusedXmlException)
        fault = "declares XML entities" if hostile else "is damaged, or is not xlsx"
        raise origin.refusal(f"the workbook {fault}. Save it again, as xlsx or CSV.") from None


class _Worksheet:
    def __init__(self, origin: Origin, sheet: Any) -> None:
        self.origin = origin
        sheet.reset_dimensions()  # many writers state a wrong size, which would cut the data
        self._unread = self._all_rows(sheet)
        self._read: list[Row] = []
        for row in self._unread:
            self._read.append(row)
            if row.line > HEADER_WITHIN_LINES:
                break

    def top(self) -> dict[str, list[Row]]:
        cleaned = (row._replace(cells=clean_row(row.cells)) for row in self._read)
        return {",": [row for row in cleaned if row.cells]}

    def rows(self, separator: str) -> Iterator[Row]:
        return chain(self._read, self._unread)

    def sheet(self, header: Header) -> Sheet:
        builder, width = SheetBuilder(self.origin, header), len(header.cells)
        # Unlike in text, a cell beside the table cannot have shifted the others.
        builder.add_rows(
            row._replace(cells=(row.cells + [""] * width)[:width])
            for row in self.rows(header.separator)
            if row.line > header.last_line
        )
        return builder.finish()

    def _all_rows(self, sheet: Any) -> Iterator[Row]:
        cells = 0
        with _damage_refused(self.origin):
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                if line > _LAST_ROW:
                    raise self.origin.refusal(f"it goes past row {_LAST_ROW:,}. Save it as CSV.")
                cells += len(values)
                check_cells(self.origin, cells)
                if any(value is not None for value in values[MOST_COLUMNS:]):
                    check_columns(self.origin, line, len(values))
                if any(texts := [_text(value) for value in values[:MOST_COLUMNS]]):
                    yield Row(line, line, texts)


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        # Longer numbers have lost digits; the exponent makes that plain to the check of names.
        return f"{value:.{_EXACT_DIGITS}g}"
    if isinstance(value, datetime):
        if value.year > 1900:
            return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
        value -= datetime.combine(date(1899, 12, 31), time())  # 24:00 is day one
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.combine(date.min, time())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)
