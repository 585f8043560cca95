"""Takes off a cell whatever a person would not see in it."""

import re
import unicodedata

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_SPREADSHEET_TEXT = re.compile(r'="(.*)"|=(\d+)')
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a"))
_FULL_WIDTH_NUMERALS = {ord(plain) + 0xFEE0: plain for plain in "0123456789+-.,:/"}


def clean_cell(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        if is_legacy(cell):
            cell = cell.encode("utf-8", "surrogateescape").decode("cp1252", "replace")
        cell = unicodedata.normalize("NFC", cell).translate(_FULL_WIDTH_NUMERALS | _INVISIBLE)
        cell = cell.replace("\xa0", " ").strip("\0")
    cell = cell.strip()
    if cell.startswith("=") and (literal := _SPREADSHEET_TEXT.fullmatch(cell)):
        return (literal[1] or literal[2] or "").strip()
    return cell


def is_legacy(cell: str) -> bool:
    """Whether the cell holds bytes that are not UTF-8, which decoding has left escaped."""
    return not cell.isascii() and _UNDECODED_BYTE.search(cell) is not None


def clean_row(row: list[str]) -> list[str]:
    """Without the blank cells at its end."""
    end = len(row)
    while end and not (row[end - 1] and clean_cell(row[end - 1])):
        end -= 1
    return [clean_cell(cell) for cell in row[:end]]


def is_remark(first_cell: str) -> bool:
    """A comment, or the fence of a table copied from a page."""
    return first_cell.startswith(("#", "```"))
