"""Runs the tutorial's own commands, in one shell, and holds them to the output that it shows."""

import csv
import os
import re
import shlex
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import openpyxl

from hushmeter.embedded.home import SEPARATES_NOTHING
from support.homes import ROOT, run

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
STATUS = "exit status"


def steps():
    """Each command, with the lines shown after it."""
    for block in re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL):
        yield from re.findall(r"^\$ (.*\n)((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def follow_the_page(folder):
    """What each command printed, and its exit status."""
    for source, name in re.findall(r"```python\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        (folder / name).write_text(source)
    script = f"cd {shlex.quote(str(folder))}; exec 2>&1\n"
    script += "".join(f"{command}echo {STATUS} $?\n" for command, _ in steps())
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = run("bash", "-c", script, PATH=path, COLUMNS="80", PYTHONIOENCODING="utf-8").stdout
    printed = printed.replace(f"{SEPARATES_NOTHING}\n", "")
    return re.findall(rf"(.*?){STATUS} (\d+)\n", printed, re.DOTALL)


def test_the_tutorial_goes_from_a_file_to_a_bill_and_a_plot(tmp_path):
    for (command, shown), (printed, status) in zip(steps(), follow_the_page(tmp_path), strict=True):
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"$ {command}{printed}"
        assert int(status) == shown.startswith("Error"), command

    with (tmp_path / "prices.csv").open() as prices, (tmp_path / "readings.csv").open() as readings:
        price = {row["ts"]: Decimal(row["price"]) for row in csv.DictReader(prices)}
        owed = Counter()
        for row in csv.DictReader(readings):
            owed[row["meter"]] += Decimal(row["kwh"]) * price[row["ts"]]
    header, *bills = openpyxl.load_workbook(tmp_path / "bills.xlsx").active.values
    assert {bill[0]: Decimal(str(bill[header.index("amount")])) for bill in bills} == owed
    assert (tmp_path / "load.png").read_bytes().startswith(b"\x89PNG")
    assert "Load curve" in (tmp_path / "report.html").read_text()
