"""Parses value cells exactly, in integer arithmetic, with either decimal mark."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushmeter.tables.batch import EXACT, MISSING, OUT_OF_RANGE, ROUNDED, Measurement
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import TextColumn
from hushmeter_core.channels import Channel

_MISSING = {"", "null", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "nil", "missing"}
_MISSING |= {"\\n", "-", "--", "\u2013", "\u2014", "?", "."}
_LONGEST_NUMBER = 200
_BEYOND_ANY_RANGE = 40  # as a power of ten
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '\u00a0\u2009\u202f\u2019"
_GRAMMARS = {
    mark: re.compile(
        rf"(?P<sign>[-+\u2212]?)(?=[{mark}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{other}{_SPACERS}])\d{{3}}(?:(?P=group)\d{{3}})*)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?:[eE](?P<exponent>[-+]?\d+))?",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}
_FITS_BOTH_MARKS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)


@dataclass(frozen=True)
class Marks:
    """What a column's unambiguous numbers show the point and the comma to be."""

    decimal: frozenset[str]
    grouping: frozenset[str]


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def is_number(text: str) -> bool:
    return _match(text) is not None


def find_marks(column: TextColumn) -> Marks:
    decimal, grouping = set(), set()
    for text in column.texts:
        if not _FITS_BOTH_MARKS.fullmatch(text) and (match := _match(text)):
            if match["fraction"] is not None:
                decimal.add(text[match.start("fraction") - 1])
            if match["group"]:
                grouping.add(match["group"])
    return Marks(frozenset(decimal), frozenset(grouping))


def parse_values(
    column: TextColumn,
    channel: Channel,
    power_of_ten: int,
    *,
    marks: Marks,
    marks_in_file: Sequence[Marks],
    separator: str,
) -> Measurement:
    """Scale each cell by 10^power_of_ten and to the channel's decimals."""
    may_be_thousands = power_of_ten < 0 or any(
        len(text) == 3 and text.isdigit() for text in column.texts
    )
    decimal_mark_for = {
        mark: _settle(mark, marks, marks_in_file, separator, may_be_thousands) for mark in ".,"
    }
    values = np.zeros(len(column.texts), np.int64)
    states = np.full(len(column.texts), MISSING, np.uint8)
    for code, text in enumerate(column.texts):
        if is_missing(text):
            continue
        if doubtful := _FITS_BOTH_MARKS.fullmatch(text):
            decimal_mark = decimal_mark_for[doubtful[1]]
            if decimal_mark is None:
                raise column.problem(
                    code,
                    f"{quoted(text)} in column {quoted(column.header)} may be a decimal or "
                    f"{text.replace(doubtful[1], '')}. Save the file with commas between cells, "
                    "decimal points and no thousands separators.",
                )
            match = _GRAMMARS[decimal_mark].fullmatch(text)
        else:
            match = _match(text)
        if match is None:
            raise column.problem(
                code,
                f"{quoted(text)} in column {quoted(column.header)} is not a number. "
                "Write one such as 0.483, leave the cell empty, or remove a column of text.",
            )
        value, was_rounded = _scaled(match, channel.decimals + power_of_ten)
        if channel.minimum <= value <= channel.maximum:
            values[code], states[code] = value, ROUNDED if was_rounded else EXACT
        else:
            states[code] = OUT_OF_RANGE
    return Measurement(channel, values[column.codes], states[column.codes])


def _match(text: str) -> re.Match[str] | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    return _GRAMMARS["."].fullmatch(text) or _GRAMMARS[","].fullmatch(text)


def _settle(
    mark: str, own: Marks, in_file: Sequence[Marks], separator: str, may_be_thousands: bool
) -> str | None:
    """The decimal mark of a number such as 1.234 that holds `mark`, or None if in doubt."""
    if mark in own.grouping:
        return None if mark in own.decimal else _OTHER_MARK[mark]
    shown = own.decimal or frozenset().union(*(each.decimal for each in in_file))
    if shown:
        return mark if shown == {mark} else None
    if separator == ",":
        return mark if mark == "." else None
    # Spreadsheets write semicolons where the comma is the decimal mark.
    usual = mark == "." or separator == ";"
    return mark if usual and not may_be_thousands else None


def _scaled(number: re.Match[str], power_of_ten: int) -> tuple[int, bool]:
    """The number times 10^power_of_ten, rounded half away from zero; and whether it had to be."""
    whole = number["whole"].replace(number["group"] or " ", "")
    fraction = number["fraction"] or ""
    magnitude, remainder = int(whole + fraction), 0
    power = power_of_ten + int(number["exponent"] or 0) - len(fraction)
    # The caps change no outcome, and keep 1e999999999 from being worked out.
    if power >= 0:
        magnitude *= 10 ** min(power, _BEYOND_ANY_RANGE)
    else:
        divisor = 10 ** min(-power, _LONGEST_NUMBER + 1)
        magnitude, remainder = divmod(magnitude, divisor)
        magnitude += 2 * remainder >= divisor
    return magnitude if number["sign"] in ("", "+") else -magnitude, remainder != 0
