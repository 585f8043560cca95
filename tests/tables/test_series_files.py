"""A series is a level: it holds through a longer step, and is never summed."""

from zoneinfo import ZoneInfo

import pytest

from hushmeter.tables import Hints, read_series
from hushmeter_core.errors import InputError
from tables.files import FIRST, LONDON, after, csv_of, from_slot, slot, write


@pytest.fixture
def series(tmp_path):
    def series(text, decimals=None, zone="UTC", **hints):
        (path,) = write(tmp_path, [text])
        return read_series(
            path, interval=1800, zone=ZoneInfo(zone), decimals=decimals, hints=Hints(**hints)
        )

    return series


def every(minutes, *values):
    return csv_of([("ts", "price"), *((after(minutes * n), v) for n, v in enumerate(values))])


def levels(found):
    return list(zip(found.slots.tolist(), found.values.tolist(), strict=True))


@pytest.mark.parametrize(
    ("values", "asked", "decimals", "expected", "rounded"),
    [
        (("11.76", "-3.5"), None, 2, [1176, -350], False),
        (("12.000", "3"), None, 0, [12, 3], False),
        (("11.76", "-3.45"), 1, 1, [118, -35], True),
        (("0.1234567891", "1"), None, 9, [123_456_789, 10**9], True),
        (("250.30000000000001", "1"), None, 6, [250_300_000, 10**6], True),
    ],
)
def test_decimals_are_those_asked_or_needed(series, values, asked, decimals, expected, rounded):
    found = series(every(30, *values), asked)
    assert (levels(found), found.decimals) == (from_slot(FIRST, expected), decimals)
    assert (found.column, "rounded" in " ".join(found.notes)) == ("price", rounded)


def test_a_coarser_step_holds_but_not_across_a_gap(series):
    found = series(every(60, 1, 2, "", 4))
    assert levels(found) == from_slot(FIRST, [1, 1, 2, 2]) + from_slot(FIRST + 6, [4, 4])
    assert found.notes == (
        "1 value was missing.",
        "A value lasts 1h, and holds for each slot that it covers.",
        "2 slots were left without a value, between the first and the last.",
    )


def test_a_daily_value_holds_for_a_day_of_any_length(series):
    found = series("date;°C\n30.03.2013;1,5\n31.03.2013;2\n01.04.2013;3", zone=LONDON)
    assert levels(found) == from_slot(slot("2013-03-30T00:00Z"), [15] * 48 + [20] * 46 + [30] * 48)


def test_a_monthly_value_holds_to_the_end_of_its_month(series):
    found = series("from,rate\n2013-01-01,1\n2013-02-01,2\n2013-03-01,3", zone=LONDON)
    months = [1] * 31 * 48 + [2] * 28 * 48 + [3] * (31 * 48 - 2)
    assert levels(found) == from_slot(slot("2013-01-01T00:00Z"), months)


def test_stated_periods_may_be_irregular(series):
    rows = [(after(0), after(90), 1, "x"), (after(90), after(120), 2, "y")]
    found = series(csv_of([("valid_from", "valid_to", "rate", "name"), *rows]))
    assert levels(found) == from_slot(FIRST, [1, 1, 1, 2])
    assert found.notes[-1].startswith("A value lasts from 30m to 90m,")


def test_two_rows_show_no_step_and_the_summary_names_the_flag(series):
    assert "--step 1d" in " ".join(series(every(1440, 1, 2)).notes)
    assert len(series(every(1440, 1, 2), step=86_400).slots) == 96


def test_finer_values_that_agree_are_one_level(series):
    assert levels(series(every(15, 5, 5, 6, 6))) == from_slot(FIRST, [5, 6])


def test_one_of_several_columns_is_chosen_by_flag(series):
    text = f"ts,net,gross\n{after(0)},10,12\n"
    with pytest.raises(InputError, match=r"'net', 'gross'. Name it with --value-column"):
        series(text)
    assert levels(series(text, value_column=("gross",))) == [(FIRST, 12)]


@pytest.mark.parametrize(
    ("text", "decimals", "message"),
    [
        (every(15, 5, 6), None, "line 3: .* has '6' here, but '5' at .*line 2.*--duplicates"),
        (every(30, 1, "3e9"), None, "line 3: '3e9' is too large"),
        (every(30, 1, 3), 9, "line 3: '3' is too large: with 9 decimals"),
        (every(45, 1, 2, 3), None, "line 2: the 45m from .* are not whole slots"),
        (every(30, "", ""), None, "has no values"),
        (every(30, 1, "dear"), None, "line 3: 'dear' .* is not a number"),
        ("from,to,rate\n2013-01-01,9999-01-01,1", None, "line 2: .*more than 10,000,000 slots"),
    ],
)
def test_what_is_no_series_is_refused(series, text, decimals, message):
    with pytest.raises(InputError, match=message):
        series(text, decimals)
