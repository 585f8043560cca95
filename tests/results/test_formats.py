import csv
import io
import json
import os
import shutil
import stat
import sys
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import click
import openpyxl
import pytest
from pyarrow import parquet
from rich.cells import cell_len

from hushmeter import Result
from hushmeter.cli.output import Destination, print_result
from hushmeter.export.spreadsheet import guarded
from hushmeter.export.table import table_text
from support.homes import cli, load, run, street, total

AT_RISK = [
    *("=1+1", "@x", "+31", "-2", "00123", "541448820000000001", "123456789012", "1E5", "1.50"),
    *("1-2", "3/4", "MAR1", "1 May", "TRUE", "5%", "$5", "(7)", "1,000", "9:30 pm", " =1"),
]
HARMLESS = ["elm", "MAC000002", "std-1", "12345", "0", "2013-03", "07:30", "'s-Gravenhage", "May"]
NAMES = Result(["=name", "kwh"], [(name, Decimal("-1.500")) for name in AT_RISK + HARMLESS])


def written(result, path, form=None):
    Destination.choose(form, path).write(result)
    return path


def test_csv_marks_texts_at_risk_and_leaves_numbers(capsys):
    print_result(NAMES, "csv")
    output = capsys.readouterr()
    expected = [f"'{name}" for name in AT_RISK] + HARMLESS
    assert list(csv.reader(io.StringIO(output.out))) == [
        ["'=name", "kwh"],
        *([name, "-1.500"] for name in expected),
    ]
    assert "apostrophe" in output.err
    assert guarded("a;=1+1") == "a;'=1+1"


def test_the_other_formats_have_the_exact_names(tmp_path):
    names = AT_RISK + HARMLESS
    with written(NAMES, tmp_path / "raw.csv", "csv-raw").open(newline="") as file:
        assert [row["=name"] for row in csv.DictReader(file)] == names
    rows = json.loads(written(NAMES, tmp_path / "a.json").read_text())
    assert [row["=name"] for row in rows] == names
    assert parquet.read_table(written(NAMES, tmp_path / "a.parquet"))[0].to_pylist() == names
    _, *cells = openpyxl.load_workbook(written(NAMES, tmp_path / "a.XLSX")).active
    assert [(a.value, a.data_type, b.value) for a, b in cells] == [(n, "s", -1.5) for n in names]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_takes_the_marked_names_as_text(tmp_path):
    files = [written(NAMES, tmp_path / f"{form}.csv", form) for form in ("csv", "csv-raw")]
    detecting_numbers = "--infilter=CSV:44,34,76,1,,1033,false,true"
    profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
    run("soffice", profile, detecting_numbers, "--convert-to", "xlsx", "--outdir", tmp_path, *files)
    marked, raw = (list(openpyxl.load_workbook(f.with_suffix(".xlsx")).active)[1:] for f in files)
    for name, (cell, number) in zip(AT_RISK, marked, strict=False):
        assert (cell.data_type, cell.value.removeprefix("'"), number.value) == ("s", name, -1.5)
    assert (raw[0][0].data_type, raw[4][0].value) == ("f", 123)


def test_a_workbook_loses_no_digit_and_has_local_times(tmp_path):
    when = datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Europe/Brussels"))
    row = (Decimal("1234567890123456.789"), 541448820000000001, when, None, "\x07", float("inf"))
    sheet = openpyxl.load_workbook(written(Result(list("abcdef"), [row]), tmp_path / "a.xlsx"))
    assert [cell.value for cell in sheet.active[2]] == [
        *("1234567890123456.789", "541448820000000001", when.replace(tzinfo=None)),
        *(None, "\\x07", "inf"),
    ]


def test_csv_files_tell_null_from_empty_and_excel_their_encoding(tmp_path):
    result = Result(["a", "b", "c"], [(None, "", 'K"ö\rln')])
    text = 'a,b,c\n,"","K""ö\rln"\n'
    assert written(result, tmp_path / "a.csv").read_bytes() == text.encode("utf-8-sig")
    assert written(result, tmp_path / "a.csv", "csv-raw").read_bytes() == text.encode()


def test_a_table_wraps_texts_and_never_numbers():
    detail = "the cloud adds 東京 " * 12 + "x" * 70
    text = table_text(Result(["step", "detail"], [(1234567, detail), (2, "one\ntwo")]), 40)
    lines = text.splitlines()
    assert max(map(cell_len, lines)) == 40 and lines[2].startswith("1234567  the cloud")
    assert "".join(line[9:] for line in lines[2:-2]).replace(" ", "") == detail.replace(" ", "")
    assert lines[-2:] == ["      2  one", "         two"]


@pytest.mark.parametrize("form", ["table", "csv", "csv-raw", "json"])
def test_no_control_character_reaches_a_terminal(capsys, monkeypatch, form):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_result(Result(["a\x1b[2J"], [("\x07\x9b\r\u202eb",)]), form)
    shown = capsys.readouterr().out
    assert shown.replace("\n", "").isprintable() and "u202eb" in shown


def test_parquet_never_goes_to_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(click.UsageError, match="--output"):
        Destination.choose("parquet", None)


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    path, link = tmp_path / "a.csv", tmp_path / "link.csv"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)

    def full_disk(_):
        raise OSError("no space")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr(os, "fsync", full_disk)
        written(NAMES, link)
    assert path.read_text() == "old" and sorted(tmp_path.iterdir()) == [path, link]
    written(Result(["a"], [(1,)]), link)
    assert path.read_text() == "a\n1\n" and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        written(Result(["a"], [(1,)]), pipe, "csv")
        assert reader.read() == "a\n1\n" and pipe.is_fifo()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--output", "a.xyz"], 2, ".parquet"),
        (["--output", "absent/a.csv"], 1, "make the folder"),
        (["--output", ".", "--format", "csv"], 1, "is a folder"),
        (["--plot", "a.gif"], 2, ".png"),
    ],
)
def test_a_bad_destination_is_refused_before_the_query(
    tmp_path, monkeypatch, arguments, status, said
):
    monkeypatch.chdir(tmp_path)
    assert said in cli("query", "SELECT 1", "--home", "none", *arguments, status=status).stderr


def test_query_writes_files_pipes_and_plots(new_home, tmp_path):
    home, rows = new_home(), street(range(5), range(3))
    load(home, rows + street(range(2), [3]), "--lean")
    sql = "SELECT cohort, sum(kwh) AS kwh FROM readings GROUP BY 1"
    query = ["query", "--home", home.path]
    expected = [{"cohort": "elm", "kwh": total(rows)}]

    saved = cli(*query, sql, "-o", tmp_path / "a.parquet", "--plot", tmp_path / "a.png")
    assert parquet.read_table(tmp_path / "a.parquet").to_pylist() == expected
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert saved.stdout == "" and "withheld 2" in saved.stderr
    piped = cli(*query, sql, "--format", "parquet", "--plot")
    assert parquet.read_table(io.BytesIO(piped.stdout_bytes)).to_pylist() == expected
    assert "kwh by cohort" in piped.stderr
    assert f"elm  {total(rows)}  ███" in cli(*query, "--plot", sql).stdout
    cli(*query, sql, "--plot", "--output", tmp_path / "b.svg")
    assert ">elm<" in (tmp_path / "b.svg").read_text()
