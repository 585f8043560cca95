"""Chosen queries, whose answers equal DuckDB's on the same plaintext."""

import pytest

from support.twins import assert_same


def statements(text):
    return text.strip().replace("\n    ", " ").splitlines()


QUERIES = statements(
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
SELECT sum(kwh * hour(ts)), sum(kwh / (hour(ts) + 1)), corr(kwh, hour(ts)) FROM readings
SELECT regr_slope(kwh, epoch(ts) / 86400 - 15790), regr_count(kwh, kwh_export) FROM readings
SELECT sum(CASE WHEN hour(ts) < 7 THEN kwh * 0.1 WHEN hour(ts) < 20 THEN kwh * 0.3 END),
    avg(CASE cohort WHEN 'a' THEN kwh ELSE 0 END), sum(if(day(ts) = 31, kwh, -1)) FROM readings
SELECT sum(CASE WHEN hour(ts) > 0 THEN kwh * ln(hour(ts)) / hour(ts) END),
    sum(kwh / nullif(hour(ts), 0)), sum(kwh / hour(ts)) FILTER (hour(ts) > 0) FROM readings
SELECT sum(kwh - coalesce(kwh_export, 0)), count(*) FILTER (kwh IS NULL OR cohort = 'c'),
    sum(CASE WHEN kwh_export IS NULL THEN 1 ELSE 0 END), count(ts) FILTER (kwh NOTNULL)
    FROM readings
SELECT cohort, count(*), max(ts), var_pop(kwh) FROM readings
    WHERE kwh_export IS NOT NULL AND hour(ts) < 9 GROUP BY 1 ORDER BY 1
SELECT weighted_avg(kwh, hour(ts)), sem(kwh), fsum(kwh), sum(kwh ORDER BY ts) FROM readings
SELECT hour(ts) AS h, sum(kwh * h) FROM readings GROUP BY h ORDER BY h
SELECT cohort, sum(kwh * value), count(*), max(value) FROM readings JOIN price USING (ts)
    GROUP BY 1 ORDER BY 1
SELECT value, sum(kwh) FROM readings LEFT JOIN price USING (ts) GROUP BY value ORDER BY value
SELECT sum(kwh * p.value), regr_slope(kwh, t.value), regr_r2(kwh, t.value) FROM price p
    JOIN readings r ON r.ts = p.ts JOIN Temperature t ON t.ts = r.ts - INTERVAL 1 HOUR
    WHERE t.value < 5
SELECT sum(kwh * value) FROM readings ASOF JOIN (FROM price WHERE minute(ts) = 0) USING (ts)
SELECT sum(kwh) FROM readings ANTI JOIN price USING (ts)
SELECT band, count(*), sum(kwh), var_samp(kwh * w) FROM readings
    JOIN (VALUES ('all', 0, 23, 1), ('day', 7, 19, 2), ('day', 9, 12, 3)) b(band, lo, hi, w)
    ON hour(ts) BETWEEN lo AND hi GROUP BY band ORDER BY band
SELECT kind, avg(kwh) FROM readings JOIN (VALUES ('m1', 'flat'), ('m5', 'flat'), ('m2', 'house'))
    AS homes(meter, kind) USING (meter) GROUP BY kind ORDER BY kind
WITH mean AS (SELECT cohort, avg(kwh) AS m FROM readings GROUP BY 1)
    SELECT cohort, sum((kwh - m) ^ 2) FROM readings JOIN mean USING (cohort) GROUP BY 1 ORDER BY 1
SELECT sum((kwh - (SELECT avg(kwh) FROM readings)) ^ 2) FROM readings
SELECT hour(r.ts) h, sum(r.kwh / t.meters) FROM readings r JOIN totals t USING (cohort, ts)
    WHERE t.kwh > 0 GROUP BY h ORDER BY h
WITH night AS (SELECT * FROM readings WHERE hour(ts) < 7)
    SELECT (SELECT sum(kwh) FROM night), cohort, stddev(n.kwh) FROM night n GROUP BY ALL ORDER BY 2
WITH a AS (SELECT r.* EXCLUDE (kwh_export, meter), kwh * value AS cost, cost + 1 AS more
    FROM readings r JOIN price USING (ts)), b AS (SELECT day(ts) d, cost, more, kwh FROM a
    WHERE kwh IS NOT NULL ORDER BY ts) SELECT d, sum(cost), avg(more), count(*), corr(cost, kwh)
    FROM b GROUP BY d ORDER BY d
WITH readings AS (FROM readings WHERE cohort = 'a') SELECT sum(kwh) FROM readings
SELECT m, sum(x) FROM (SELECT upper(meter) AS m, kwh * 2 AS x FROM readings) GROUP BY m ORDER BY m
SELECT count(*), sum(kwh) FROM readings WHERE ts < now() AND ts::DATE < current_date
SELECT sum(kwh) FROM readings WHERE ts IN (SELECT ts FROM totals GROUP BY ts
    ORDER BY sum(kwh) DESC NULLS LAST, ts LIMIT 5)
SELECT cohort, sum(kwh * value), count(*) FROM totals JOIN price USING (ts) GROUP BY 1 ORDER BY 1
SELECT max(kwh * value), corr(kwh, value) FROM totals JOIN secret_price USING (ts)
SELECT corr(a.kwh, b.kwh) FROM totals a LEFT JOIN totals b
    ON b.ts = a.ts + INTERVAL 1 DAY AND a.cohort = b.cohort WHERE a.cohort < 'c'
SELECT * FROM price JOIN secret_price USING (ts) ORDER BY ts
SELECT count(*), sum(kwh), sum(value) FROM readings JOIN secret_price USING (ts)
SELECT a.meter, avg(b.kwh - a.kwh), var_pop(b.kwh) FROM readings a JOIN readings b
    ON a.meter = b.meter AND b.ts = a.ts - INTERVAL 90 MINUTE GROUP BY 1 ORDER BY 1
SELECT EXISTS (FROM price p WHERE p.ts = r.ts AND value > 50) AS peak, sum(kwh) FROM readings r
    GROUP BY ALL ORDER BY 1
SELECT (SELECT value FROM price p WHERE p.ts = t.ts) v, nullif(cohort, 'a') c, sum(kwh),
    geomean(day(ts)) FROM totals t GROUP BY ALL ORDER BY 1, 2
SELECT count(*) FROM totals a ANTI JOIN totals b ON a.ts = b.ts AND b.kwh > a.kwh WHERE cohort = 'a'
SELECT sum(kwh) FROM readings SEMI JOIN totals t ON t.ts = readings.ts AND t.cohort = 'c'
    WHERE cohort = 'a'
SELECT max(kwh) FROM (SELECT ts::DATE AS ts FROM price) p JOIN totals USING (ts)
    WHERE ts::VARCHAR = '2013-03-31'
SELECT cohort, sum(kwh) FROM readings GROUP BY 1 UNION ALL BY NAME
    SELECT sum(kwh), cohort FROM totals GROUP BY cohort ORDER BY cohort
SELECT cohort, sum(kwh) FROM readings GROUP BY 1 UNION SELECT 'x', 0 ORDER BY sum(kwh)
FROM (SELECT cohort, count(*) FROM readings GROUP BY 1)
    NATURAL JOIN (SELECT cohort, count(*) FROM totals GROUP BY 1)
SELECT "sum(kwh)", t FROM (SELECT sum(kwh), count(*) + 1 FROM readings) t
SELECT ts, a, c FROM (PIVOT totals ON cohort USING sum(kwh) GROUP BY ts) ORDER BY ts
PIVOT (SELECT day(ts) d, sum(kwh) s FROM readings GROUP BY 1) ON d USING first(s)
SELECT column_name, min, count FROM (SUMMARIZE totals) WHERE column_name IN ('kwh', 'meters')
SELECT table_name FROM information_schema.tables ORDER BY 1
SELECT count_if(kwh IS NULL), sum((kwh IS NULL)::INT), count(CASE WHEN kwh IS NULL THEN 'x' END),
    count(meter) FILTER (kwh IS NOT NULL), sum(kwh::DECIMAL(12, 4)) FROM readings
SELECT count_if(kwh IS NULL), count_if(kwh IS NULL AND NULL) FROM readings WHERE cohort = 'none'
SELECT count(*), count(DISTINCT b.meter), max(b.ts) FROM readings a JOIN readings b USING (ts)
    WHERE a.meter = 'm0'
"""
)

NEED_THE_FULL_PROFILE = statements(
    """
SELECT covar_pop(kwh, kwh_export), covar_samp(kwh, kwh_export), corr(kwh, kwh_export),
    regr_slope(kwh, kwh_export), regr_intercept(kwh, kwh_export), regr_r2(kwh, kwh_export),
    regr_sxx(kwh, kwh_export), regr_sxy(kwh, kwh_export), regr_syy(kwh, kwh_export),
    regr_avgx(kwh, kwh_export), regr_avgy(kwh, kwh_export) FROM readings GROUP BY cohort
    ORDER BY cohort
SELECT ts, corr(kwh, 2), regr_slope(kwh, 2), regr_intercept(kwh, 2), regr_r2(kwh, 2),
    regr_r2(2, kwh), covar_samp(kwh, kwh) FROM readings WHERE cohort > 'a' AND hour(ts) = 12
    GROUP BY ts ORDER BY ts
SELECT meter, sum(kwh * value) FROM readings JOIN secret_price USING (ts) GROUP BY 1 ORDER BY 1
SELECT day(ts), corr(kwh, s.value), sum(kwh * coalesce(s.value, 9)), count(s.value) FROM readings
    LEFT JOIN secret_price s USING (ts) GROUP BY 1 ORDER BY 1
SELECT sum(a.value * b.value), sum(kwh * a.value * p.value) FROM secret_price a
    JOIN readings USING (ts) JOIN secret_price b USING (ts) JOIN price p USING (ts)
WITH r AS (SELECT ts, kwh * value AS cost FROM readings JOIN secret_price USING (ts))
    SELECT hour(ts) // 6, sum(cost) FROM r GROUP BY 1 ORDER BY 1
SELECT corr(a.kwh, b.kwh), count(*) FROM readings a
    JOIN readings b ON a.meter = b.meter AND b.ts = a.ts + INTERVAL 1 DAY
SELECT a.meter, b.meter, sum((a.kwh - b.kwh) ^ 2) FROM readings a JOIN readings b USING (ts)
    WHERE a.meter < b.meter AND day(ts) = 31 GROUP BY ALL ORDER BY ALL
WITH r AS (SELECT meter, ts, kwh - coalesce(kwh_export, 0) AS net FROM readings WHERE meter < 'm2')
    SELECT lag, covar_pop(a.net, b.net) FROM r a, r b, range(-1, 3) t(lag)
    WHERE a.meter = b.meter AND b.ts = a.ts + lag * INTERVAL 30 MINUTE GROUP BY lag ORDER BY lag
"""
)


@pytest.mark.parametrize("sql", QUERIES)
def test_answers_on_a_mix_of_profiles_equal_duckdbs(twins, sql):
    assert_same(twins, "mixed", sql)


@pytest.mark.parametrize("sql", NEED_THE_FULL_PROFILE)
def test_products_equal_duckdbs(twins, sql):
    assert_same(twins, "full", sql)


def test_describe_and_show_list_the_columns_and_tables(twins):
    names = [row[0] for row in twins["full"].query("DESCRIBE readings")]
    assert names == ["meter", "cohort", "ts", "kwh", "kwh_export", "volts"]
    tables = {name for (name,) in twins["full"].query("SHOW TABLES")}
    assert tables == {"readings", "totals", "price", "secret_price", "temperature"}
