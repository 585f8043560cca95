"""London's lean readings against DuckDB: two days of a cohort, or with HUSHMETER_YEAR=1 all."""

import os
import time

import duckdb
import pytest

import hushmeter
from support.homes import cli, shared_file
from support.twins import assert_same

pytest.importorskip("seal")

IS_WHOLE = bool(os.environ.get("HUSHMETER_YEAR"))
DAYS = ("2013-01-31", "2013-02-01")
BY_MONTH = "GROUP BY ALL ORDER BY ALL"
MOMENTS = f"""SELECT cohort, month(ts), count(*), var_samp(kwh), skewness(kwh), kurtosis(kwh)
              FROM readings {BY_MONTH}"""
COST = f"""SELECT cohort, month(ts) AS month, sum(kwh * value)
           FROM readings JOIN tariff USING (ts) {BY_MONTH}"""


def part_of(path, folder):
    header, *lines = path.read_text().splitlines(keepends=True)
    kept = [line for line in lines if IS_WHOLE or any(day in line[:22] for day in DAYS)]
    (folder / path.name).write_text("".join([header, *kept]))
    return folder / path.name


def add_plaintext(db, cohort, path):
    """The files hold floats, such as 1.0779999 for 1.078."""
    db.execute(f"""
        INSERT INTO readings
        SELECT '{cohort}', (Date || ' ' || time)::TIMESTAMPTZ, kwh::DECIMAL(18, 3)
        FROM (UNPIVOT read_csv('{path}', all_varchar = true) ON COLUMNS('^[0-9]{{2}}:')
              INTO NAME time VALUE kwh)""")


@pytest.mark.timeout(3600)
def test_moments_and_the_secret_tariffs_cost_equal_duckdbs(new_home, tmp_path):
    home, london = new_home(policy="open"), shared_file("data/london")
    tariff = part_of(london / "tariff.csv", tmp_path)
    cli("series", "add", "tariff", tariff, "--secret", "--home", home.path)
    with duckdb.connect() as db:
        db.execute(f"""
            SET TimeZone = 'UTC';
            CREATE TABLE readings (cohort VARCHAR, ts TIMESTAMPTZ, kwh DECIMAL(18, 3));
            CREATE TABLE tariff (ts TIMESTAMPTZ, value DECIMAL(18, 2));
            COPY tariff FROM '{tariff}' (HEADER)""")
        for path in sorted(london.glob("year-*.csv"))[: None if IS_WHOLE else 1]:
            cohort, part = path.stem.removeprefix("year-"), part_of(path, tmp_path)
            cli("import", part, "--lean", "--cohort", cohort, "--home", home.path)
            add_plaintext(db, cohort, part)
        with hushmeter.connect(home.path) as connection:
            twins = {"duckdb": db, "lean": connection}
            for name, sql in [("moments", MOMENTS), ("cost", COST)]:
                for state in ("cold", "lifted")[: 1 + IS_WHOLE]:
                    start, before = time.perf_counter(), connection._analyst.uploaded
                    rows = assert_same(twins, "lean", sql)
                    sent = connection._analyst.uploaded - before
                    print(f"{name}, {state}: {time.perf_counter() - start:.1f} s, {sent:,} bytes")
                    assert len(rows) == (72 if IS_WHOLE else 2)
                    assert bool(sent) == (state == "cold")
    print(cli("store", "status", "--home", home.path).stdout)
