"""A London day, with meters, broker, gateway, cloud and helper as separate processes.

For all homes at full size, with timings:

    LONDON_HOMES=all LONDON_PARAMS=bcp2048 pytest -s tests/multikey/test_gateway_london.py
"""

import os
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import pytest

from hushmeter.embedded import consoles
from hushmeter.embedded.boards import HOST, find_firmware
from hushmeter.embedded.broker import free_port, run_broker
from hushmeter.embedded.fleet import feed_lines, run_fleet
from hushmeter.embedded.processes import allow_open_files
from hushmeter.embedded.synthetic import synthetic_household
from hushmeter_core.multikey.helper_key import generate_helper
from support.homes import (
    HUSHMETER,
    MARCH,
    ROOT,
    ask,
    cli,
    listing,
    make_home,
    rejections,
    running,
    wait_until,
    write_table,
)
from support.multikey import small_helper

HOMES = os.environ.get("LONDON_HOMES", "4")
PARAMS = os.environ.get("LONDON_PARAMS")
PATIENCE = 3600 if PARAMS or HOMES != "4" else 120
QUESTIONS = {
    "sum": "sum(kwh)",
    "variance": "var_pop(kwh)",
    "maximum": "max(kwh)",
    "threshold count": "count(*) FILTER (WHERE kwh > 0.25)",
}


def london_day(folder):
    """The table `readings` in DuckDB."""
    path = ROOT.parent / "shared/data/london/fortnight.csv"
    if not path.exists():
        day = range(MARCH, MARCH + 48)
        homes = [synthetic_household(n, f"synthetic-{n // 30}", day, 1800) for n in range(180)]
        rows = [
            (home.meter, home.cohort, slot, value)
            for home in homes
            for slot, value in zip(day, home.columns["kwh"].values.tolist(), strict=True)
        ]
        path = write_table(folder / "synthetic.csv", rows)
    db = duckdb.connect()
    db.execute(
        f"""CREATE TABLE readings AS WITH day AS (
                SELECT meter, cohort, epoch(ts)::BIGINT // 1800 AS slot, kwh
                FROM read_csv(?, types = {{'kwh': 'DECIMAL(18, 3)', 'ts': 'TIMESTAMPTZ'}})
                WHERE slot BETWEEN {MARCH} AND {MARCH + 47})
            FROM day WHERE meter IN (SELECT meter FROM day GROUP BY cohort, meter
                                     ORDER BY cohort, meter LIMIT ?)""",
        [str(path), None if HOMES == "all" else int(HOMES)],
    )
    return db


@contextmanager
def timed(step):
    started = time.monotonic()
    yield
    print(f"{step}: {time.monotonic() - started:.1f} s", flush=True)


def test_sum_variance_maximum_and_a_threshold_count_equal_duckdbs(tmp_path, monkeypatch):
    monkeypatch.setattr(consoles, "_SILENCE_SECONDS", PATIENCE)
    db = london_day(tmp_path)
    cohorts = dict(db.execute("SELECT DISTINCT meter, cohort FROM readings").fetchall())
    rows = db.execute("SELECT slot, meter, (kwh * 1000)::INT FROM readings").fetchall()
    print(f"\n{len(cohorts)} homes, {len(rows)} readings, {PARAMS or 'the small modulus'}")
    helper = generate_helper(PARAMS) if PARAMS else small_helper()
    home = make_home(tmp_path / "home", helper, policy="open")
    allow_open_files(8 * len(cohorts) + 256)

    with ExitStack() as stack:

        def serve(party, announcement, *options):
            command = [*HUSHMETER, party, "--home", home.path, *options]
            return running(command, tmp_path / f"{party}.log", announcement)

        address = "{}:{}".format(*stack.enter_context(run_broker()))
        stack.enter_context(serve("helper", "The helper listens", "--port", free_port()))
        stack.enter_context(serve("cloud", "The cloud listens", "--port", free_port()))
        stack.enter_context(serve("gateway", "The gateway is on", "--broker", address))
        (tmp_path / "meters.csv").write_text(
            "meter,cohort\n" + "".join(f"{meter},{cohort}\n" for meter, cohort in cohorts.items())
        )
        options = ["--board", HOST, "--channel", "kwh", "--broker", address, "--home", home.path]
        blobs = cli("enroll", "--csv", tmp_path / "meters.csv", *options).stdout.split()[::2]
        files = {Path(blob).stem: (Path(blob), Path(f"{blob}.flash")) for blob in blobs}
        program = find_firmware(HOST, lean=False, engine="multikey")

        with run_fleet(program, files) as fleet:
            with timed("enrol, and check the product keys"):
                feed_lines(fleet, dict.fromkeys(files, ""))
                for meter in files:
                    if (meter, "key") not in fleet.latest:
                        fleet.wait_for("key", [meter])
            with timed("encrypt and send"):
                for first in range(MARCH, MARCH + 48, 8):
                    lines = dict.fromkeys(files, "")
                    for slot, meter, value in sorted(rows):
                        lines[meter] += f"{slot} {value}\n" * (first <= slot < first + 8)
                    feed_lines(fleet, lines)
        with timed("close, fold and hand off"):
            cli("gateway", "close", "--before", "2013-03-02", "--home", home.path)
            empty = {"forward": "all", "journalled": 0, "seeds": 0, "ciphertexts": 0, "folds": 0}
            wait_until(lambda: listing(home, "backlog") == [empty], PATIENCE)
        assert rejections(home) == {}
        assert {fold["ciphertexts"] for fold in listing(home, "folds")} == {1}

        for name, aggregate in QUESTIONS.items():
            sql = f"SELECT count(*), {aggregate} FROM readings"
            with timed(name):
                ((count, answer),) = ask(home, sql).rows
            _, truth = db.execute(sql).fetchone()
            assert count == len(rows)
            assert answer == (pytest.approx(truth, rel=1e-12) if name == "variance" else truth)
            assert truth not in (0, count)
