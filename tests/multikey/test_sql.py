"""Answers on the multi-key engine equal DuckDB's. HUSHMETER_SEEDS=N draws N times as many."""

import os
import random

import pytest

from hushmeter_core.errors import DegreeError, QueryError, RangeError
from multikey.sql_twins import open_twins
from sql.test_differential import Generator
from support.homes import cli
from support.twins import CHANNELS, assert_same

BATCHES = 3 * int(os.environ.get("HUSHMETER_SEEDS", 1))
QUERIES_A_BATCH = 8
CONSTANTS = ["0", "1", "0.9995", "-1.25", "1000", "-1000", "5000", "(SELECT avg(kwh) FROM totals)"]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    with open_twins(tmp_path_factory.mktemp("sql")) as found:
        yield found


class ComparingGenerator(Generator):
    def compared(self):
        x, y = self.pick(self.secrets), self.pick(self.secrets)
        linear = [f"-{x}", f"({x} * -2.5 + 1)", f"({x} - 2 * {y})", f"({x} * (day(r.ts) - 31))"]
        chosen = [f"coalesce({x}, 0.5)", f"CASE WHEN {self.condition()} THEN {x} ELSE -{y} END"]
        return self.pick([x, x, x, *linear, *chosen])

    def comparison(self):
        x, c, d = self.compared(), self.pick(CONSTANTS), self.pick(CONSTANTS)
        one = f"{x} {self.pick(['>', '>=', '<', '<=', '=', '<>'])} {c}"
        other = self.pick([self.condition(), f"{self.pick(CHANNELS)} < 0.3"])
        return self.pick(
            [one] * 4
            + [f"{x} BETWEEN {c} AND {d}", f"NOT ({one})", f"({one} OR {other})"]
            + [f"({one} AND {other})"]
        )

    def aggregate(self):
        x, extreme = self.pick(CHANNELS), self.pick(["min", "max"])
        return self.pick(
            [
                super().aggregate(),
                f"{extreme}({self.compared()})",
                f"{extreme}({x}) FILTER ({self.pick([self.condition(), f'{x} > 0.5'])})",
                f"count_if({self.comparison()})",
                f"{self.pick(['count', 'sum', 'avg'])}({x}) FILTER ({self.comparison()})",
                f"sum(CASE WHEN {self.comparison()} THEN {self.number()} ELSE {x} END)",
                f"{self.pick(['skewness', 'kurtosis_pop'])}({self.pick(['kwh', 'volts'])})",
                f"sum({x}::DOUBLE * {self.pick(self.secrets)} * {self.linear()})",
            ]
        )

    def query(self):
        if self.chance.random() < 0.25:
            test = f"{self.pick(CHANNELS)} {self.pick(['>', '<='])} {self.pick(CONSTANTS[:4])}"
            self.source = self.source.replace("readings r", f"(FROM readings WHERE {test}) r", 1)
        return super().query()


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_queries_equal_duckdbs(twins, batch):
    chance = random.Random(batch)
    queries = [ComparingGenerator(chance, full=True).query() for _ in range(QUERIES_A_BATCH)]
    answers = [assert_same(twins, "multikey", sql) for sql in queries]
    assert any(row[-1] for rows in answers for row in rows)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT cohort, min(kwh), max(volts) FROM readings GROUP BY ROLLUP (cohort) ORDER BY 1",
        "SELECT max(kwh), arg_min(ts, kwh), count(*) FILTER (kwh > 1) FROM readings WHERE false",
        "SELECT arg_max(meter || hour(ts), kwh - volts), arg_min(ts, kwh), min(kwh) FROM readings",
        "SELECT cohort, max_by(nullif(meter, 'm1'), kwh * value), min(ts) FROM readings "
        "JOIN price USING (ts) GROUP BY ROLLUP (cohort) ORDER BY 1",
        "SELECT count_if(kwh > 1), count_if(kwh >= 1), count_if(kwh = 1), count_if(2 * kwh <> 2), "
        "count_if(kwh > 0.9995), count_if(kwh = 0.9995), count_if(kwh < 1e9), "
        "count(CASE WHEN kwh > (SELECT 1.0) THEN 'yes' END) FROM readings",
        "SELECT count_if(kwh_export >= 1000), count_if(kwh_export > 1000), "
        "count_if(kwh_export <= -1000), count_if(kwh_export < -1000) FROM readings",
        "SELECT ts, count(*), sum(hour(ts)) FROM readings WHERE kwh > 1 GROUP BY ts ORDER BY ts",
        "SELECT value, count(*) FROM readings JOIN price USING (ts) "
        "WHERE value > 0 AND (kwh > 1 OR value > 50) GROUP BY ROLLUP (value) ORDER BY 1, 2",
        "SELECT count(*), min(kwh), arg_min(meter, kwh) FROM readings WHERE kwh > 0",
        "SELECT count(*) FROM (SELECT ts, kwh > 1 AS high FROM readings WHERE volts IS NULL) "
        "WHERE high",
        "SELECT sum(abs(kwh)), sum(greatest(kwh, 0)), avg(nullif(kwh, 0)), max(least(kwh, 0)), "
        "bool_or(kwh >= 0), min(coalesce(kwh, -7)) FROM readings WHERE cohort = 'a'",
        "SELECT meter, skewness(kwh), kurtosis(kwh), kurtosis_pop(kwh), kurtosis(0 * kwh), "
        "skewness(0 * kwh), sum(kwh * kwh * kwh) FROM readings GROUP BY meter ORDER BY meter",
        "SELECT max(kwh), skewness(kwh), count(*) FILTER (kwh > 1) FROM totals",
    ],
)
def test_edge_cases_equal_duckdbs(twins, sql):
    assert assert_same(twins, "multikey", sql)


