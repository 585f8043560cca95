"""Deployments, files and commands for tests."""

import csv
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

import hushmeter
from hushmeter.cli import command
from hushmeter.embedded.create import create_home
from hushmeter_cloud.policy import Policy

ROOT = Path(__file__).resolve().parents[2]
HUSHMETER = [sys.executable, "-m", "hushmeter"]
MARCH = int(datetime(2013, 3, 1, tzinfo=UTC).timestamp()) // 1800


def shared_file(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return path


def make_home(path, master, *, policy="standard", min_cohort=None, zone="UTC", **options):
    rules = Policy(policy, min_cohort or (1 if policy == "open" else 5))
    return create_home(path, master, interval=1800, zone=ZoneInfo(zone), policy=rules, **options)


def write_table(path, rows, channels=("kwh",)):
    """Each row is meter, cohort, slot, then a value in thousandths, or None, for each channel."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["meter", "cohort", "ts", *channels])
        for meter, cohort, slot, *values in rows:
            when = datetime.fromtimestamp(slot * 1800, UTC).isoformat()
            writer.writerow([meter, cohort, when, *("" if v is None else kwh(v) for v in values)])
    return path


def street(meters, slots, cohort="elm"):
    """Rows whose values all differ, and some of which are negative."""
    return [
        (f"{cohort}-{m}", cohort, MARCH + s, 37 * m * m + 101 * s - 50)
        for m in meters
        for s in slots
    ]


def kwh(thousandths):
    return Decimal(thousandths).scaleb(-3)


def total(rows):
    return kwh(sum(row[3] for row in rows))


def cli(*arguments, status=0):
    result = CliRunner().invoke(command, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def load(home, rows, *flags, channels=("kwh",), how="import", status=0):
    path = write_table(home.path.with_suffix(".csv"), rows, channels)
    return cli(how, path, "--home", home.path, *flags, status=status).stderr


def ask(home, sql):
    with hushmeter.connect(home.path) as connection:
        return connection.query(sql)


def withheld(result):
    return {item.reason: item.readings for item in result.withheld}


def listing(home, name):
    return json.loads(cli("gateway", "query", name, "--home", home.path, "--format", "json").stdout)


def rejections(home):
    return {row["cause"]: row["count"] for row in listing(home, "rejections")}


def flip_bit(database, table, column, where="1", position=-16):
    """Flip the lowest bit of one byte, which the range check alone would never notice."""
    with closing(sqlite3.connect(database)) as db, db:
        row, value = db.execute(f"SELECT rowid, {column} FROM {table} WHERE {where}").fetchone()
        damaged = bytearray(value)
        damaged[position] ^= 1
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (bytes(damaged), row))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


@contextmanager
def running(arguments, log, announcement):
    """A server as its own process, which must stop cleanly unless the test kills it."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [*map(str, arguments)], stdout=output, stderr=output, cwd=log.parent
        )
    try:
        wait_until(lambda: announcement in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        killed = process.poll() is not None
        process.terminate()
        status = process.wait(60)
    assert status == 0 or (killed and status == -9), log.read_text()


def run(*arguments, **environment):
    return subprocess.run(
        [*map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )
