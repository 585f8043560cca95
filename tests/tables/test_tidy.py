import os
import threading
from decimal import ROUND_HALF_UP, Decimal
from random import Random
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from hushmeter.tables import read_tables
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError
from tables.files import KWH, LONDON, only_column, readings, slot

T0, T1, T2 = "2013-03-13T00:00:00Z", "2013-03-13T00:30:00Z", "2013-03-13T01:00:00Z"


def file_of_values(*values, header="kwh", separator=","):
    rows = [
        ("m", f"{np.datetime64('2013-03-13T00:00') + 30 * index}", value)
        for index, value in enumerate(values)
    ]
    return "".join(separator.join(row) + "\n" for row in [("meter", "ts", header), *rows])


def file_of_times(*times):
    """Each row's value is its position, in Wh, so that a test sees where the row went."""
    return "meter;ts;wh\n" + "".join(f"m;{time};{index}\n" for index, time in enumerate(times))


CLEAN = f"""meter,cohort,ts,kwh
007,Süd,{T1},1.234
7,north side,{T0},-12
007,Süd,{T0},0.5
"""
CLEAN_READINGS = {
    ("007", "Süd", "kwh"): [(slot(T0), 500), (slot(T1), 1234)],
    ("7", "north side", "kwh"): [(slot(T0), -12000)],
}


def test_a_clean_file_gives_sorted_households_and_no_notes(read):
    table = read(CLEAN)
    assert readings(table) == CLEAN_READINGS
    assert [household.meter for household in table.households] == ["007", "7"]
    column = table.households[0].columns["kwh"]
    assert column.slots.dtype == column.values.dtype == np.int64
    assert table.channels == [KWH]
    assert (table.summary.rows, table.summary.readings, table.summary.notes()) == (3, 3, [])


SAVED_AS = {
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.234", '"1,234"').replace("0.5", '"0,5"'),
    "quotes": "".join('"' + row.replace(",", '","') + '"\n' for row in CLEAN.splitlines()),
    "padding": CLEAN.replace(",", " , ").replace("007 , Süd", "007\xa0,Süd", 1),
    "title": '"Readings, March\nmeter,all,,\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "comments": CLEAN.replace("\n", "\n# checked, fine\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "other headers": CLEAN.replace("meter,cohort,ts,kwh", "Meter ID,COHORT,Timestamp,kWh"),
    "reordered": "".join(",".join(row.split(",")[::-1]) + "\n" for row in CLEAN.splitlines()),
    "row numbers": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
    "formula text": CLEAN.replace("007", '="007"'),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "full-width digits": CLEAN.replace("7", "\uff17", 1),
    "code fence": f"```csv\n{CLEAN}```\n",
    "export details": "Date,2013-03-14\nMeter,all\nTime,Zone\n\n" + CLEAN,
    "group names": "Who,,Time,Energy\n" + CLEAN,
    "units row": CLEAN.replace("kwh\n", "kwh\n,,UTC,[kWh]\n"),
    "totals": CLEAN + "Total,,,-10.266\n",
    "padded with NULs": CLEAN.replace("Süd", "Süd\0"),
    "joined files": (CLEAN.encode("utf-8-sig")) * 2,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_harmless_ways_of_saving_give_the_same_readings(read, form):
    assert readings(read(SAVED_AS[form])) == CLEAN_READINGS


def test_a_pipe_can_be_read(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    table = read_tables([pipe], interval=1800, zone=ZoneInfo("UTC"), channels=[])
    assert readings(table) == CLEAN_READINGS


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("value", {"kwh": 2000}),
        ("Consumption", {"kwh": 2000}),
        ("energy(kWh/hh)", {"kwh": 2000}),
        ("Verbrauch [kWh]", {"kwh": 2000}),
        ("Wh", {"kwh": 2}),
        ("EnergyWh", {"kwh": 2}),
        ("Energy(K Wh/Hh)", {"kwh": 2000}),
        ("energy_k_wh", {"kwh": 2000}),
        ("peak Wh", {"kwh": 2}),
        ("usage,cost (p/kWh)", {"kwh": 2000, "cost_p_kwh": 2000}),
        ("peakWh", {"kwh": 2}),
        ("sum Wh", {"kwh": 2}),
        ("usage (watt-hours)", {"kwh": 2}),
        ("usage (kilowatt hours)", {"kwh": 2000}),
        ("export", {"kwh_export": 2000}),
        ("Import (Wh),Export (Wh)", {"kwh": 2, "kwh_export": 2}),
        ("value,Voltage (V)", {"kwh": 2000, "voltage_v": 2000}),
        ("energy,solar_wh", {"kwh": 2000, "solar_kwh": 2}),
        ("kwh,value", {"kwh": 2000, "value": 2000}),
        ("value,solar_kwh", {"value": 2000, "solar_kwh": 2000}),
        ("consumption (kW)", {"consumption_kw": 2000}),
        ("price per kWh,usage", {"price_per_kwh": 2000, "kwh": 2000}),
        ("reactive energy (kvarh)", {"reactive_energy_kvarh": 2000}),
    ],
)
def test_headers_decide_channel_and_unit(read, headers, expected):
    table = read(f"meter,ts,{headers}\nm,{T0}" + ",2" * len(expected))
    assert {name: pairs[0][1] for (_, _, name), pairs in readings(table).items()} == expected