@pytest.mark.parametrize(
    ("columns", "rest", "error", "words"),
    [
        ("sum(kwh ^ 40)", "", RangeError, "could overflow"),
        ("sum(kwh ^ 1000000000)", "", DegreeError, "over 128"),
        ("max(kwh * kwh)", "", QueryError, "a product"),
        ("count_if(kwh * volts > 1)", "", QueryError, "a product"),
        ("max(coalesce(kwh, volts))", "", QueryError, "lack a channel"),
        ("arg_max(volts, kwh)", "", QueryError, "must be public"),
        ("max(kwh, 3)", "", QueryError, "one extreme"),
        ("max(if(kwh > 1, '10', '9'))", "", QueryError, "compares text"),
        ("median(kwh)", "", QueryError, "over totals"),
        ("count_if(kwh = '1.0004')", "", QueryError, "one number"),
        ("count_if(kwh IN (SELECT 1))", "", QueryError, "with a list"),
        (
            "count_if(kwh > epoch(ts) % 997 / 1000 + volts * sin(1) / 77777)",
            "",
            QueryError,
            "round",
        ),
        ("count(*)", "GROUP BY kwh > 1", QueryError, "group by a reading"),
        ("ts", "WHERE kwh > 1", QueryError, "not which"),
        ("min(ts)", "WHERE kwh > 1", QueryError, "not which"),
        ("count(DISTINCT meter)", "WHERE kwh > 1", QueryError, "not which"),
        ("count(*), (SELECT max(ts))", "WHERE kwh > 1", QueryError, "not which"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(twins, columns, rest, error, words):
    with pytest.raises(error, match=words):
        twins["multikey"].query(f"SELECT {columns} FROM readings {rest}")


def test_explain_says_what_each_server_does(twins):
    sql = "EXPLAIN SELECT sum(kwh), max(kwh), arg_max(ts, kwh), count_if(4 < 2 * kwh) FROM readings"
    lines = [f"{about}: {detail}" for _, about, detail in twins["multikey"].query(sql)]
    assert {
        "cloud computes: sum(kwh), by adding ciphertexts",
        "cloud computes: arg_max(kwh), by a tournament of comparisons, with the helper",
        "cloud computes: sum([kwh > 2]), by comparing each row, with the helper",
        "helper computes: changes of key (KeyProd), products (Mult), comparisons (DGK) and the "
        "results' opening",
    } <= set(lines)
    assert sum("tournament" in line for line in lines) == 1


def test_models_and_reports_work(twins, tmp_path):
    fitted = twins["multikey"].regression("kwh", ["volts"]).coefficients
    sql = "SELECT regr_slope(kwh, volts), avg(kwh) FILTER (cohort = 'a' AND day(ts) = 31)"
    ((slope, mean),) = twins["duckdb"].sql(f"{sql} FROM readings").fetchall()
    assert fitted["volts"] == pytest.approx(slope)
    for secret in (False, True):
        scores = twins["multikey"].logistic_scores(
            {31: 2}, feature="day(ts)", where="cohort = 'a'", secret=secret
        )
        assert scores.rows[0][1] == pytest.approx(2 * mean)
    cli("report", "--home", twins["home"].path, "--output", tmp_path / "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text()
