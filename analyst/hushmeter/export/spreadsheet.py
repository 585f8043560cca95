"""CSV and workbooks in which a name stays what it is: no formula, no number, no date."""

import io
import math
import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from hushmeter.export.text import as_text, is_number, printable_lines
from hushmeter.result import Result
from hushmeter_core.errors import InputError

_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?)"
)
_FORMULA = re.compile(r"\s*[-=+@\uff0b\uff0d\uff1d\uff20]|[\t\r\n]")
# Where the list separator is a semicolon, a new cell starts after each one.
_INNER_FORMULA = re.compile(r'([;\t])(?=[\s"]*[-=+@])')
_CONVERTED = re.compile(
    rf"true|false|(?=\D*\d)([-+\d\s.,:/%$€£()]|(?<=\d)e(?=[-+]?\d)|[ap]m$|{_MONTH}\b|"
    rf"^{_MONTH}(?=\d))+",
    re.IGNORECASE,
)
# Read as what they are. From twelve digits on, a spreadsheet shows and saves 1.23457E+11.
_HARMLESS = re.compile(r"0|[1-9]\d{0,10}|\d{4}-\d\d(-\d\d( \d\d:\d\d(:\d\d)?)?)?|\d\d:\d\d(:\d\d)?")
_PADDED = re.compile(r"0\d")
_NAMES = ("meter", "cohort")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')

_SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767
_CELL_DIGITS = 15


def guarded(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run or convert."""
    text = _INNER_FORMULA.sub(r"\1'", text)
    converted = _CONVERTED.fullmatch(text) and not _HARMLESS.fullmatch(text)
    return f"'{text}" if converted or _FORMULA.match(text) else text


def guard_texts(result: Result) -> Result:
    def cell(column: str, value: object) -> object:
        # Outside the names, 03 is a month or an hour, which is meant as a number.
        if not isinstance(value, str) or (_PADDED.fullmatch(value) and column not in _NAMES):
            return value
        return guarded(value)

    rows = [tuple(map(cell, result.columns, row)) for row in result.rows]
    return Result([guarded(name) for name in result.columns], rows)


def csv_text(result: Result) -> str:
    """NULL is an empty field, and the empty text is `""`."""
    lines = (",".join(map(_field, row)) or '""' for row in (result.columns, *result.rows))
    return "".join(f"{line}\n" for line in lines)


def _field(value: object) -> str:
    text = as_text(value)
    return (
        '"' + text.replace('"', '""') + '"' if value == "" or _NEEDS_QUOTES.search(text) else text
    )


def workbook_bytes(result: Result) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    if len(result) > _SHEET_ROWS:
        raise InputError(f"a sheet holds {_SHEET_ROWS:,} rows, not {len(result):,}: use Parquet")
    rows = [[_cell_value(value) for value in row] for row in (result.columns, *result.rows)]
    book = Workbook(write_only=True)
    sheet = book.create_sheet("result")
    sheet.freeze_panes = "A2"
    for number, column in enumerate(zip(*rows[:100], strict=True), 1):
        longest = max(len(as_text(value)) for value in column)
        sheet.column_dimensions[get_column_letter(number)].width = min(longest + 3, 60)
    for row in rows:
        cells = [WriteOnlyCell(sheet, value) for value in row]
        for cell, value in zip(cells, row, strict=True):
            if isinstance(value, str):
                cell.data_type, cell.number_format = "s", "@"
        sheet.append(cells)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _cell_value(value: Any) -> Any:
    """A cell has no zone, and its number is a double: one with more digits goes in as text."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)
    if value is None or isinstance(value, bool | date):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else as_text(value)
    if is_number(value) and len(f"{Decimal(value):f}".replace(".", "").strip("-0")) <= _CELL_DIGITS:
        return value
    text = printable_lines(as_text(value))
    if len(text) > _CELL_CHARACTERS:
        raise InputError(f"a cell holds {_CELL_CHARACTERS:,} characters: use JSON or Parquet")
    return text
