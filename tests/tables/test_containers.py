"""Text in blocks, workbooks, Parquet, and the limits on each."""

import gzip
import io
import zipfile
from datetime import UTC, date, time, timedelta
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushmeter.tables import limits, read_tables
from hushmeter.tables.containers import plain_block, text
from hushmeter_core.errors import InputError
from tables import samples
from tables.files import FIRST, LONDON, START, after, from_slot, only_column, readings, write

MIDNIGHT = START.replace(tzinfo=None)
HALF_PAST = MIDNIGHT + timedelta(minutes=30)
TWO = from_slot(FIRST, [300, 1234])
TIDY = [("meter", "ts", "kwh"), (7, MIDNIGHT, 0.1 + 0.2), (7, HALF_PAST, 1.234)]
TIDY_TEXT = f"meter,ts,kwh\n7,{after(0)},0.3\n7,{after(30)},1.234\n"


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def with_part(content, name, change):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if name in each else old.read(each))
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, row_group_size=1)
    return file.getvalue()


def test_blocks_and_the_fast_path_change_nothing(read, monkeypatch):
    random = Random(4)
    remarks = ["ok"] * 30 + ['"a, b"', '"two\r\nlines"', ' "x" ', '5" pipe', '"say ""hi"""', "é"]
    rows = [f'"m{n % 3}",{after(n // 3 * 30)},{n},{random.choice(remarks)}' for n in range(600)]
    for index in range(50, 600, 97):
        rows[index] += random.choice(["\r\n", "\r\n# note", ",,"])
    content = "\r\n".join(["meter,ts,wh,remark", *rows])
    expected = {(f"m{m}", None, "kwh"): from_slot(FIRST, range(m, 600, 3)) for m in range(3)}
    bad_line = content.count("\n") + 2
    for size in (37, 301, 2**20):
        monkeypatch.setattr(text, "CHUNK_BYTES", size)
        assert readings(read(content)) == expected
        with pytest.raises(InputError, match=f"line {bad_line}: 'x' in column 'wh'"):
            read(f"{content}\r\nm0,{after(9000)},x,")


def test_the_fast_path_takes_plain_rows_only():
    def split(data):
        return plain_block.split_plain(text.Block(1, data.count(b"\n"), data), ",", 2)

    texts, codes = split(b'a,"1",\nb,1,\n')
    assert [[texts[code] for code in column] for column in codes] == [["a", "b"], ["1", "1"]]
    assert [split(b'"a,b"\n'), split(b"a,1\n\n"), split(b"a,1\nb\n"), split(b"a,1,2\n")] == [
        None
    ] * 4


def test_progress_counts_the_bytes_of_all_files(tmp_path):
    paths, heard = write(tmp_path, [TIDY_TEXT, gzip.compress(TIDY_TEXT.encode())]), []
    zone, total = ZoneInfo("UTC"), sum(path.stat().st_size for path in paths)
    read_tables(paths, interval=1800, zone=zone, channels=[], progress=lambda *p: heard.append(p))
    assert heard == sorted(heard)
    assert (heard[0], heard[-1]) == ((len(TIDY_TEXT), total), (total, total))


@pytest.mark.parametrize(
    "rows",
    [
        TIDY,
        [("March",), (), *((None, *row) for row in TIDY), (None, "Total", None, 1.534)],
        [TIDY[0], TIDY[1], (7, HALF_PAST - timedelta(milliseconds=3), "1.234", None, "checked")],
        [
            ("meter", "date", "time", "kwh"),
            (7, date(2013, 3, 13), time(0), 0.3),
            (7, date(2013, 3, 13), time(0, 30), 1.234),
        ],
        [
            ("meter", "date", *(timedelta(minutes=30 * n) for n in range(1, 49))),
            (7, date(2013, 3, 13), 0.3, 1.234),
        ],
    ],
)
def test_a_workbooks_typed_cells(read, rows):
    table = read(workbook(Notes=[("Read me",)], Data=rows))
    assert (readings(table), table.summary.rounded) == ({("7", None, "kwh"): TWO}, 0)


def test_a_workbook_that_understates_its_size_is_read_whole(read):
    content = with_part(workbook(Data=TIDY), "sheet", lambda xml: xml.replace(b"A1:C3", b"A1:C2"))
    assert only_column(read(content)) == TWO


