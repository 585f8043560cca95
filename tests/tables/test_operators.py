"""Fluvius, NEM12 and Green Button."""

from zoneinfo import ZoneInfo

import pytest

from hushmeter_core.errors import InputError
from tables import samples
from tables.files import FIRST, from_slot, notes, only_column, readings, slot
from tables.samples import (
    FLUVIUS,
    NEM12,
    NEM12_FIRST,
    espi_point,
    espi_readings,
    feed,
    fluvius,
    nem12,
    nem12_stream,
)

GREEN = feed(espi_point("p"), espi_readings("p", 1, [100, 200]))


def test_fluvius_in_english_has_the_day_first_and_brussels_time(read):
    row = ("12:00", "12:30", "Offtake Day", "1,234", "Read")
    text = fluvius(row, header=samples.FLUVIUS_EN, day="01/02/2021")
    assert only_column(read(text, zone="Asia/Tokyo")) == [(slot("2021-02-01T11:00Z"), 1234)]
    assert only_column(read(text, tz=ZoneInfo("UTC"))) == [(slot("2021-02-01T12:00Z"), 1234)]


def test_fluvius_across_the_skipped_hour(read):
    rows = [("01:30", "03:00", "Afname Nacht", 1, ""), ("03:00", "03:30", "Afname Nacht", 2, "")]
    table = read(fluvius(*rows, day="28-03-2021"))
    assert only_column(table) == from_slot(slot("2021-03-28T00:30Z"), [1000, 2000])


def test_no_consumption_completes_a_slot_but_makes_none(read):
    times = ["12:00", "12:15", "12:30", "12:45", "13:00", "13:15", "13:30"]
    cells = [("0,5", "Uitgelezen"), *[("", "Geen verbruik")] * 3, ("0,5", ""), ("", "")]
    rows = [(*times[n : n + 2], "Afname Dag", *cell) for n, cell in enumerate(cells)]
    table = read(fluvius(*rows))
    assert only_column(table) == [(slot("2021-10-31T11:00Z"), 500)]
    assert (table.summary.missing, table.summary.partial) == (4, 1)


def test_fluvius_reactive_rows_are_left_out(read):
    reactive = fluvius(("01:30", "01:45", "Afname Capacitief", 9, ""), unit="kVArh")
    table = read(FLUVIUS + reactive.split("\n")[1])
    assert readings(table) == samples.FLUVIUS_READINGS
    assert "1 row was of reactive energy" in notes(table)


def test_an_ean_that_a_spreadsheet_spoilt_can_be_given_again(read):
    spoilt = FLUVIUS.replace(f'="{samples.EAN}"', "5,414E+17")
    with pytest.raises(InputError, match=r"line 2: .*spreadsheet.*--meter"):
        read(spoilt)
    assert readings(read(spoilt, meter=samples.EAN)) == samples.FLUVIUS_READINGS


def test_nem12_null_data_is_missing_and_not_zero(read):
    stream = nem12_stream("E1", "kWh", 30, (20130312, 0, "N"), (20130313, 1, "V"))
    table = read(nem12(*stream, (400, 1, 40, "N"), (400, 41, 48, "A"), (500, "O", "S01")))
    assert only_column(table) == from_slot(NEM12_FIRST + 40, [1000] * 8)
    assert table.summary.missing == 88


def test_nem12_registers_add_up_across_files_and_must_all_report(read):
    main = nem12_stream("E1", "kWh", 30, *((20130313 + day, 1, "A") for day in range(4)))
    heater = nem12_stream("E2", "kWh", 30, (20130314, 2, "A"), (20130316, 2, "A"))
    table = read(nem12(*main), nem12(*heater), nem12(*main))
    assert only_column(table) == [
        *from_slot(NEM12_FIRST, [1000] * 48 + [3000] * 48),
        *from_slot(NEM12_FIRST + 144, [3000] * 48),
    ]
    assert (table.summary.partial, table.summary.repeated) == (48, 192)


@pytest.mark.parametrize(
    "text",
    [
        NEM12.split("\n", 1)[1],
        NEM12.replace("300,", "March,,,\n300,", 1),
        NEM12.replace("300,20130313", "300.0,20130313.0").replace(",30,", ",30.0,"),
        NEM12.replace("300,20130313", '3.00E+02,"20,130,313"'),
        NEM12.replace("201303150900", "2.01303E+11"),
    ],
)
def test_nem12_without_its_header_or_with_number_formats(read, text):
    assert readings(read(text, zone="Australia/Sydney")) == samples.NEM12_READINGS


def test_nem12_without_its_end_is_remarked_on(read):
    assert "may be cut short" in notes(read(NEM12.removesuffix("900\n")))


@pytest.mark.parametrize(
    ("other", "note"),
    [
        (espi_readings("p", 2, [9], 86_400), "longer than a slot were left out"),
        (espi_readings("p", 2, [9], flowDirection=4), "Net readings were left out"),
        (espi_readings("p", 2, [9], uom=169, commodity=7), "1 reading was not of electricity"),
        (espi_readings("p", 2, [9], accumulationBehaviour=1), "1 reading was not of electricity"),
    ],
)
def test_green_button_takes_each_watt_hour_once(read, other, note):
    table = read(GREEN.replace("</feed>", other + "</feed>"), meter="home")
    assert readings(table) == {("home", None, "kwh"): from_slot(FIRST, [100, 200])}
    assert note in notes(table)


REFUSED = {
    "line 2: this is an export of gas": FLUVIUS.replace("kWh", "m³"),
    "line 2: the register 'Piekvermogen'": FLUVIUS.replace("Afname Nacht", "Piekvermogen"),
    "line 1: .* has no Register column": FLUVIUS.replace("Register", "Other"),
    "line 1: this is NEM13": NEM12.replace("NEM12", "NEM13"),
    "line 3: a day of 30-minute readings needs 48": NEM12.replace("1.125,", "", 1),
    "line 3: a day of 60-minute readings needs 24": NEM12.replace(",30,", ",60,", 1),
    "line 7: a day of 5-minute": NEM12[: NEM12.index(".5,A")],
    "line 2: a 200 record needs": NEM12.replace(",30,", ",7,", 1),
    "line 2: stream 'E1' is in 'kW'": NEM12.replace("kWh", "kW", 1),
    "line 3: '#REF!' is no NEM12 record": NEM12.replace("300,", "#REF!,", 1),
    "line 2: no 200 record": nem12((300, 20130313)),
    "line 3: '20130230' is not a date": NEM12.replace("20130313", "20130230"),
    "line 3: this 400 record": nem12(*nem12_stream("E1", "kWh", 30), (400, 1, 48, "N")),
    "the XML is damaged or cut short": GREEN[:-30],
    "no Green Button readings": feed(espi_point("p")),
    "not of electricity in Wh": feed(espi_readings("p", 1, [1], uom=38)),
    "nothing links these readings to a ReadingType": GREEN.replace("e:ReadingType", "e:Other"),
    "line 4: the reading has no start": GREEN.replace("e:start", "e:begin"),
    "line 4: the readings last 1h": feed(espi_point("p"), espi_readings("p", 1, [1], 3600)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_faulty_exports_are_refused_with_the_cause(read, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        read(REFUSED[message])
