"""Parses a column of dates and times as written, and finds out whether day or month is first."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone

from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import TextColumn
from hushmeter_core.errors import InputError

WRITE_ISO = "Write times as in 2013-03-01T00:30:00Z."

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?:(?:t|_|,? )(?P<hour>\d\d?)"
    r"(?:(?P<colon>[:.]?)(?P<minute>\d\d)(?:(?P=colon)(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>[0-5]\d))?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(_WEEKDAY + form + _CLOCK, re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark)" + _YEAR,
        r"(?P<day>\d\d?)\.?[-/ ]?(?P<name>[a-z]{3,9})[.,]?[-/ ]?" + _YEAR,
        r"(?P<name>[a-z]{3,9})\.? (?P<day>\d\d?),? " + _YEAR,
    )
]
_HALF_HOUR_ZONES_WEST = {timedelta(hours=hours) for hours in (2.5, 3.5, 4.5, 9.5)}

_Fields = dict[str, str]


@dataclass(frozen=True)
class _NumericDate:
    """A date such as 01/03/13, and the first text that holds it."""

    first: str
    middle: str
    year: str
    mark: str
    code: int


def parse_times(column: TextColumn) -> list[datetime | None]:
    """Each of the column's texts: naive where it has no offset, None where it is empty."""
    day_first = _day_comes_first(column)
    times: list[datetime | None] = []
    for code, text in enumerate(column.texts):
        try:
            times.append(_moment(_fields(text), day_first) if text else None)
        except (ValueError, OverflowError):
            raise _unreadable(column, code) from None
    return times


def _unreadable(column: TextColumn, code: int) -> InputError:
    return column.problem(code, f"{quoted(column.texts[code])} is not a date and time. {WRITE_ISO}")


def _fields(text: str) -> _Fields:
    plain = " ".join(text.lower().split())
    for form in _FORMS:
        if match := form.fullmatch(plain):
            return match.groupdict("")
    return {}


def _moment(fields: _Fields, day_first: bool) -> datetime:
    if not fields:
        raise ValueError
    if "first" in fields:
        day, month = int(fields["first"]), int(fields["middle"])
        if not day_first:
            day, month = month, day
    else:
        day = int(fields["day"])
        month = _MONTHS.get(fields["name"], 0) if "name" in fields else int(fields["month"])
    on = date(_full_year(fields["year"]), month, day)
    return datetime.combine(on, time(), _offset(fields)) + _time_of_day(fields)


def _full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 70 else 2000)


def _time_of_day(fields: _Fields) -> timedelta:
    hour, minute, second = (int(fields[name] or 0) for name in ("hour", "minute", "second"))
    if fields["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if fields["half"] == "p" else 0)
    # 12.50 may be a fraction of an hour, and 130 may be 1:30 or 13:0.
    if (fields["colon"] == "." and not fields["second"]) or (
        fields["minute"] and not fields["colon"] and len(fields["hour"]) == 1
    ):
        raise ValueError
    # Any fraction of a second is off every grid; its size does not matter.
    elapsed = timedelta(0, hour * 3600 + minute * 60 + second, bool(fields["part"].strip("0")))
    if minute > 59 or second > 59 or elapsed > timedelta(days=1):
        raise ValueError
    return elapsed


def _offset(fields: _Fields) -> timezone | None:
    if not (fields["sign"] or fields["utc"]):
        return None
    size = timedelta(hours=int(fields["hours"] or 0), minutes=int(fields["minutes"] or 0))
    is_west = fields["sign"] == "-"
    # Offsets that no zone has come from periods, such as 00:00-00:30.
    odd_minutes = is_west and size % timedelta(hours=1) and size not in _HALF_HOUR_ZONES_WEST
    if odd_minutes or size > timedelta(hours=14):
        raise ValueError
    return timezone(-size if is_west else size)


def _day_comes_first(column: TextColumn) -> bool:
    dates = _numeric_dates(column)
    by_day = next((each for each in dates if int(each.middle) <= 12 < int(each.first)), None)
    by_month = next((each for each in dates if int(each.first) <= 12 < int(each.middle)), None)
    if by_day and by_month:
        raise column.problem(
            by_month.code,
            f"{quoted(column.texts[by_month.code])} has the month first, but "
            f"{quoted(column.texts[by_day.code])} on line {column.line_of(by_day.code)} has the "
            f"day first. {WRITE_ISO}",
        )
    if by_month:
        return False
    if dates and _year_may_come_first(dates):
        raise column.problem(
            dates[0].code,
            f"{quoted(column.texts[dates[0].code])} may have the year first or last. {WRITE_ISO}",
        )
    for each in [] if by_day else dates:
        first, middle = int(each.first), int(each.middle)
        # No locale writes the month first with dots.
        if each.mark != "." and first != middle and max(first, middle) <= 12:
            raise column.problem(
                each.code,
                f"{quoted(column.texts[each.code])} may have the day or the month first, and no "
                f"date in the file settles it. {WRITE_ISO}",
            )
    return True


def _numeric_dates(column: TextColumn) -> list[_NumericDate]:
    found: dict[tuple[str, str, str, str], int] = {}
    for code, text in enumerate(column.texts):
        if not text[:4].isdigit() and "first" in (fields := _fields(text)):
            key = fields["first"], fields["middle"], fields["year"], fields["mark"]
            found.setdefault(key, code)
    return [_NumericDate(*key, code) for key, code in found.items()]


def _year_may_come_first(dates: list[_NumericDate]) -> bool:
    """Whether dates such as 13/03/14 lie at least as close together when read year first."""
    if any(len(each.first) != 2 or len(each.year) != 2 or each.mark == "." for each in dates):
        return False
    try:
        first = [date(_full_year(d.first), int(d.middle), int(d.year)) for d in dates]
        last = [date(_full_year(d.year), int(d.middle), int(d.first)) for d in dates]
    except ValueError:
        return False
    return first != last and max(first) - min(first) <= max(last) - min(last)
