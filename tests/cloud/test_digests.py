"""Roll-ups and moments give the answers that the stored readings give, without reading them."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

import hushmeter
from hushmeter_cloud import digests, powers, upkeep
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.policy import POLICY_FILE, Policy
from hushmeter_cloud.server import Server
from hushmeter_cloud.store import STORE_FILE, Store
from hushmeter_core.errors import DegreeError
from support.homes import MARCH, ask, flip_bit, kwh, load, street, total, wait_until

CHANNELS = ("kwh", "kwh_export")
# Three days across the edge of a book, in which Sydney's clocks go back.
START = int(datetime(2013, 4, 6, tzinfo=UTC).timestamp()) // 1800
MATRIX = "count(*), var_pop(kwh), var_pop(kwh_export), corr(kwh, kwh_export)"
QUERIES = [
    "SELECT count(*), count(kwh), sum(kwh), sum(kwh - kwh_export) FROM readings",
    "SELECT hour(ts), avg(kwh) FROM readings WHERE day(ts) > 6 GROUP BY 1 ORDER BY 1",
    "SELECT * FROM totals ORDER BY cohort, ts",
    f"SELECT {MATRIX} FROM readings",
    f"SELECT day(ts), {MATRIX} FROM readings GROUP BY 1 ORDER BY 1",
    f"SELECT {MATRIX} FROM readings WHERE ts BETWEEN '2013-04-06 20:00' AND '2013-04-08 03:00'",
    "SELECT minute(ts), stddev(kwh) FROM readings GROUP BY 1 ORDER BY 1",
]


def rows_of(meters, slots, seed=1):
    chance = random.Random(seed)

    def value():
        return None if chance.random() < 0.03 else chance.randint(-999, 999)

    return [(f"m{m}", "elm", START + s, value(), value()) for m in meters for s in slots]


def answers(home):
    with hushmeter.connect(home.path) as connection:
        return [(result.rows, result.withheld) for result in map(connection.query, QUERIES)]


def forget(home):
    with closing(sqlite3.connect(home.cloud / STORE_FILE)) as db:
        db.executescript("DELETE FROM rollups; DELETE FROM moments")


def count(home, table):
    with closing(sqlite3.connect(home.cloud / STORE_FILE)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.fixture
def raised(monkeypatch):
    """The lengths of the multi-exponentiations."""
    lengths, multi_exp = [], powers.multi_exp

    def counting(modulus, bases, *rest):
        lengths.append(len(bases))
        return multi_exp(modulus, bases, *rest)

    monkeypatch.setattr(powers, "multi_exp", counting)
    return lengths


@pytest.mark.parametrize("policy", ["standard", "open"])
def test_answers_stay_the_same_through_late_data_and_corrections(new_home, monkeypatch, policy):
    monkeypatch.setattr(digests, "BOOK_PAGES", 2)
    home = new_home(
        policy=policy, min_cohort=2 if policy == "standard" else 1, zone="Australia/Sydney"
    )
    load(home, rows_of(range(1, 7), range(140)), channels=CHANNELS)
    load(home, rows_of([7], range(60)), "--lean", "--product", "kwh*kwh_export", channels=CHANNELS)
    for rows, flags in (
        (rows_of([0], range(70, 90)), []),  # it takes the first row, ahead of the known meters
        (rows_of([2, 3], range(3, 9), seed=2), ["--correct"]),
    ):
        assert digests.build(Cloud(home.cloud)).moments
        load(home, rows, *flags, channels=CHANNELS)
        assert count(home, "rollups") and count(home, "moments")
        partly = answers(home)
        digests.build(Cloud(home.cloud))
        wholly = answers(home)
        forget(home)
        assert partly == wholly == answers(home)
    assert policy == "open" or all(withheld for _, withheld in wholly)


def test_whole_days_read_no_reading_and_a_query_builds_nothing(new_home, monkeypatch, raised):
    home, rows = new_home(min_cohort=1, zone="Asia/Kolkata"), street(range(3), range(144))
    load(home, rows)
    squares = "SELECT sum(kwh * kwh) FROM readings"
    assert ask(home, squares).rows == [(sum(kwh(row[3]) ** 2 for row in rows),)]
    assert (sum(raised), count(home, "rollups"), count(home, "moments")) == (len(rows), 0, 0)
    assert digests.build(Cloud(home.cloud)) == digests.Built(rollups=1, moments=4)
    assert digests.build(Cloud(home.cloud)) == digests.Built()
    raised.clear()
    ask(home, f"{squares} WHERE ts < '2013-03-03 01:00'")
    assert sum(raised) == 3 * 2  # the hour after the last whole day
    for name in ("blocks", "folds"):
        monkeypatch.setattr(Store, name, lambda *_, **__: pytest.fail("it read the store"))
    second_day = [row for row in rows if 37 <= row[2] - MARCH < 85]
    assert ask(home, f"{squares} WHERE day(ts) = 2").rows == [
        (sum(kwh(row[3]) ** 2 for row in second_day),)
    ]
    for table in ("readings", "totals"):
        assert ask(home, f"SELECT sum(kwh) FROM {table} WHERE minute(ts) = 0").rows == [
            (total([row for row in rows if (row[2] - MARCH) % 2]),)
        ]


def test_a_covariance_matrix_takes_one_power_for_each_square_and_product(
    new_home, raised, monkeypatch
):
    home, rows = new_home(policy="open"), rows_of(range(4), range(48))
    load(home, rows, channels=CHANNELS)
    whole = ask(home, f"SELECT {MATRIX} FROM readings").rows
    readings = sum(value is not None for row in rows for value in row[3:])
    assert sum(raised) == readings + sum(None not in row for row in rows) + 1
    monkeypatch.setattr(powers, "WAITING_BYTES", 1)
    assert ask(home, f"SELECT {MATRIX} FROM readings").rows == whole


def test_a_damaged_digest_or_one_of_another_policy_is_passed_over(new_home):
    home, sql = new_home(min_cohort=1), "SELECT count(*), sum(kwh), var_pop(kwh) FROM readings"
    load(home, street(range(3), range(4)))
    expected = ask(home, sql).rows
    for table, where in (("rollups", "1"), ("rollup_parts", "number = 0"), ("moments", "1")):
        digests.build(Cloud(home.cloud))
        flip_bit(home.cloud / STORE_FILE, table, "record", where, position=40)
        assert ask(home, sql).rows == expected
        forget(home)
    digests.build(Cloud(home.cloud))
    (home.cloud / POLICY_FILE).write_bytes(Policy("standard", 2).to_json())
    assert ask(home, sql).rows == [(0, None, None)]


def test_a_product_that_lean_readings_lack_is_still_refused(new_home):
    home = new_home(policy="open")
    load(home, rows_of(range(2), range(9)), "--lean", channels=CHANNELS)
    assert digests.build(Cloud(home.cloud)) == digests.Built(rollups=1)
    with hushmeter.connect(home.path) as to, pytest.raises(DegreeError, match="--product"):
        to.query(f"SELECT {MATRIX} FROM readings", evaluator="joye-libert")


def test_the_service_builds_and_compacts_while_idle_but_not_today(new_home, monkeypatch):
    for name, seconds in (("PAUSE", 0.05), ("SUM_UP_AFTER", 0), ("COMPACT_AFTER", 0)):
        monkeypatch.setattr(upkeep, name, seconds)
    today = int(datetime.now(UTC).timestamp()) // 1800
    home, rows = new_home(policy="open"), street(range(2), [0, 1])
    rows += [(f"elm-{m}", "elm", today, 5) for m in range(2)]
    load(home, rows)
    with Server(home.cloud, upkeep=True):
        wait_until(lambda: count(home, "blocks") == 2)
    assert (count(home, "rollups"), count(home, "moments")) == (1, 1)
    assert ask(home, "SELECT sum(kwh) FROM readings").rows == [(total(rows),)]