def test_megawatt_hours_are_converted_and_noted(read):
    table = read(file_of_values("0.0025", header="Energy (MWh)"))
    assert only_column(table) == [(slot(T0), 2500)]
    assert table.summary.notes() == [
        "Column 'Energy (MWh)' was read as kwh.",
        "Values of kwh were converted from MWh.",
    ]


def test_a_declared_channel_keeps_its_name_scale_and_unit(read):
    heat = Channel(5, "heat_wh", 1, 0, 10**5)
    table = read(file_of_values("1500.25", header="Heat_Wh"), channels=[KWH, heat])
    assert readings(table) == {("m", None, "heat_wh"): [(slot(T0), 15003)]}
    assert table.channels == [heat]


def test_new_channels_get_one_id_each_across_files(read):
    table = read(f"meter,ts,volts,amps\nm,{T0},230,1", f"meter,ts,hertz,volts\nm,{T1},50,231")
    assert [(each.id, each.name) for each in table.channels] == [
        (2, "volts"),
        (3, "amps"),
        (4, "hertz"),
    ]
    assert readings(table)["m", None, "volts"] == [(slot(T0), 230_000), (slot(T1), 231_000)]


def test_a_column_of_text_is_left_out_with_a_note(read):
    table = read(f'meter,ts,kwh,remark\nm,{T0},1,"two\nlines"\nm,{T1},2,\n')
    assert only_column(table) == [(slot(T0), 1000), (slot(T1), 2000)]
    assert table.summary.notes() == ["Column 'remark' holds no readings and was left out."]


@pytest.mark.parametrize(
    ("text", "value", "rounded"),
    [
        ("1.0779999", 1078, 1),
        ("1.0005", 1001, 1),
        ("-1.0005", -1001, 1),
        ("0.00049999999999999999999999999999999", 0, 1),
        ("1e-999999999999", 0, 1),
        ("1000.0004", 10**6, 1),
        ("1.2000", 1200, 0),
        ("+.5", 500, 0),
        ("\u22123.", -3000, 0),
        ("4.83E-01", 483, 0),
        ("0e999", 0, 0),
    ],
)
def test_values_are_exact_and_round_half_away_from_zero(read, text, value, rounded):
    table = read(file_of_values(text))
    assert (only_column(table), table.summary.rounded) == ([(slot(T0), value)], rounded)


def test_random_values_agree_with_decimal_arithmetic(read):
    random = Random(1)
    numbers = [
        Decimal(random.randint(-99_999, 99_999)).scaleb(-random.randint(2, 9)) for _ in range(2000)
    ]
    table = read(file_of_values(*map(str, numbers)))
    expected = [int((each * 1000).to_integral_value(ROUND_HALF_UP)) for each in numbers]
    assert [value for _, value in only_column(table)] == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (("1.234", "1.234,5"), [1_234_000, 1_234_500]),
        (("1,234", "1,234.5"), [1_234_000, 1_234_500]),
        (("1 234,5", "1'234.5"), [1_234_500, 1_234_500]),
        (("1,234", "2,500"), [1234, 2500]),
    ],
)
def test_a_columns_other_numbers_settle_its_marks(read, texts, expected):
    table = read(file_of_values(*texts, header="volts", separator=";"))
    assert [value for _, value in only_column(table)] == expected


def test_missing_and_out_of_range_values_are_counted_gaps(read, tmp_path):
    table = read(file_of_values("", "Null", "NA", "NaN", "1000.001", "-1e999", "1.0779999"))
    assert only_column(table) == [(slot(T0) + 6, 1078)]
    assert table.summary.notes() == [
        "1 value was rounded to the channel's decimals.",
        "4 values were missing.",
        f"2 values were out of range and left out, first at {tmp_path / 'a.csv'}, line 6 "
        "(kwh ranges from -1000 to 1000).",
    ]


def test_a_meter_without_readings_is_no_household(read):
    table = read(f"meter,ts,kwh,volts\na,{T0},,\nb,{T0},,230\nb,2013-03-13 15:24:01,Null,\n")
    assert readings(table) == {("b", None, "volts"): [(slot(T0), 230_000)]}
    assert (len(table.households), table.summary.missing) == (1, 5)


