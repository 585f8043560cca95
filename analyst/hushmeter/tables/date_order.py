"""Finds out whether dates such as 01/03/13 have the day, the month or the year first."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from hushmeter.tables.dates import WRITE_ISO, fields_of, full_year, moment
from hushmeter.tables.hints import DateOrder
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import TextColumn
from hushmeter_core.errors import InputError


@dataclass(frozen=True)
class _NumericDate:
    """A date, and the first text that holds it."""

    first: str
    middle: str
    year: str
    mark: str
    column: TextColumn
    code: int

    @property
    def shown(self) -> str:
        return quoted(self.column.texts[self.code])

    def problem(self, message: str) -> InputError:
        return self.column.problem(self.code, f"{self.shown} {message}")


def find_order(columns: Sequence[TextColumn]) -> DateOrder:
    dates = _numeric_dates(columns)
    by_day = next((each for each in dates if int(each.middle) <= 12 < int(each.first)), None)
    by_month = next((each for each in dates if int(each.first) <= 12 < int(each.middle)), None)
    if by_day and by_month:
        raise by_month.problem(
            f"has the month first, but {by_day.shown} on line "
            f"{by_day.column.line_of(by_day.code)} has the day first. {WRITE_ISO}"
        )
    if dates and all(max(int(each.first), int(each.middle)) > 12 for each in dates):
        _check_none_was_swapped(dates, "month-first" if by_month else "day-first")
    if by_month:
        return "month-first"
    if dates and _year_may_come_first(dates):
        raise dates[0].problem(
            "may have the year first or last. "
            "Say which with --dates day-first, month-first or year-first."
        )
    for each in [] if by_day else dates:
        first, middle = int(each.first), int(each.middle)
        # No locale writes the month first with dots.
        if each.mark != "." and first != middle and max(first, middle) <= 12:
            raise each.problem(
                "may have the day or the month first, and no date in the file settles it. "
                "Say which with --dates day-first or --dates month-first."
            )
    return "day-first"


def _numeric_dates(columns: Sequence[TextColumn]) -> list[_NumericDate]:
    found: dict[tuple[str, str, str, str], _NumericDate] = {}
    for column in columns:
        for code, text in enumerate(column.texts):
            if not text[:4].isdigit() and "first" in (fields := fields_of(text)):
                key = fields["first"], fields["middle"], fields["year"], fields["mark"]
                if key not in found:
                    found[key] = _NumericDate(*key, column, code)
    return list(found.values())


def _check_none_was_swapped(dates: list[_NumericDate], order: DateOrder) -> None:
    """A spreadsheet of the other order converts the dates that it can, wrongly, and no others."""
    column = dates[0].column
    try:
        left = [moment(fields_of(each.column.texts[each.code]), order).date() for each in dates]
        typed = {
            date.fromisoformat(text[:10]) for text in column.texts if text[4:5] == text[7:8] == "-"
        }
        swapped = {each.replace(month=each.day, day=each.month) for each in typed}
    except (ValueError, OverflowError):
        return
    spans = [max([*days, *left]) - min([*days, *left]) for days in (swapped, typed)]
    if any(each.day != each.month for each in typed) and spans[0] <= spans[1]:
        raise dates[0].problem(
            "is text, but the dates up to the 12th were converted, so a spreadsheet may have "
            "swapped their day and month. Import the original file; or, if they are right, "
            f"use --dates {order}."
        )


def _year_may_come_first(dates: list[_NumericDate]) -> bool:
    """Whether dates such as 13/03/14 lie at least as close together when read year first."""
    if any(len(each.first) != 2 or len(each.year) != 2 or each.mark == "." for each in dates):
        return False
    try:
        first = [date(full_year(d.first), int(d.middle), int(d.year)) for d in dates]
        last = [date(full_year(d.year), int(d.middle), int(d.first)) for d in dates]
    except ValueError:
        return False
    return first != last and max(first) - min(first) <= max(last) - min(last)
