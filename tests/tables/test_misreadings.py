"""Files that are easily read as something else."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from hushmeter_core.errors import InputError
from tables.files import FIRST, LONDON, after, csv_of, from_slot, notes, only_column, readings, slot

NOON = slot("2013-07-14T12:00Z")


@pytest.mark.parametrize(
    ("title", "header", "clock"),
    [
        ("", "Time (UTC) start", "12:00"),
        ("", "StartUTCTime", "12:00"),
        ("", "Timestamp UTC (end of period)", "12:30"),
        ("", "UTC+10 time", "22:00"),
        ("", "Timestamp (GMT-03:30)", "08:30"),
        ("", "datetime (Europe/Berlin)", "14:00"),
        ("", "Time (GMT/BST)", "13:00"),
        ("", "Time (CET)", "14:00 CEST"),
        ("", "ts", "13:00 BST"),
        ("All times are in UTC", "ts", "12:00"),
        ("Time zone: Europe/Paris", "ts", "14:00"),
        ("Times exported 2013-08-01 09:00 UTC", "ts", "13:00"),
        ("", "Interval end (UTC+2)", "14:30"),
        ("", "usage_end_time", "13:30"),
        ("", "DeliveryEnd", "13:30"),
        ("", "Ende", "13:30"),
        ("", "Eindtijd", "13:30"),
        ("", "Calendar time", "13:00"),
    ],
)
def test_what_a_file_says_of_its_times_is_heeded(read, title, header, clock):
    table = read(f"{title}\nmeter,{header},kwh\nm,2013-07-14 {clock},1", zone=LONDON)
    assert only_column(table) == [(NOON, 1000)]


def test_a_foreign_abbreviation_needs_the_zone(read):
    text = "meter,Time (CET),kwh\nm,2013-07-14 14:00,1"
    with pytest.raises(InputError, match=r"line 2: .* in CET, .*--tz"):
        read(text)
    assert only_column(read(text, tz=ZoneInfo("Europe/Paris"))) == [(NOON, 1000)]
    assert only_column(read(text, zone="Europe/Paris")) == [(NOON, 1000)]


def test_a_day_that_runs_up_to_midnight_may_be_stamped_at_the_ends(read):
    clocks = [f"{n // 2:02}:{n % 2 * 30:02}" for n in range(1, 49)]
    text = csv_of([("meter", "date", "time", "kwh"), *(("m", "2013-03-13", c, 1) for c in clocks)])
    with pytest.raises(InputError, match=r"line 49: .*24:00.*--stamps end"):
        read(text)
    assert only_column(read(text, stamps="end")) == from_slot(FIRST, [1000] * 48)
    assert only_column(read(text, stamps="start")) == from_slot(FIRST + 1, [1000] * 48)
    assert "--stamps end" in notes(read(text.replace("13,24:00", "14,00:00")))


def test_a_minute_column_belongs_to_the_hour(read):
    rows = [("m", "2013-03-13", n // 2, n % 2 * 30, 1) for n in range(4)]
    table = read(csv_of([("meter", "date", "hour", "minute", "kwh"), *rows]), interval=3600)
    assert only_column(table) == from_slot(FIRST // 2, [2000, 2000])
    assert "left out" not in notes(table)


@pytest.mark.parametrize(
    "values",
    [[500.1, 500.4, 500.5, 501.2], [n * n / 10 for n in range(48)], [9001, 9003, 9004, 9009]],
)
def test_a_running_total_is_not_stored_as_energy(read, values):
    rows = [("m", after(30 * n), value) for n, value in enumerate(values)]
    text = csv_of([("meter", "ts", "Meter reading (kWh)"), *reversed(rows)])
    with pytest.raises(InputError, match=r"running total.*--value-column"):
        read(text)
    read(text, value_column=("Meter reading (kWh)",))


def test_a_short_rise_is_no_running_total(read):
    rows = [("m", after(30 * n), value) for n, value in enumerate([0.1, 0.2, 0.5, 1.2])]
    assert len(only_column(read(csv_of([("meter", "ts", "Energy"), *rows])))) == 4


def test_a_row_that_runs_past_midnight_is_not_put_on_one_date(read):
    clocks = [f"{n // 2 % 24:02}:{n % 2 * 30:02}" for n in range(12, 60)]
    with pytest.raises(InputError, match="'00:00' follows '23:30'"):
        read(csv_of([("meter", "date", *clocks), ("m", "2013-03-13", *range(48))]))


def test_the_parts_of_a_day_need_not_have_the_unit_of_its_total(read):
    header = ("meter", "date", *(f"hh_{n}" for n in range(48)), "Total (kWh)")
    text = csv_of([header, ("m", "2013-03-13", *[250] * 48, 12)])
    with pytest.raises(InputError, match=r"thousandfold.*--unit"):
        read(text)
    assert only_column(read(text, unit="Wh")) == from_slot(FIRST, [250] * 48)
    assert only_column(read(text.replace("250", "0.25"))) == from_slot(FIRST, [250] * 48)


@pytest.mark.parametrize(
    ("apart", "count", "start"), [(60, 12, 0), (1440, 7, 0), (1440, 31, 720), (360, 99, 0)]
)
def test_a_tidy_file_may_have_regular_gaps(read, apart, count, start):
    rows = [("m", after(start + apart * n), 1) for n in range(count)]
    table = read(csv_of([("meter", "ts", "kwh"), *rows]))
    assert only_column(table) == [(FIRST + (start + apart * n) // 30, 1000) for n in range(count)]
    assert "with gaps between" in notes(table)
    with pytest.raises(InputError, match="cannot be split"):
        read(csv_of([("meter", "Start time", "kwh"), *rows]))


@pytest.mark.parametrize("headers", ["energy_delivered,energy_returned", "kWh bought,kWh sold"])
def test_both_registers_are_found(read, headers):
    assert readings(read(f"meter,ts,{headers}\nm,{after(0)},1,2")) == {
        ("m", None, "kwh"): [(FIRST, 1000)],
        ("m", None, "kwh_export"): [(FIRST, 2000)],
    }


@pytest.mark.parametrize(
    ("headers", "cells", "hints", "note"),
    [
        ("Flat A (kWh),Flat B (kWh)", "1,2", {}, "No column was read as kwh"),
        ("kwh,solar (Wh)", "1,2", {"unit": "kWh"}, "says Wh, but --unit made it kWh"),
        ("kwh", "-999", {}, "'-999' in column 'kwh' was read as a number"),
    ],
)
def test_the_summary_names_a_doubtful_reading(read, headers, cells, hints, note):
    assert note in notes(read(f"meter,ts,{headers}\nm,{after(0)},{cells}", **hints))


@pytest.mark.parametrize(
    ("cell", "name"), [("'007", "007"), ("'=1", "=1"), ("'t Hoekje", "'t Hoekje")]
)
def test_the_mark_that_keeps_a_name_text_is_no_part_of_it(read, cell, name):
    assert read(f"meter,ts,kwh\n{cell},{after(0)},1").households[0].meter == name


def test_a_midnight_that_closes_its_date_is_not_put_a_day_early(read):
    clocks = [f"{n // 2 % 24:02}:{n % 2 * 30:02}" for n in range(1, 49)]
    rows = [("m", "2013-03-13", clock, n) for n, clock in enumerate(clocks)]
    text = csv_of([("meter", "date", "time", "kwh"), *rows])
    with pytest.raises(InputError, match=r"line 49: .*--stamps end"):
        read(text)
    assert only_column(read(text, stamps="end")) == from_slot(FIRST, range(0, 48_000, 1000))


@pytest.mark.parametrize("day", ["2013-03-30T12:00Z", "2013-10-26T12:00Z"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("by_old_clock", [True, False])
def test_an_end_at_a_clock_change_may_be_stamped_by_either_clock(read, day, order, by_old_clock):
    step, zone = timedelta(minutes=30), ZoneInfo(LONDON)
    starts = [datetime.fromisoformat(day) + n * step for n in range(48)]
    ends = [
        s.astimezone(zone) + step if by_old_clock else (s + step).astimezone(zone) for s in starts
    ]
    rows = [("m", f"{end:%Y-%m-%d %H:%M}", n) for n, end in enumerate(ends)]
    table = read(csv_of([("meter", "end", "kwh"), *rows[::order]]), zone=LONDON)
    assert only_column(table) == from_slot(slot(day), range(0, 48_000, 1000))
