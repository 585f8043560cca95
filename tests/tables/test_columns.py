"""Columns are found by name or contents, and flags override."""

import pytest

from hushmeter_core.errors import InputError
from tables.files import FIRST, LONDON, after, csv_of, from_slot, notes, only_column, readings, slot

T0, T1 = after(0), after(30)
TWO = from_slot(FIRST, [1000, 2000])


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,kWh\n13/03/2013,0:00,1\n13/03/2013,0:30,2",
        "Date,Time,kWh\n2013-03-13 00:00:00,12:00 AM,1\n2013-03-13 00:00:00,12:30 AM,2",
        "Day,Band,kWh\n2013-03-13,00:00-00:30,1\n2013-03-13,00:30-01:00,2",
        "DATE,START TIME,END TIME,USAGE,UNITS\n3/13/13,0:00,0:29,1,kWh\n3/13/13,0:30,0:59,2,kWh",
        f"Consumption (kWh),Start,End\n1,{T0},{T1}\n2,{T1},{after(60)}",
        f"Interval ending,kWh\n{T1},1\n{after(60)},2",
        "date,time,kwh\n2013-03-13,1899-12-30 00:00:00,1\n2013-03-13,1899-12-30 00:30:00,2",
        "ts,time zone,kwh\n2013-03-13 01:00,+01:00,1\n2013-03-13 00:30,UTC,2",
        f"ts,tz,kwh\n{T0},Europe/Paris,1\n{T1},Europe/Paris,2",
        f"Quand,Wh\n{T0},1000\n{T1},2000",
        f"id,ts,kwh,year\n1,{T0},1,2013\n2,{T1},2,2013",
        f"local time,time (UTC),kwh\n2013-03-13 01:00,{T0},1\n2013-03-13 01:30,{T1},2",
        f"ts,value,unit\n{T0},1,kWh\n{T1},2000,Wh",
        f"ts,energy\n,Wh\n{T0},1000\n{T1},2000",
        f"ts,kwh,state\n{T0},1,exported\n{T1},2,exported",
    ],
)
def test_a_file_of_one_meter_is_named_after_itself(read, text):
    table = read(text)
    assert readings(table) == {("a", None, "kwh"): TWO}
    assert "names no meter, so it is called 'a'" in notes(table)


@pytest.mark.parametrize(
    ("header", "names"),
    [("Customer", "12"), ("id", "12"), ("Compteur", ("AB12", "AB13")), ("Wer", ("Ann", "Bo"))],
)
def test_the_meter_is_found_without_its_usual_name(read, header, names):
    rows = [(name, time, value) for name in names for time, value in ((T0, 1), (T1, 2))]
    table = read(csv_of([(header, "Wann", "kWh"), *rows]))
    assert readings(table) == {(name, None, "kwh"): TWO for name in names}


def test_flags_choose_every_column(read):
    text = f"meter,box,area,ts,seen,a,b\nx,m,elm,{T1},{T0},1500,7\n"
    table = read(
        text,
        meter_column="BOX",
        cohort_column="area",
        time_column=("seen",),
        value_column=("a=kwh_export",),
        unit="Wh",
    )
    assert readings(table) == {("m", "elm", "kwh_export"): [(FIRST, 1500)]}


def test_a_column_for_each_meter(read):
    table = read(f"ts,north 1,007,remark\n{T0},1,,x\n{T1},2,3,", column_per_meter=True)
    assert readings(table) == {
        ("north 1", None, "kwh"): TWO,
        ("007", None, "kwh"): [(FIRST + 1, 3000)],
    }


def test_a_column_may_tell_import_from_export(read):
    table = read(f"meter,ts,flow,kwh\nm,{T0},Import,1\nm,{T0},Export,3\nm,{T1},Import,2")
    assert readings(table) == {("m", None, "kwh"): TWO, ("m", None, "kwh_export"): [(FIRST, 3000)]}


def test_directions_are_never_taken_for_meters(read):
    table = read(f"ts,flow,kwh\n{T0},Import,1\n{T0},Export,3")
    assert set(readings(table)) == {("a", None, "kwh"), ("a", None, "kwh_export")}
    with pytest.raises(InputError, match=r"line 3: .* is 3 here, but 1 at"):
        read(f"ts,flow,kwh\n{T0},Consumption,1\n{T0},Generation,3")


def test_a_closing_midnight_belongs_to_the_date_beside_it(read):
    table = read("date,end time,kwh\n2013-03-13,23:30,1\n2013-03-13,0:00,2\n2013-03-14,0:30,3")
    assert only_column(table) == from_slot(FIRST + 46, [1000, 2000, 3000])


@pytest.mark.parametrize(("day", "count"), [("03-31", 46), ("07-01", 48), ("10-27", 50)])
def test_settlement_periods_count_from_local_midnight(read, day, count):
    rows = [(f"2013-{day}", period, period) for period in range(1, count + 1)]
    table = read(csv_of([("Settlement Date", "Settlement Period", "Wh"), *rows]), zone=LONDON)
    midnight = slot(f"2013-{day}T00:00+0{int(count > 46)}:00")
    assert only_column(table) == from_slot(midnight, range(1, count + 1))


