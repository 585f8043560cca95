"""A row for each day, with a column for each slot."""

import pytest

from hushmeter_core.errors import InputError
from tables.files import FIRST, LONDON, csv_of, from_slot, only_column, readings, slot

CLOCKS = [f"{n // 2:02}:{n % 2 * 30:02}" for n in range(49)]
STARTS, DAY = CLOCKS[:48], list(range(1, 49))
SPRING, AUTUMN = slot("2013-03-31T00:00Z"), slot("2013-10-26T23:00Z")


def day_rows(headers, *days):
    rows = [("m", date, *values, *[""] * (len(headers) - len(values))) for date, values in days]
    return csv_of([("meter", "date", *headers), *rows])


def kwh(values):
    return [1000 * value for value in values]


HEADERS = {
    "starts": STARTS,
    "seconds": [f"{each}:00" for each in STARTS],
    "ends": CLOCKS[1:],
    "ends at 0:00": [*CLOCKS[1:48], "0:00"],
    "ranges": [f"{CLOCKS[n]} - {CLOCKS[n + 1]}" for n in range(48)],
    "am and pm": [f"{n // 2 % 12 or 12}:{n % 2 * 30:02} {'AP'[n // 24]}M" for n in range(48)],
    "four digits": [each.replace(":", "") for each in CLOCKS[1:]],
    "with units": [f"kWh {each}" for each in STARTS],
    "from zero": [f"hh_{n}" for n in range(48)],
    "from one": [str(n) for n in DAY],
    "room for the long day": [f"P{n:02}" for n in range(1, 51)],
}


@pytest.mark.parametrize("form", HEADERS)
def test_spellings_of_the_columns(read, form):
    table = read(day_rows(HEADERS[form], ("13/03/2013", DAY)))
    assert readings(table) == {("m", None, "kwh"): from_slot(FIRST, kwh(DAY))}


def test_columns_may_come_in_any_order_and_a_total_is_left_out(read):
    table = read(day_rows(["Total (Wh)", *STARTS[::-1]], ("2013-03-13", [1176, *DAY[::-1]])))
    assert only_column(table) == from_slot(FIRST, DAY)


def test_finer_columns_are_summed_and_coarser_ones_refused(read):
    text = day_rows(STARTS, ("2013-03-13", DAY))
    assert only_column(read(text, interval=3600)) == from_slot(FIRST // 2, kwh(range(3, 96, 4)))
    with pytest.raises(InputError, match=r"line 2: the readings last 30m.*--interval 30m"):
        read(text, interval=900)


@pytest.mark.parametrize(
    ("headers", "values"),
    [
        (STARTS, [1, 2, "", "", *DAY[2:46]]),
        (STARTS, [1, 2, 0, 0, *DAY[2:46]]),
        (HEADERS["ends"], [1, 2, "", "", *DAY[2:46]]),
        (HEADERS["from one"], [1, 2, "", "", *DAY[2:46]]),
        (HEADERS["from one"], DAY[:46]),
        (HEADERS["from one"], [*DAY[:46], 0, 0]),
        (HEADERS["room for the long day"], DAY[:46]),
    ],
)
def test_a_day_of_23_hours(read, headers, values):
    table = read(day_rows(headers, ("2013-03-31", values)), zone=LONDON)
    assert only_column(table) == from_slot(SPRING, kwh(DAY[:46]))


@pytest.mark.parametrize(
    ("headers", "values", "next_day"),
    [
        (HEADERS["room for the long day"], range(1, 51), DAY),
        ([*STARTS[:4], *STARTS[2:]], range(1, 51), [1, 2, 3, 4, "", "", *DAY[4:]]),
        ([*STARTS, "01:00.1", "01:30.1"], [1, 2, 3, 4, *range(7, 51), 5, 6], DAY),
    ],
)
def test_a_day_of_25_hours(read, headers, values, next_day):
    table = read(day_rows(headers, ("2013-10-27", values), ("2013-10-28", next_day)), zone=LONDON)
    assert only_column(table) == from_slot(AUTUMN, kwh([*range(1, 51), *DAY]))


@pytest.mark.parametrize(
    ("headers", "day", "message", "left"),
    [
        (STARTS, ("2013-03-31", DAY), "'01:00' of '2013-03-31' .*no such period.*--tz UTC", 46),
        (STARTS, ("2013-10-27", DAY), "'01:00' of '2013-10-27' happens twice.*--tz UTC", 46),
        (HEADERS["room for the long day"], ("2013-05-01", [1] * 50), "'P49' .*no such period", 48),
    ],
)
def test_columns_that_do_not_fit_the_day_are_refused_or_dropped(read, headers, day, message, left):
    with pytest.raises(InputError, match=f"line 2: column {message}"):
        read(day_rows(headers, day), zone=LONDON)
    assert read(day_rows(headers, day), zone=LONDON, clock_change="drop").summary.readings == left


def test_a_row_for_each_direction_and_unit(read):
    rows = [("7", "2013-03-13", "Import", "Wh", *DAY), ("7", "2013-03-13", "Export", "kWh", *DAY)]
    table = read(csv_of([("MPAN", "Date", "Type", "Unit", *STARTS), *rows]))
    assert readings(table) == {
        ("7", None, "kwh"): from_slot(FIRST, DAY),
        ("7", None, "kwh_export"): from_slot(FIRST, kwh(DAY)),
    }


def test_a_bad_cell_or_power_is_refused(read):
    with pytest.raises(InputError, match="line 3: 'oops' in column '00:00 to 23:30'"):
        read(day_rows(STARTS, ("2013-03-13", DAY), ("2013-03-14", [1, "oops"])))
    with pytest.raises(InputError, match="speaks of kW"):
        read(day_rows([f"{each} kW" for each in STARTS], ("2013-03-13", DAY)))
