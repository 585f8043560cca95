"""Parses one date and time as written."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone

from hushmeter.tables.hints import DateOrder

WRITE_ISO = "Write times as in 2013-03-01T00:30:00Z."

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
)
_MONTHS = {"mrt": 3, "mrz": 3} | {
    name[:length]: number
    for language in _MONTH_NAMES
    for number, name in enumerate(language.split(), 1)
    for length in (3, 4, len(name))
}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "aest": 10, "aedt": 11}
_ZONE_HOURS |= {"bst": 1, "wet": 0, "west": 1, "eet": 2, "eest": 3, "nzst": 12, "nzdt": 13}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?P<hour>\d\d?)"
    r"(?:(?P<colon>[:.]?)(?P<minute>\d\d)(?:(?P=colon)(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    rf" ?(?P<zone>{'|'.join(_ZONE_HOURS)})?"
    r" ?(?:(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>[0-5]\d))?)?"
)
_THEN_CLOCK = rf"(?:(?:t|_|,? | at ){_CLOCK})?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAME = r"(?P<name>[a-zä]{3,9})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_FORMS = [
    re.compile(_WEEKDAY + form, re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _THEN_CLOCK,
        rf"(?P<year>(?:19[7-9]|20\d)\d)(?P<month>\d\d)(?P<day>\d\d)(?:[t_ ]?(?=\d\d){_CLOCK})?",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark)" + _YEAR + _THEN_CLOCK,
        rf"{_DAY}\.?[-/ ]?{_NAME}[.,]?[-/ ]?{_YEAR}{_THEN_CLOCK}",
        rf"{_NAME}\.? {_DAY},? {_YEAR}{_THEN_CLOCK}",
        r"(?P<unix>1\d{9})(?:\.0*|(?:000){1,3})?",
        r"(?P<serial>[3-6]\d{4})(?:[.,](?P<share>\d+))?",
    )
]
_CLOCK_ALONE = re.compile(_CLOCK, re.ASCII)
_HALF_HOUR_ZONES_WEST = {timedelta(hours=hours) for hours in (2.5, 3.5, 4.5, 9.5)}
_SERIAL_EPOCH = date(1899, 12, 30)
_LONGEST_TIME = 64

Fields = dict[str, str]


def fields_of(text: str) -> Fields:
    """Empty if the text has the form of no date."""
    if len(text) <= _LONGEST_TIME:
        plain = " ".join(text.lower().split())
        for form in _FORMS:
            if match := form.fullmatch(plain):
                return match.groupdict("")
    return {}


def is_date(text: str) -> bool:
    """Whether it is a date by its looks alone, which a bare number never is."""
    fields = fields_of(text)
    return "year" in fields and not text.isdigit() and fields.get("name", "may") in _MONTHS


def time_of_day(text: str) -> int | None:
    """In seconds, if the text is a clock's time such as 0:30 or 1 PM, and nothing else."""
    match = _CLOCK_ALONE.fullmatch(" ".join(text.lower().split()))
    if not match or not (match["colon"] == ":" or match["half"]):
        return None
    try:
        return int(_elapsed(match.groupdict("")).total_seconds())
    except ValueError:
        return None


def moment(fields: Fields, order: DateOrder) -> datetime:
    """Naive unless the text gave an offset. Raises ValueError if there is no such time."""
    if not fields:
        raise ValueError
    if "unix" in fields:
        return datetime.fromtimestamp(int(fields["unix"]), UTC)
    if "serial" in fields:
        # Five decimals of a day, as spreadsheets show them, are good to half a second.
        seconds = round(float(f"0.{fields['share']}") * 86_400)
        return datetime.combine(_SERIAL_EPOCH, time()) + timedelta(int(fields["serial"]), seconds)
    year = fields["year"]
    if "first" not in fields:
        day = int(fields["day"])
        month = _MONTHS.get(fields["name"], 0) if "name" in fields else int(fields["month"])
    elif order == "year-first":
        year, month, day = fields["first"], int(fields["middle"]), int(year)
    elif order == "month-first":
        month, day = int(fields["first"]), int(fields["middle"])
    else:
        day, month = int(fields["first"]), int(fields["middle"])
    on = date(full_year(year), month, day)
    return datetime.combine(on, time(), _offset(fields)) + _elapsed(fields)


def full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 70 else 2000)


def _elapsed(fields: Fields) -> timedelta:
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
    # Times that went through floating point are a few milliseconds off.
    part = round(float(f"0.{fields['part']}"), 2) if fields["part"] else 0
    elapsed = timedelta(0, hour * 3600 + minute * 60 + second + part)
    if minute > 59 or second > 59 or elapsed > timedelta(days=1):
        raise ValueError
    return elapsed


def _offset(fields: Fields) -> timezone | None:
    if not fields["sign"]:
        return timezone(timedelta(hours=_ZONE_HOURS[fields["zone"]])) if fields["zone"] else None
    size = timedelta(hours=int(fields["hours"]), minutes=int(fields["minutes"] or 0))
    is_west = fields["sign"] == "-"
    # Offsets that no zone has come from periods, such as 00:00-00:30.
    odd_minutes = is_west and size % timedelta(hours=1) and size not in _HALF_HOUR_ZONES_WEST
    if odd_minutes or size > timedelta(hours=14):
        raise ValueError
    return timezone(-size if is_west else size)
