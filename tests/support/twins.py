"""The same readings and series in encrypted deployments and, as plaintext, in DuckDB."""

import random
import shutil
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import duckdb
import pytest

import hushmeter
from support.homes import cli, load, make_home

ZONE = "Europe/London"
# Three days around the change to summer time.
START = int(datetime(2013, 3, 30, 6, tzinfo=UTC).timestamp()) // 1800
SLOTS = 110
CHANNELS = ("kwh", "kwh_export", "volts")


def plaintext():
    """With gaps, negative values, a channel that some meters lack, and the ends of a range."""
    chance = random.Random(7)

    def value():
        return chance.choice([None, 0, *[chance.randint(-3000, 3000)] * 12])

    rows = [
        [f"m{m}", "abc"[m // 3], START + slot, value(), value() if m < 5 else None, value()]
        for m in range(7)
        for slot in range(SLOTS)
        if chance.random() > 0.1
    ]
    rows[5][3], rows[200][3], rows[201][4] = 10**6, -(10**6), 10**6
    return [row for row in rows if row[3:] != [None] * 3]


def write_series(path, values):
    times = {slot: datetime.fromtimestamp(slot * 1800, UTC).isoformat() for slot in values}
    path.write_text("ts,value\n" + "".join(f"{times[s]},{v}\n" for s, v in values.items()))
    return path


def series_files(folder):
    chance = random.Random(8)
    choices = {
        "price": ["3.99", "11.76", "67.20", "-1.50"],
        "secret_price": ["4.25", "12.01", "-0.75", "0.00", "50.00"],
        "temperature": [f"{tenths / 10:.2f}" for tenths in range(-30, 120, 7)],
    }
    slots = range(START - 3, START + SLOTS - 4)
    return {
        name: write_series(
            folder / f"{name}.csv",
            {s: chance.choice(values) for s in slots if chance.random() > 0.1},
        )
        for name, values in choices.items()
    }


def add_series(home, series):
    for name, path in series.items():
        flags = ["--secret"] * name.startswith("secret")
        cli("series", "add", name, path, "--home", home.path, "--decimals", 2, *flags)


def fill_duckdb(db, home, series):
    """With the table that was last loaded into `home`."""
    db.execute(f"""
        SET TimeZone = '{ZONE}';
        CREATE TABLE readings (meter VARCHAR, cohort VARCHAR, ts TIMESTAMPTZ,
                               {", ".join(f"{name} DECIMAL(18, 3)" for name in CHANNELS)});
        COPY readings FROM '{home.path.with_suffix(".csv")}' (HEADER);
        CREATE TABLE totals AS SELECT cohort, ts, count(*) AS meters,
            {", ".join(f"sum({name}) AS {name}" for name in CHANNELS)}
            FROM readings GROUP BY ALL""")
    for name, path in series.items():
        db.execute(f"""CREATE TABLE {name} (ts TIMESTAMPTZ, value DECIMAL(18, 2));
                       COPY {name} FROM '{path}' (HEADER)""")


@contextmanager
def open_twins(folder, master):
    """Connections by name: `full`, `mixed` (partly lean) and `duckdb`.

    `full-compacted` and `mixed-compacted` are copies with segments, roll-ups and moments.
    """
    rows, series = plaintext(), series_files(folder)
    with ExitStack() as stack:
        found = {}
        for profile in ("full", "mixed"):
            home = make_home(folder / profile, master, policy="open", zone=ZONE)
            if profile == "mixed":
                some = [row for row in rows if (row[2] // 7 + int(row[0][1])) % 3]
                load(home, some, "--lean", channels=CHANNELS)
            load(home, rows, channels=CHANNELS)
            add_series(home, series)
            copy = shutil.copytree(home.path, folder / f"{profile}-compacted")
            cli("store", "compact", "--home", copy)
            for path in (home.path, copy):
                found[path.name] = stack.enter_context(hushmeter.connect(path))
        db = found["duckdb"] = stack.enter_context(duckdb.connect())
        fill_duckdb(db, home, series)
        yield found


def assert_same(twins, profile, sql):
    """Names, types and decimals are equal, and doubles to 1e-9. Returns the rows."""
    expected, result = twins["duckdb"].sql(sql), twins[profile].query(sql)
    assert result.columns == expected.columns, sql
    rows = expected.fetchall()
    assert len(result.rows) == len(rows), sql
    for ours, theirs in zip(result.rows, rows, strict=True):
        assert [type(value) for value in ours] == [type(value) for value in theirs], sql
        near = [
            pytest.approx(value, rel=1e-9, abs=1e-9, nan_ok=True) if type(value) is float else value
            for value in theirs
        ]
        assert list(ours) == near, sql
    assert not result.withheld
    return rows
