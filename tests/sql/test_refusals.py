"""What cannot be done is refused with the reason, and the nearest thing that works."""

import pytest

from hushmeter.sql import grid
from hushmeter_core import words
from hushmeter_core.errors import DegreeError, QueryError, RangeError

SECRET = "FROM readings JOIN secret_price USING (ts)"


@pytest.mark.parametrize(
    ("sql", "error", "words_in_message"),
    [
        ("SELECT * FROM readings", QueryError, "single readings"),
        ("SELECT r.* FROM readings r", QueryError, "single readings"),
        ("SELECT r FROM readings r", QueryError, "single readings"),
        ("SELECT kwh AS kwh FROM readings", QueryError, "single readings"),
        ("SELECT ts FROM readings ORDER BY kwh", QueryError, "single readings"),
        ("SELECT sum(kwh) OVER () FROM readings", QueryError, "single readings"),
        ("SELECT sum(COLUMNS('kwh')) FROM readings", QueryError, "single readings"),
        ("SELECT sum(kwh) FROM readings WHERE kwh > 1", QueryError, "filter on a reading"),
        ("SELECT count(*) FILTER (kwh > 1) FROM readings", QueryError, "filter on a reading"),
        ("SELECT count(*) FROM readings GROUP BY kwh", QueryError, "group by a reading"),
        ("SELECT count(*) FROM readings WHERE (SELECT kwh > 1)", QueryError, "single reading"),
        ("SELECT max(kwh) FROM readings", QueryError, "over totals"),
        ("SELECT median(kwh) FROM readings", QueryError, "over totals"),
        ("SELECT sum(DISTINCT kwh) FROM readings", QueryError, "DISTINCT"),
        ("SELECT sum(abs(kwh)) FROM readings", QueryError, "cannot compute"),
        ("SELECT sum(kwh / 0) FROM readings", QueryError, "nullif"),
        ("SELECT sum(kwh / hour(ts)) FROM readings", QueryError, r"nullif\(hour\(ts\), 0\)"),
        ("SELECT sum(kwh * (1 / hour(ts))) FROM readings", QueryError, "finite number"),
        ("SELECT sum(1 / kwh) FROM readings", QueryError, "sum.a. / sum.b."),
        ("SELECT sum(kwh ^ 0.5) FROM readings", QueryError, "cannot compute"),
        ("SELECT sum(kwh ^ 1000000000) FROM readings", DegreeError, "degree 8"),
        ("SELECT sum(kwh::DECIMAL(18, 2)) FROM readings", QueryError, "cannot compute"),
        ("SELECT min(ts) FILTER (kwh IS NOT NULL) FROM readings", QueryError, "into the WHERE"),
        ("SELECT sum(kwh) FROM (FROM readings UNION FROM readings)", QueryError, "inside it"),
        ("SELECT sum(CASE WHEN kwh > 0 THEN kwh END) FROM readings", QueryError, "filter on a"),
        ("SELECT count(*) FROM readings WHERE kwh IS NULL", QueryError, "FILTER"),
        ("SELECT sum(x) FROM (SELECT kwh AS x FROM readings) WHERE x > 1", QueryError, "filter on"),
        ("SELECT max(kwh) FROM (FROM readings)", QueryError, "over totals"),
        ("SELECT * FROM (FROM readings)", QueryError, "single readings"),
        ("SELECT sum(kwh) FROM (FROM readings LIMIT 9)", QueryError, "single readings"),
        ("SELECT sum(kwh) FROM (SELECT * REPLACE (1 AS kwh) FROM readings)", QueryError, "list"),
        ("SELECT sum(kwh) FROM (SELECT 1 AS kwh, * FROM readings)", QueryError, "two columns"),
        ("SELECT sum(c) FROM readings r(a, b, t, c)", QueryError, "rename"),
        ("SELECT sum(kwh) FROM price LEFT JOIN readings USING (ts)", QueryError, "start FROM"),
        ("SELECT sum(kwh) FROM readings FULL JOIN price USING (ts)", QueryError, "start FROM"),
        ("SELECT count(*) FROM readings NATURAL JOIN totals", QueryError, "NATURAL"),
        ("SELECT count(*) FROM readings JOIN totals USING (kwh)", QueryError, "join on a reading"),
        ("SELECT count(*) FROM readings JOIN price ON kwh > value", QueryError, "join on a"),
        (f"SELECT sum(kwh) {SECRET} WHERE value > 9", QueryError, "secret value"),
        (f"SELECT skewness(kwh * kwh * value) {SECRET}", DegreeError, "degree 8"),
        ("SELECT sum(value) FROM readings, secret_price", QueryError, "same slot"),
        (
            "WITH dear AS (FROM secret_price WHERE value > 9) "
            "SELECT sum(kwh) FROM readings WHERE ts IN (SELECT ts FROM dear)",
            QueryError,
            "show the cloud its pattern",
        ),
        ("SELECT sum(kwh::INTEGER) FROM readings", QueryError, "cannot compute"),
        ("SELECT var_pop(kwh ^ 5) FROM readings", DegreeError, "degree 8"),
        ("SELECT sum(kwh) FROM readings WHERE random() < 0.5", QueryError, "repeats"),
        ("SELECT sum(kwh * abs(random())) FROM readings", QueryError, "repeats"),
        ("SELECT count(*) FILTER (random() < 0.5) FROM readings", QueryError, "repeats"),
        ("SELECT sum(kwh) FROM readings GROUP BY random() < 0.5", QueryError, "repeats"),
        ("SELECT sum(x) FROM (SELECT kwh * random() AS x FROM readings)", QueryError, "repeats"),
        (
            "SELECT sum(kwh) FROM readings JOIN price TABLESAMPLE (5 ROWS) USING (ts)",
            QueryError,
            "repeats",
        ),
        (
            "SELECT sum(kwh * (SELECT max(value) FROM secret_price)) FROM readings",
            QueryError,
            "show the cloud its pattern",
        ),
        (
            "EXPLAIN WITH a AS (FROM secret_price WHERE value > 9), b AS (FROM a) "
            "SELECT sum(kwh) FROM readings JOIN b USING (ts) WHERE ts IN (SELECT ts FROM b)",
            QueryError,
            "show the cloud its pattern",
        ),
        ("SELECT sum(kwh) FROM readings USING SAMPLE 5", QueryError, "SAMPLE"),
        ("SELECT sum(a.kwh) FROM readings a, readings b, readings c", QueryError, "once"),
        (
            "SELECT (FROM readings SELECT sum(kwh) WHERE ts = t.ts) FROM totals t",
            QueryError,
            "outer",
        ),
        ("SELECT sum(watts) FROM readings", QueryError, "readings.meter, cohort, ts, kwh"),
        ("SELECT count(*) FROM query_table('readings')", QueryError, "readings"),
        ("SELECT sum(kwh FROM readings", QueryError, "line 1"),
        ("SELECT 'open", QueryError, "quotes"),
        ("DELETE FROM readings", QueryError, "one SELECT"),
        ("SELECT 1; SELECT 2", QueryError, "one SELECT"),
        ("", QueryError, "one SELECT"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(twins, sql, error, words_in_message):
    with pytest.raises(error, match=words_in_message):
        twins["mixed"].query(sql)


@pytest.mark.parametrize(
    ("sql", "words_in_message"),
    [
        (f"SELECT sum(kwh * value) {SECRET}", "join it with totals"),
        (f"SELECT var_pop(kwh * value) {SECRET}", "stops at 2"),
        ("SELECT sum(a.kwh * b.kwh) FROM readings a JOIN readings b USING (ts)", "full profile"),
        ("SELECT sum(kwh * kwh * kwh) FROM readings", "stops at 2"),
        ("SELECT sum(kwh * kwh_export) FROM readings", "lean readings"),
    ],
)
def test_what_joye_libert_cannot_do_is_refused_if_it_is_insisted_on(twins, sql, words_in_message):
    with pytest.raises(DegreeError, match=f"{words_in_message}.*--evaluator joye-libert"):
        twins["mixed"].query(sql, evaluator="joye-libert")


def test_a_sum_that_leaves_too_few_spare_bits_is_refused_before_it_is_asked(twins, monkeypatch):
    monkeypatch.setattr(words, "MAX_BOUND", 2**45)
    assert twins["full"].query("SELECT sum(kwh) FROM readings").rows
    with pytest.raises(RangeError, match="spare bits"):
        twins["full"].query("SELECT var_pop(kwh) FROM readings", evaluator="joye-libert")
    monkeypatch.setattr(words, "MAX_BOUND", 2**25)
    with pytest.raises(RangeError, match="spare bits"):
        twins["full"].query("SELECT sum(kwh) FROM readings")


@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        ("SELECT " + "1 + " * 30_000 + "1", "100,000 characters"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "nests too deeply"),
        (
            "WITH t0 AS (SELECT kwh AS x FROM readings), "
            + ", ".join(f"t{i + 1} AS (SELECT x + x AS x FROM t{i})" for i in range(15))
            + " SELECT sum(x) FROM t15",
            "5,000 parts",
        ),
        (
            "WITH t0 AS (FROM readings), "
            + ", ".join(f"t{i + 1} AS (SELECT a.* FROM t{i} a, t{i} b)" for i in range(9))
            + " SELECT sum(kwh) FROM t9",
            "too often",
        ),
    ],
    ids=["long", "deep", "doubling formula", "doubling joins"],
)
def test_a_query_beyond_the_limits_is_refused(twins, sql, limit):
    with pytest.raises(QueryError, match=limit):
        twins["full"].query(sql)


def test_a_join_that_makes_too_many_rows_is_refused(twins, monkeypatch):
    monkeypatch.setattr(grid, "MAX_JOINED_PAIRS", 1000)
    with pytest.raises(QueryError, match="over 1,000 rows"):
        twins["full"].query("SELECT sum(a.kwh * b.kwh) FROM readings a, readings b")


def test_an_unknown_table_is_met_with_the_deployments_own(twins):
    with pytest.raises(QueryError, match="The tables are readings") as refused:
        twins["full"].query("SELECT sum(kwh) FROM readings JOIN evening USING (ts)")
    assert "Did you mean" not in str(refused.value)