def test_identical_repeats_count_once_across_files(read):
    table = read(CLEAN + f"007,,{T0},\n", f"meter,ts,wh\n007,{T0},500\n007,{T0},500.0\n")
    assert readings(table) == CLEAN_READINGS
    summary = table.summary
    assert (summary.rows, summary.readings, summary.repeated, summary.missing) == (6, 3, 2, 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"007,Süd,{T0},0.6", r"b.csv, line 2: kwh of meter '007'.* 0.6 here, but 0.5 .*line 4"),
        (f"007,Süd,{T0},5e9", r"b.csv, line 2: .*out of range here, but 0.5 at .*a.csv, line 4"),
        (f"007,Ost,{T2},1", r"b.csv, line 2: .*'Ost' here, but in 'Süd' at .*a.csv, line 2"),
    ],
)
def test_contradictions_name_both_lines(read, row, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, "meter,cohort,ts,kwh\n" + row)


@pytest.mark.parametrize(
    "text",
    [
        "2013-07-13T23:00:00Z",
        "2013-07-13 23:00:00.000 UTC",
        "2013-07-14T04:30+05:30",
        "2013-07-13T19:30:00-0330",
        "20130713T230000Z",
        "2013-07-14",
        "2013-07-13 24:00",
        "2013/07/14 0:00",
        "14/07/2013 00:00",
        "14.07.13 00:00:00",
        "7/14/13 12:00 AM",
        "14-Jul-13 00:00",
        "14 juli 2013",
        "July 14th, 2013 at 12 am",
        "2013-07-14 01:00 CEST",
        "2013-07-13 23:59:59.999",
        "201307140000",
        "1373756400",
        "1373756400000",
        "41469",
        "41468.999999",
        "Sunday, July 14, 2013",
    ],
)
def test_spellings_of_one_time(read, text):
    assert only_column(read(file_of_times(text), zone=LONDON)) == [(slot("2013-07-13T23:00Z"), 0)]


def test_a_header_that_says_utc_overrides_the_zone(read):
    table = read("meter,Time (UTC),kwh\nm,2013-07-14 00:00,1", zone=LONDON)
    assert only_column(table) == [(slot("2013-07-14T00:00Z"), 1000)]


@pytest.mark.parametrize(
    ("times", "first"),
    [
        (("01/02/2013", "13/02/2013"), "2013-02-01"),
        (("01/02/2013", "02/13/2013"), "2013-01-02"),
        (("01.02.2013",), "2013-02-01"),
        (("12/03/13", "14/03/13"), "2013-03-12"),
    ],
)
def test_one_clear_date_settles_the_order_for_the_file(read, times, first):
    assert only_column(read(file_of_times(*times)))[0] == (slot(f"{first}T00:00Z"), 0)


AUTUMN = [f"2013-10-27 0{clock}" for clock in ("0:30", "1:00", "1:30", "1:00", "1:30", "2:00")]
AUTUMN_SLOTS = range(slot("2013-10-26T23:30Z"), slot("2013-10-27T02:30Z"))


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0], [0, 2, 3, 5], [1, 3, 5]])
def test_file_order_resolves_a_repeated_hour(read, order):
    table = read(file_of_times(*(AUTUMN[index] for index in order)), zone=LONDON)
    assert only_column(table) == sorted((AUTUMN_SLOTS[at], row) for row, at in enumerate(order))


def test_a_repeated_hour_is_resolved_for_each_meter_and_through_missing_values(read):
    rows = [
        f"{meter},{time},{'' if meter == 'b' and index < 3 else index}\n"
        for index, time in enumerate(AUTUMN)
        for meter in "ab"
    ]
    expected = list(zip(AUTUMN_SLOTS, range(6), strict=True))
    assert readings(read("meter,ts,wh\n" + "".join(rows), zone=LONDON)) == {
        ("a", None, "kwh"): expected,
        ("b", None, "kwh"): expected[3:],
    }


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2013-03-31 01:30"], "line 2: '2013-03-31 01:30' does not exist in Europe/London"),
        (sorted(AUTUMN), "line 3: '2013-10-27 01:00' happens twice"),
        (AUTUMN[:3] + AUTUMN[5:], "line 3: .* happens twice"),
        (AUTUMN[1:2] * 2, "line 2: .* happens twice"),
        (["2013-03-13 00:15"], "line 2: the 30m from 2013-03-13T00:15:00Z do not lie within one"),
        (["2013-03-13 00:00:00.5"], "not a date and time, to the whole second"),
        (["1969-12-31T23:30Z"], "before 1970"),
        (["0001-01-01"], "before 1970"),
        (["9999-12-31 24:00"], "not a date"),
        (["2013-02-30"], "not a date"),
        (["2013-03-13 00:00-00:30"], "not a date"),
        (["413.5"], "not a date"),
        ([T0, ""], "line 3: the row has no time"),
        (["01/01/2013", "01/02/2013"], "line 3: '01/02/2013' may have the day or the month first"),
        (["13/02/2013", "02/14/2013"], "line 3: .* month first, but .* line 2 has the day first"),
        (["13/03/14", "13/03/15"], "may have the year first or last"),
    ],
)
def test_doubtful_times_are_refused(read, times, message):
    with pytest.raises(InputError, match=message):
        read(file_of_times(*times), zone=LONDON)


