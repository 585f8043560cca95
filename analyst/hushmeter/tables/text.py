"""Turns a file's bytes into lines of text, in one pass, whatever saved it."""

import codecs
import io
import re
import unicodedata
from collections.abc import Generator
from pathlib import Path

from hushmeter.tables.problems import problem
from hushmeter_core.errors import InputError

LONGEST_LINE = 65_536

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF document",
}
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_SPREADSHEET_TEXT = re.compile(r'="(.*)"')
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a"))
_FULL_WIDTH_NUMERALS = {ord(plain) + 0xFEE0: plain for plain in "0123456789+-.,:/"}
_SAVE_AS_CSV = "Save the readings as a plain CSV file in UTF-8."


def read_lines(path: Path) -> Generator[str, None, None]:
    """Yield the lines. Bytes that are not UTF-8 stay escaped, for `clean_cell` to decode."""
    try:
        with path.open("rb") as file:
            encoding = _encoding(path, file.peek(64))
            errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
            with io.TextIOWrapper(file, encoding, errors) as text:
                number = 0
                while line := text.readline(LONGEST_LINE + 1):
                    number += 1
                    if "\0" in line or len(line) > LONGEST_LINE:
                        raise _not_a_line(path, number, line)
                    yield line
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Check the path.") from None
    except OSError as error:
        if isinstance(error, IsADirectoryError):
            raise InputError(f"{path}: this is a folder. Name the CSV files in it.") from None
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from None
    except UnicodeError:
        raise InputError(f"{path}: the text is damaged or cut short. {_SAVE_AS_CSV}") from None


def clean_cell(cell: str) -> str:
    """The text that a person sees in the cell."""
    if not cell.isascii():
        if _UNDECODED_BYTE.search(cell):
            cell = cell.encode("utf-8", "surrogateescape").decode("cp1252", "replace")
        cell = unicodedata.normalize("NFC", cell).translate(_FULL_WIDTH_NUMERALS)
    cell = cell.translate(_INVISIBLE).strip()
    if cell.startswith("=") and (literal := _SPREADSHEET_TEXT.fullmatch(cell)):
        return literal[1].strip()
    return cell


def _encoding(path: Path, start: bytes) -> str:
    for marks, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(marks):
            return encoding
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise InputError(f"{path}: this is {kind}, not CSV text. {_SAVE_AS_CSV}")
    # Without a mark, UTF-16 shows as a zero in every other byte.
    even, odd = start[0:8:2], start[1:8:2]
    if len(odd) == 4 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) == 4 and all(odd) and not any(even):
        return "utf-16-be"
    return "utf-8-sig"


def _not_a_line(path: Path, number: int, line: str) -> InputError:
    if "\0" in line:
        return problem(path, number, f"this is binary data, not CSV text. {_SAVE_AS_CSV}")
    return problem(
        path,
        number,
        f"the line is longer than {LONGEST_LINE:,} characters. Put each row on a line of its own.",
    )
