"""The sheets of an xlsx workbook as grids. Typed cells become unambiguous text."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import takewhile
from typing import IO
from xml.parsers import expat

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hushmeter.tables.cells import clean_row
from hushmeter.tables.containers.grid import Grid, Row, SheetBuilder
from hushmeter.tables.containers.workbook_size import check_size
from hushmeter.tables.hints import Hints
from hushmeter.tables.limits import HEADER_WITHIN_LINES
from hushmeter.tables.problems import Origin, quoted
from hushmeter.tables.sheet import Header, Sheet

_EXACT_DIGITS = 15
# 24:00 is stored as the number 1, and so looks like the first day of the calendar.
_DAY_ONE = (date(1900, 1, 1), date(1899, 12, 31))


def open_workbook(
    origin: Origin, file: IO[bytes], archive: zipfile.ZipFile, hints: Hints
) -> list[Grid]:
    with _damage_refused(origin):
        if "xl/workbook.xml" not in archive.namelist():
            raise CalamineError  # such as xlsb, whose size cannot be checked
        check_size(origin, archive)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            names = [each.name for each in sheets]
            for name in hints.sheet:
                if name not in names:
                    raise origin.refusal(
                        f"there is no sheet {quoted(name)}. "
                        f"Give --sheet one of {', '.join(map(quoted, names))}."
                    )
            visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            return [_Worksheet(origin, book.get_sheet_by_name(n)) for n in hints.sheet or visible]


@contextmanager
def _damage_refused(origin: Origin) -> Iterator[None]:
    try:
        yield
    except (CalamineError, expat.ExpatError, RuntimeError, LookupError):
        raise origin.refusal(
            "the workbook is damaged, or is not xlsx. Save it again, as xlsx or CSV."
        ) from None


class _Worksheet:
    def __init__(self, book: Origin, sheet: CalamineSheet) -> None:
        name = f"{book.name}, sheet {quoted(sheet.name)}"
        self.origin, self._sheet = replace(book, name=name, counts_in="row"), sheet

    def top(self) -> dict[str, list[Row]]:
        rows = takewhile(lambda row: row.line <= HEADER_WITHIN_LINES + 1, self.rows(","))
        cleaned = (row._replace(cells=clean_row(row.cells)) for row in rows)
        return {",": [row for row in cleaned if row.cells]}

    def rows(self, separator: str) -> Iterator[Row]:
        """From the first column that holds anything."""
        for line, values in enumerate(self._sheet.iter_rows() if self._sheet.start else (), 1):
            if any(texts := [_text(value) for value in values]):
                yield Row(line, line, texts)

    def sheet(self, header: Header) -> Sheet:
        builder, width = SheetBuilder(self.origin, header), len(header.cells)
        # Unlike in text, a cell beside the table cannot have shifted the others.
        builder.add_rows(
            Row(line, line, cells[:width])
            for line, _, cells in self.rows(header.separator)
            if line > header.last_line
        )
        return builder.finish()


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        # Longer numbers have lost digits; the exponent makes that plain to the check of names.
        return f"{value:.{_EXACT_DIGITS}g}"
    if value in _DAY_ONE:
        return "24:00"
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.combine(date.min, time())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)