def test_the_last_slot_is_two_short_of_2_to_the_32(read):
    assert only_column(read(file_of_times("2106-02-07T06:28:14Z"), interval=1)) == [(2**32 - 2, 0)]
    with pytest.raises(InputError, match="too far in the future"):
        read(file_of_times("2106-02-07T06:28:15Z"), interval=1)


UNREADABLE = {
    "the file is empty": " \n\n",
    "line 1: there are no rows": "meter,ts,kwh\n\n",
    "line 1: there is no time column": f"m,{T0},1\n",
    "line 2: there is no time column": "Title\nmeter,when,kwh\nm,now,1\n",
    "no column holds readings": f"meter,ts\nm,{T0}\n",
    "binary data": bytes(range(256)),
    "damaged or cut short": b"PK\x03\x04\x14\x00",
    "cut short": CLEAN.encode("utf-16")[:-1],
    "line 5: the line is longer than": CLEAN + "x" * 10**6,
    "more than 2,048 columns": "meter,ts" + ",x" * 3000,
    "line 5: the header has 4 cells but .* has 3": CLEAN + f"7,{T1},1\n",
    "line 2: .* has 4. Put a value .* in quotes": f"meter,ts,kwh,\nm,{T0},0,483\n",
    "line 2: a quote opens": f'meter,ts,kwh,remark\nm,{T0},1,"oops\nm,{T1},2,fine\n',
    "'kwh' and 'KWH' both mean kwh": f"meter,ts,kwh,KWH\nm,{T0},1,2\n",
    "'kwh' and 'Wh' both mean kwh": f"meter,ts,kwh,Wh\nm,{T0},1,2\n",
    "'date' and 'time' may each be the time": f"meter,date,time,kwh\nm,{T1},{T2},1\n",
    "line 2: '5' stands in column 3, which has no name": f"meter,ts,,kwh\nm,{T0},5,1\n",
    "line 1: column '2nd': .*cannot name a channel": file_of_values("1", header="2nd"),
    "milliwatt or megawatt": file_of_values("1", header="mwh"),
    "line 2: the unit is 'Wh'": f"meter,ts,kwh,unit\nm,{T0},483,Wh\n",
    "the title speaks of Wh": "All values in Wh\n" + file_of_values("483", header="value"),
    "line 3: 'inf' in column 'kwh' is not a number": file_of_values("1", "inf"),
    "'1_0' in column": file_of_values("1_0"),
    "'1.2.3' in column": file_of_values("1.2.3"),
    r"'9+\.\.\.' in column": file_of_values("9" * 5000),
    "line 2: '1,234' .* may be a decimal or 1234": file_of_values('"1,234"', "7"),
    "line 2: '1.234' .* a decimal or 1234": file_of_values("1.234", header="Wh", separator=";"),
    "line 3: '1.234' .* a decimal or 1234": file_of_values("0,5", "1.234", separator=";"),
    "line 5: the row names no meter": CLEAN + f",,{T0},1\n",
    "line 5: .*cannot name a meter": CLEAN + f"a\x1bb,,{T0},1\n",
    "line 5: the meter '5.41449E.17' is what a spreadsheet": CLEAN + f"5.41449E+17,,{T0},1\n",
}


@pytest.mark.parametrize("message", UNREADABLE)
def test_unreadable_files_are_refused_with_the_cause(read, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        read(UNREADABLE[message])


@pytest.mark.parametrize(("name", "message"), [("absent.csv", "no such file"), (".", "a folder")])
def test_a_path_must_be_a_file(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_tables([tmp_path / name], interval=1800, zone=ZoneInfo("UTC"), channels=[])


def test_a_damaged_file_gives_a_table_or_an_input_error(read):
    random, outcomes = Random(2), set()
    for _ in range(500):
        damaged = bytearray(CLEAN.encode())
        for _ in range(random.randint(1, 4)):
            at = random.randrange(len(damaged))
            damaged[at : at + random.randint(0, 2)] = [random.choice(b',;"\n\r .-e09#\xff')]
        try:
            read(bytes(damaged), zone=LONDON)
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
