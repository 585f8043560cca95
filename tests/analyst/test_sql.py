"""Answers equal DuckDB's on the same plaintext."""

import random
from contextlib import ExitStack
from datetime import UTC, datetime

import duckdb
import pytest

import hushmeter
from hushmeter_core import words
from hushmeter_core.errors import DegreeError, QueryError, RangeError
from support.homes import load, make_home

ZONE = "Europe/London"
# Three days around the change to summer time.
START = int(datetime(2013, 3, 30, 6, tzinfo=UTC).timestamp()) // 1800

QUERIES = (
    """
SELECT count(*), count(kwh), count(kwh_export), sum(kwh), avg(kwh), mean(kwh) FROM readings
SELECT var_pop(kwh), var_samp(kwh), variance(kwh), stddev(kwh), stddev_pop(kwh) FROM readings
select COHORT, Sum(KWH) from Readings group by 1 order by 1; -- any case
SELECT r.cohort, sum(r.kwh) AS kwh FROM readings r GROUP BY r.cohort ORDER BY kwh DESC LIMIT 2
SELECT readings.cohort, sum(readings.kwh) FROM main.readings GROUP BY ALL ORDER BY ALL
SELECT date_trunc('day', ts) AS day, count(*), sum(kwh) FROM readings GROUP BY day ORDER BY day
SELECT hour(ts) AS h, sum(kwh) FROM readings WHERE h BETWEEN 0 AND 3 GROUP BY h ORDER BY h
SELECT ts::DATE, strftime(ts, '%a'), avg(kwh) FROM readings GROUP BY 1, 2 ORDER BY 1
SELECT time_bucket(INTERVAL 6 HOUR, ts) AS b, sum(kwh) FROM readings GROUP BY b ORDER BY b
SELECT sum(kwh) FROM readings WHERE ts >= '2013-03-31' AND ts < '2013-04-01'
SELECT meter, count(*), sum(kwh), stddev_samp(kwh) FROM readings GROUP BY meter ORDER BY meter
SELECT ts, sum(kwh), var_samp(kwh) FROM readings WHERE meter = 'm3' AND day(ts) = 1
    GROUP BY ts ORDER BY ts
SELECT count(*), sum(kwh), avg(kwh), var_pop(kwh) FROM readings WHERE cohort = 'none'
SELECT cohort, sum(kwh) FROM readings WHERE year(ts) = 1999 GROUP BY cohort
SELECT cohort, sum(kwh_export), count(kwh_export) FROM readings GROUP BY 1 ORDER BY 1
SELECT sum(kwh - kwh_export), avg(2 * kwh + 1), sum(-kwh / 4), sum(kwh * 0.15), sum(2) FROM readings
SELECT sqrt(avg(kwh * kwh)), sum(kwh ^ 2), sum((kwh - 0.5) * (kwh + 1)), var_pop(3 * kwh - 7)
    FROM readings
SELECT sum(kwh::DOUBLE), round(sum(kwh) / count(*), 4), sum(kwh * 1e-3), count(1) FROM readings
SELECT sum(kwh) FILTER (WHERE hour(ts) < 7), count(*) FILTER (cohort = 'b'), sum(kwh) FROM readings
SELECT cohort, avg(kwh) a FROM readings GROUP BY cohort HAVING count(*) > 200 AND a < 1e9
    ORDER BY sum(kwh)
SELECT count(DISTINCT meter), min(ts), max(ts), count(ts), sum(hour(ts)), sum(kwh) FROM readings
SELECT cohort, geomean(hour(ts) + 1), count(*) FROM readings GROUP BY 1 ORDER BY 1
SELECT DISTINCT cohort, meter FROM readings ORDER BY 1, 2
SELECT cohort FROM readings GROUP BY cohort ORDER BY 1
SELECT cohort, day(ts) d, sum(kwh) FROM readings GROUP BY ROLLUP (cohort, d) ORDER BY 1, 2
SELECT day(ts) d, sum(sum(kwh)) OVER (ORDER BY day(ts)) FROM readings GROUP BY d ORDER BY d
SELECT CASE WHEN hour(ts) < 7 THEN 'night' END p, sum(kwh) s, s * 2 FROM readings
    GROUP BY ALL ORDER BY 1
WITH d AS (SELECT ts, sum(kwh) AS load FROM readings
    GROUP BY ts) SELECT max(load), arg_max(ts, load) FROM d
WITH c AS (SELECT 'a' AS name) SELECT sum(kwh) FROM readings WHERE cohort IN (SELECT name FROM c)
WITH readings AS (SELECT sum(kwh) AS kwh FROM readings) SELECT kwh FROM readings
SELECT sum(kwh) FROM readings WHERE ts = (SELECT max(ts) FROM readings)
SELECT sum(kwh) FROM readings UNION ALL SELECT sum(kwh) FROM totals
FROM readings SELECT count()
SELECT cohort, count(*), count(kwh_export), sum(kwh), avg(kwh) FROM totals GROUP BY 1 ORDER BY 1
SELECT * FROM totals ORDER BY cohort, ts
SELECT cohort, max(kwh), median(kwh), var_pop(kwh), sum(meters) FROM totals GROUP BY 1 ORDER BY 1
SELECT ts, kwh / meters FROM totals WHERE cohort = 'a' AND kwh > 0 AND day(ts) = 31 ORDER BY ts
SELECT sum(kwh - kwh_export), count(*) FROM totals WHERE meters > 2 OR hour(ts) = 3
SELECT corr(a.kwh, b.kwh) FROM totals a JOIN totals b USING (ts)
    WHERE a.cohort = 'a' AND b.cohort = 'b'
SELECT count(DISTINCT cohort), min(ts), count(ts) FROM totals
SELECT * FROM totals WHERE cohort = 'none'
SELECT count(*), sum(kwh) FROM readings WHERE ts.hour() < 7 AND meter.upper() <> 'M1'
SELECT r.ts.strftime('%d').upper() d, kwh.sum(), main.avg(kwh) FROM readings r GROUP BY d ORDER BY d
SELECT ts.hour() h, sum(kwh) FROM totals WHERE cohort.upper() = 'A' GROUP BY h ORDER BY h
SELECT time_bucket(INTERVAL 1 DAY, ts, 'Asia/Tokyo') d, sum(kwh) FROM readings GROUP BY d ORDER BY d
SELECT extract(dow FROM ts) d, sum(pow(kwh, 2)), count(NULL) FROM readings GROUP BY d ORDER BY d
SELECT cohort, sum(kwh) AS kwh FROM readings GROUP BY cohort HAVING kwh > 0 ORDER BY 1
SELECT cohort FROM readings GROUP BY 1 HAVING sum(kwh) > 0 OR avg(kwh) < -1 ORDER BY 1
SELECT string_agg(DISTINCT meter, '' ORDER BY meter), mode() WITHIN GROUP (ORDER BY cohort = 'c'),
    quantile_disc(ts, 0.5), ceil(sum(kwh)) FROM readings
SELECT hour(ts).sign() s, sum(kwh).round(1).abs() FROM readings GROUP BY s ORDER BY s
SELECT percentile_disc(0.9) WITHIN GROUP (ORDER BY kwh DESC) FROM totals
SELECT cohort, hour(ts) AS kwh FROM totals ORDER BY kwh + 0, ts, cohort LIMIT 5
SELECT cohort, ts FROM totals t
    WHERE kwh = (SELECT max(kwh) FROM totals u WHERE u.cohort = t.cohort) ORDER BY ALL
SELECT ts, (SELECT sum(kwh) FROM totals u WHERE u.ts = t.ts - INTERVAL 1 DAY) FROM totals t
    WHERE cohort = 'a' ORDER BY ts
""".strip()
    .replace("\n    ", " ")
    .splitlines()
)