def test_a_time_of_24_00_in_a_workbook(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["meter", "date", *(n / 24 for n in range(1, 25))])
    book.active.append(["m", "2013-03-13", *range(24)])
    for cell in book.active[1][2:]:
        cell.number_format = "hh:mm"
    book.save(file)
    table = read(file.getvalue(), interval=3600)
    assert only_column(table) == from_slot(FIRST // 2, range(0, 24_000, 1000))


def test_dates_that_a_spreadsheet_half_converted_are_refused(read):
    def sheet(twelfth):
        return workbook(Data=[TIDY[0], (7, twelfth, 1), (7, "13/03/2013 0:00", 2)])

    with pytest.raises(InputError, match=r"row 3: .*swapped their day and month"):
        read(sheet(date(2013, 12, 3)))
    assert only_column(read(sheet(date(2013, 3, 12)))) == [(FIRST - 48, 1000), (FIRST, 2000)]


def test_nem12_in_a_workbook(read):
    rows = [line.split(",") for line in samples.NEM12.splitlines()]
    typed = [
        [float(cell) if cell[-1:].isdigit() and not cell[0].isalpha() else cell for cell in row]
        for row in rows
    ]
    assert readings(read(workbook(Data=typed))) == samples.NEM12_READINGS


def test_several_tables_in_a_workbook_need_choosing(read):
    content = workbook(A=TIDY[:2], B=TIDY[::2])
    with pytest.raises(InputError, match=r"sheet 'A' and sheet 'B' each hold a table.*--sheet"):
        read(content)
    assert only_column(read(content, sheet=("B",))) == TWO[1:]
    assert only_column(read(content, sheet=("A", "B"))) == TWO
    with pytest.raises(InputError, match="no sheet 'C'"):
        read(content, sheet=("C",))


@pytest.mark.parametrize(
    ("ts", "kwh"),
    [
        (pa.array([MIDNIGHT, HALF_PAST], pa.timestamp("ns")), pa.array([0.3, 1.234], pa.float32())),
        (
            pa.array([START, HALF_PAST.replace(tzinfo=UTC)], pa.timestamp("s", "Asia/Kolkata")),
            [Decimal("0.300"), Decimal("1.234")],
        ),
        ([FIRST * 1800, FIRST * 1800 + 1800], ["0.3", "1.234"]),
    ],
)
def test_parquet_types(read, ts, kwh):
    meter = pa.array(["007", "007"]).dictionary_encode()
    table = read(parquet(meter=meter, ts=ts, kwh=kwh, tags=[[1], [2]], x=[None, "a"]), zone=LONDON)
    assert (readings(table), table.summary.rounded) == ({("007", None, "kwh"): TWO}, 0)


def test_parquet_nulls_are_missing_and_faults_name_the_row(read):
    times = [after(30 * n) for n in range(3)]
    table = read(parquet(meter=["m"] * 3, ts=times, kwh=[None, float("nan"), 1.0]))
    assert (only_column(table), table.summary.missing) == ([(FIRST + 2, 1000)], 2)
    with pytest.raises(InputError, match="row 2: the row names no meter"):
        read(parquet(meter=["m", None, "m"], ts=times, kwh=[1, 2, 3]))


ENTITIES = b'<!DOCTYPE x [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>'


def one_long_text_in_every_cell():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        cells = '<row><c t="s"><v>0</v></c></row>' * 3000
        archive.writestr("xl/worksheets/sheet1.xml", f"<sheetData>{cells}</sheetData>")
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 500_000}</t></si></sst>")
    return file.getvalue()


PADDING = (b"," * 999 + b"\n") * 20_000
REFUSED = {
    "more than 300 times its size": [
        lambda: gzip.compress(TIDY_TEXT.encode() + PADDING),
        lambda: with_part(workbook(Data=TIDY), "sheet2", lambda xml: xml + PADDING),
    ],
    "line 1: the line is longer than 65,536": [lambda: gzip.compress(b"x" * 2**23)],
    "an archive within an archive": [lambda: gzip.compress(gzip.compress(gzip.compress(b"x")))],
    "more than 2,048 columns": [
        lambda: workbook(Data=[*TIDY, {3000: 1}]),
        lambda: parquet(**{f"c{n}": [1] for n in range(2049)}),
    ],
    "spans more than 20,000,000 cells": [
        lambda: with_part(workbook(D=TIDY), "sheet2", lambda x: x.replace(b"C3", b"ZZ1000000"))
    ],
    "more than 1 GiB of text": [one_long_text_in_every_cell],
    "declares a DOCTYPE": [
        lambda: with_part(workbook(Data=TIDY), "sheet2", lambda xml: ENTITIES + xml)
    ],
    "line 1: the XML has a DOCTYPE": [lambda: ENTITIES + b"<feed>&b;</feed>"],
    "nest more than 32 deep": [lambda: b"<feed>" * 1000],
    "1 MiB passes without a tag": [lambda: b"<feed><!--" + b"x" * 2**22],
    "damaged": [
        lambda: gzip.compress(TIDY_TEXT.encode())[:-9],
        lambda: workbook(Data=TIDY)[:-40],
        lambda: with_part(workbook(Data=TIDY), "sheet2", lambda xml: xml[:-40]),
        lambda: parquet(meter=["m"], ts=[MIDNIGHT], kwh=[1])[:-9],
    ],
    "row 2: the meter '5.41448820052377e.17' is what a spreadsheet": [
        lambda: workbook(Data=[TIDY[0], (541448820052377134, MIDNIGHT, 1)])
    ],
    "old or password-protected workbook": [lambda: b"\xd0\xcf\x11\xe0\xa1\xb1"],
    "this is JSON": [lambda: b'[{"meter": "m"}]'],
}


@pytest.mark.parametrize(
    ("message", "make"), [(message, make) for message in REFUSED for make in REFUSED[message]]
)
def test_bombs_and_damage_are_refused(read, message, make):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        read(make())


def test_the_limit_on_cells_holds_for_every_container(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 5)
    columns = parquet(meter=["m", "m"], ts=[MIDNIGHT, HALF_PAST], kwh=[1, 2])
    for content in (TIDY_TEXT, workbook(Data=TIDY), columns, samples.NEM12, samples.GREEN_BUTTON):
        with pytest.raises(InputError, match="more than 5 cells"):
            read(content)
