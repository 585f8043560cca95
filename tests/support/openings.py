"""DuckDB's answers on the plaintext, and the commands that open result files."""

import json
from decimal import Decimal

import duckdb

from support.homes import cli


def plain(rows, sql):
    """Rows as `homes.street` makes them."""
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'; CREATE TABLE raw (m TEXT, c TEXT, s INT, wh INT)")
        db.executemany("INSERT INTO raw VALUES (?, ?, ?, ?)", rows)
        db.execute(
            """CREATE VIEW readings AS SELECT m AS meter, c AS cohort,
                   to_timestamp(s::BIGINT * 1800) AS ts, (wh * 0.001)::DECIMAL(18, 3) AS kwh
                   FROM raw;
               CREATE VIEW totals AS
                   SELECT cohort, ts, sum(kwh) AS kwh FROM readings GROUP BY ALL"""
        )
        return db.execute(sql).fetchall()


def printed(*arguments):
    listed = json.loads(cli(*arguments, "--format", "json").stdout, parse_float=Decimal)
    return [tuple(row.values()) for row in listed]


def new_recipient(home, name, folder):
    """Returns its key file."""
    deployment = home.cloud / "deployment.json"
    made = cli("recipient", "new", name, "--deployment", deployment, "--folder", folder)
    fingerprint = ("--fingerprint", made.stdout.strip())
    cli("recipient", "add", folder / f"{name}.pub", *fingerprint, "--home", home.path)
    return folder / f"{name}.key"


def audit_trail(home, action):
    listed = cli("audit", "--action", action, "--home", home.path, "--format", "json")
    return json.loads(listed.stdout)