def plaintext():
    chance = random.Random(7)

    def value():
        return chance.choice([None, 10**6, -(10**6), 0, *[chance.randint(-3000, 3000)] * 12])

    rows = [
        (f"m{meter}", "abc"[meter // 3], START + slot, value(), value() if meter < 5 else None)
        for meter in range(7)
        for slot in range(110)
        if chance.random() > 0.1
    ]
    return [row for row in rows if row[3:] != (None, None)]


@pytest.fixture(scope="module")
def sides(tmp_path_factory, master):
    """For each profile a connection, then DuckDB on the plaintext."""
    rows, channels = plaintext(), ("kwh", "kwh_export")
    with ExitStack() as stack:
        found = {}
        for profile in ("full", "mixed"):
            home = make_home(tmp_path_factory.mktemp(profile), master, policy="open", zone=ZONE)
            if profile == "mixed":
                some = [row for row in rows if (row[2] // 7 + int(row[0][1])) % 3]
                load(home, some, "--lean", channels=channels)
            load(home, rows, channels=channels)
            found[profile] = stack.enter_context(hushmeter.connect(home.path))
        db = found["duckdb"] = stack.enter_context(duckdb.connect())
        db.execute(f"""
            SET TimeZone = '{ZONE}';
            CREATE TABLE readings (meter VARCHAR, cohort VARCHAR, ts TIMESTAMPTZ,
                                   kwh DECIMAL(18, 3), kwh_export DECIMAL(18, 3));
            COPY readings FROM '{home.path.with_suffix(".csv")}' (HEADER);
            CREATE TABLE totals AS SELECT cohort, ts, count(*) AS meters, sum(kwh) AS kwh,
                sum(kwh_export) AS kwh_export FROM readings GROUP BY ALL""")
        yield found


def assert_same(sides, profile, sql):
    expected, result = sides["duckdb"].sql(sql), sides[profile].query(sql)
    assert result.columns == expected.columns, sql
    rows = expected.fetchall()
    assert len(result.rows) == len(rows), sql
    for ours, theirs in zip(result.rows, rows, strict=True):
        assert [type(value) for value in ours] == [type(value) for value in theirs], sql
        near = [pytest.approx(v, rel=1e-9, abs=1e-9) if isinstance(v, float) else v for v in theirs]
        assert list(ours) == near, sql
    assert not result.withheld


@pytest.mark.parametrize("sql", QUERIES)
@pytest.mark.parametrize("profile", ["full", "mixed"])
def test_answers_equal_duckdbs(sides, profile, sql):
    assert_same(sides, profile, sql)


def test_random_degree_two_queries_equal_duckdbs(sides):
    chance = random.Random(11)

    def linear():
        channel, other = chance.sample(["kwh", "kwh_export"], 2)
        return chance.choice([channel, f"({channel} - {chance.randint(1, 9)} * {other} + 0.25)"])

    for _ in range(40):
        aggregates = [
            f"{chance.choice(['sum', 'avg', 'count'])}({linear()} * {linear()})",
            f"{chance.choice(['sum', 'var_pop', 'var_samp', 'stddev'])}({linear()})",
            "count(*)",
        ]
        keys = chance.sample(["cohort", "meter", "day(ts)", "hour(ts) // 8"], chance.randint(0, 2))
        where = chance.choice(
            ["true", "cohort != 'b'", "minute(ts) = 0", "meter > 'm2' OR hour(ts) < 5"]
        )
        outputs = ", ".join(keys + aggregates)
        assert_same(
            sides, "full", f"SELECT {outputs} FROM readings WHERE {where} GROUP BY ALL ORDER BY ALL"
        )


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
        ("SELECT count(*) FROM readings WHERE (SELECT kwh > 1)", QueryError, "kwh"),
        ("SELECT max(kwh) FROM readings", QueryError, "over totals"),
        ("SELECT median(kwh) FROM readings", QueryError, "over totals"),
        ("SELECT sum(DISTINCT kwh) FROM readings", QueryError, "cannot compute"),
        ("SELECT sum(abs(kwh)) FROM readings", QueryError, "cannot compute"),
        ("SELECT sum(kwh * hour(ts)) FROM readings", QueryError, "cannot compute"),
        ("SELECT sum(kwh / 0) FROM readings", QueryError, "cannot compute"),
        ("SELECT sum(kwh::INTEGER) FROM readings", QueryError, "cannot compute"),
        ("SELECT sum(kwh * kwh * kwh) FROM readings", DegreeError, "degree 2"),
        ("SELECT var_pop(kwh * kwh) FROM readings", DegreeError, "degree 2"),
        ("SELECT sum(kwh * kwh_export) FROM readings", DegreeError, "lean readings"),
        ("SELECT sum(kwh) FROM readings WHERE random() < 0.5", QueryError, "repeats"),
        ("SELECT sum(kwh) FROM readings USING SAMPLE 5", QueryError, "only table"),
        ("SELECT sum(a.kwh) FROM readings a, readings b", QueryError, "only table"),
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
def test_what_cannot_be_done_is_refused_with_the_reason(sides, sql, error, words_in_message):
    with pytest.raises(error, match=words_in_message):
        sides["mixed"].query(sql)


def test_a_sum_that_leaves_too_few_spare_bits_is_refused_before_it_is_asked(sides, monkeypatch):
    monkeypatch.setattr(words, "MAX_BOUND", 2**45)
    assert sides["full"].query("SELECT sum(kwh) FROM readings").rows
    with pytest.raises(RangeError, match="spare bits"):
        sides["full"].query("SELECT var_pop(kwh) FROM readings")


def test_describe_lists_the_columns(sides):
    names = [row[0] for row in sides["full"].query("DESCRIBE readings")]
    assert names == ["meter", "cohort", "ts", "kwh", "kwh_export"]