HOURS_BY_THE_CLOCK = csv_of([("date", "hour", "kwh"), *(("2013-10-27", h, 1) for h in range(24))])
DOUBTS = [
    ("ts,kwh\n01/02/2013,1", "line 2: .*--dates", {"dates": "month-first"}, ("01-02", 1000)),
    ("ts,kwh\n01/02/2013,1", "line 2: .*--dates", {"dates": "day-first"}, ("02-01", 1000)),
    ("ts,kwh\n13/03/14,1", "line 2: .*--dates", {"dates": "year-first"}, ("03-14", 1000)),
    (f"ts;Wh\n{T0};1.234", "line 2: .*--decimal-mark", {"decimal_mark": "comma"}, ("03-13", 1234)),
    (f"ts;Wh\n{T0};1.234", "line 2: .*--decimal-mark", {"decimal_mark": "point"}, ("03-13", 1)),
    (f"ts,kwh\n{T0},1\n{T0},2", "line 3: .*--duplicates", {"duplicates": "first"}, ("03-13", 1000)),
    (f"ts,kwh\n{T0},1\n{T0},2", "line 3: .*--duplicates", {"duplicates": "last"}, ("03-13", 2000)),
    (f"ts,kwh\n{T0},1\n{T0},2", "line 3: .*--duplicates", {"duplicates": "sum"}, ("03-13", 3000)),
    (f"ts,mwh\n{T0},0.002", "line 1: .*--unit", {"unit": "MWh"}, ("03-13", 2000)),
    (f"Mean kW\nts,usage\n{T0},3", "line 2: .*kW.*--unit", {"unit": "kW"}, ("03-13", 1500)),
    (f"ts,usage,type\n{T0},3,Import (kW)", "'type' .*--unit", {"unit": "kW"}, ("03-13", 1500)),
    (f"ts,value,unit\n{T0},301,W", "line 2: .*--unit", {"unit": "W"}, ("03-13", 151)),
    (f"ts,value\n{T0},1", "series add.*--meter NAME", {"meter": "m"}, ("03-13", 1000)),
    (f"ts,kwh,Wh\n{T0},1,2", "--value-column", {"value_column": ("Wh",)}, ("03-13", 2)),
    (f"a,b,kwh\n{T1},{T0},1", "--time-column", {"time_column": ("b",)}, ("03-13", 1000)),
]


@pytest.mark.parametrize(("text", "message", "flags", "expected"), DOUBTS)
def test_a_doubt_names_the_flag_that_settles_it(read, text, message, flags, expected):
    with pytest.raises(InputError, match=message):
        read(text)
    assert only_column(read(text, **flags)) == [(slot(f"2013-{expected[0]}T00:00Z"), expected[1])]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (f"meter,ts,kwh\na,{T0},1\nb,{T0},1", {"meter": "m"}, "--meter is for a file of one"),
        (f"ts,kwh\n{T0},1", {"meter_column": "x"}, "no column 'x'. Give --meter-column one of"),
        (f"ts,kwh\n{T0},1", {"mean": ("volts",)}, "no channel 'volts'"),
        (f"ts,kwh\n{T0},0.5", {"decimal_mark": "comma"}, "not a number with a decimal comma"),
        (f"ts,kwh\n,Wh\n{T0},1", {}, "line 2: 'kwh' has the unit 'Wh' under it"),
        (f"start,end,kwh\n{T1},{after(15)},1", {}, "line 2: .* which is no later"),
        (f"ts,flow,kwh\n{T0},import,1\n{T0},export,1\n{T0},net,0", {}, "line 4: 'net' .*neither"),
        (HOURS_BY_THE_CLOCK, {"zone": LONDON}, "line 25: .* has 25 periods of 1h .*--tz"),
        ("ts,tz,kwh\n2013-03-13 01:00,Europe/Paris,1", {}, "line 2: .* is no offset .*--tz"),
        (f"ts,Cumulative kWh\n{T0},1", {}, "running total.*--value-column"),
        ("date,time,kwh\n2013-03-13,1,1\n2013-03-13,2,1", {}, "no whole day.*--step"),
        ("LCLid,Acorn\nMAC1,A", {}, "hushmeter enroll --csv"),
    ],
)
def test_what_cannot_be_meant_is_refused(read, text, flags, message):
    with pytest.raises(InputError, match=message):
        read(text, **flags)


def test_what_looks_like_watt_hours_is_remarked_on(read):
    assert "--unit Wh" in notes(read(f"meter,ts,value\nm,{T0},483"))
    assert "--unit Wh" not in notes(read(f"meter,ts,value\nm,{T0},0.483"))


def test_a_legacy_encoding_is_noted_and_can_be_named(read):
    text = f"meter,ts,kwh\nŁódź,{T0},1".encode("cp1250")
    assert "read as Windows-1252" in notes(read(text))
    assert read(text, encoding="cp1250").households[0].meter == "Łódź"
    with pytest.raises(InputError, match="there is no encoding 'zip'"):
        read(text, encoding="zip")
