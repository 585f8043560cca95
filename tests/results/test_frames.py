import io
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from hushmeter import HushmeterError, Result, Withholding
from hushmeter.export import frames

ZONE = "Europe/Brussels"
COMMON = """
    SELECT 'elm' AS cohort, 7::BIGINT AS n, 12345678901234567890123456789012345.678 AS kwh,
           0.1::DOUBLE AS mean, TIMESTAMPTZ '2024-10-27 00:30:00Z' AS summer,
           TIMESTAMPTZ '2024-10-27 01:30:00Z' AS winter, DATE '2024-10-27' AS day,
           TIME '02:30' AS clock, TIMESTAMP '2024-10-27 02:30' AS plain, true AS yes,
           (2::HUGEINT ** 70)::HUGEINT AS huge, [1.5, NULL] AS list, {'a': 1.5} AS pair,
           MAP {1: 'a'} AS map, NULL::DECIMAL(18, 3) AS gap, NULL::BIGINT AS no_count"""


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as db:
        db.execute(f"SET TimeZone = '{ZONE}'")
        yield db


def result_of(relation):
    types = [str(kind) for kind in relation.types]
    return Result(relation.columns, relation.fetchall(), types=types, zone=ZONE)


@pytest.mark.parametrize("limit", [0, 1])
def test_frames_equal_duckdbs_even_when_empty(db, limit):
    sql = f"{COMMON} LIMIT {limit}"
    result = result_of(db.sql(sql))
    assert result.arrow().equals(pa.table(db.sql(sql)))
    pd.testing.assert_frame_equal(result.df(), db.sql(sql).df())


def test_parquet_keeps_every_digit_and_both_passes_of_a_repeated_hour(db):
    table = parquet.read_table(io.BytesIO(frames.parquet_bytes(result_of(db.sql(COMMON)))))
    (row,) = table.to_pylist()
    assert row["kwh"] == Decimal("12345678901234567890123456789012345.678")
    assert [row[name].isoformat()[11:] for name in ("summer", "winter")] == [
        "02:30:00+02:00",
        "02:30:00+01:00",
    ]


def test_rare_types_reach_parquet(db):
    sql = """SELECT INTERVAL 90 MINUTE, uuid(), '101'::BIT, 'a'::ENUM('a'), [1, 2]::INT[2], NULL,
                    'a'::BLOB, [uuid()], {'id': uuid()}, union_value(a := 1), (1, 'a'), [NULL]"""
    result = result_of(db.sql(sql))
    table = parquet.read_table(io.BytesIO(frames.parquet_bytes(result)))
    span, name, bits, enum, pair, *_ = table.to_pylist()[0].values()
    assert (span.seconds, name, bits, enum, pair) == (5400, str(result[0][1]), "101", "a", [1, 2])
    assert result.df().shape == (1, 12)


def test_without_types_the_values_decide():
    when = datetime(2024, 3, 1, tzinfo=ZoneInfo(ZONE))
    result = Result(["x", "x", "X", "mixed"], [(Decimal("1.50"), when, 1, 1), (None, None, 2, "a")])
    assert result.arrow().schema == pa.schema(
        {
            "x": pa.decimal128(38, 2),
            "x_1": pa.timestamp("us", ZONE),
            "X": pa.int64(),
            "mixed": pa.string(),
        }
    )
    frame = result.df()
    assert list(frame) == ["x", "x_1", "X", "mixed"] and str(frame["x_1"].dt.tz) == ZONE


def test_what_cannot_be_converted_names_the_cure(monkeypatch):
    with pytest.raises(HushmeterError, match=r"column x .* cast it"):
        Result(["x"], [(2**127 - 1,)], types=["HUGEINT"]).arrow()
    monkeypatch.setattr(frames, "find_spec", lambda name: None)
    with pytest.raises(HushmeterError, match="pip install pandas"):
        Result(["x"], [(1,)]).df()


def test_a_notebook_shows_escaped_rows_and_what_is_withheld():
    withheld = [Withholding("kwh", "thin", 2, ("<i>",), "too few")]
    result = Result(["<u>"], [("<b>",)] * 60, withheld)
    html = result._repr_html_()
    assert html.count("&lt;b&gt;") == 50 and "the first 50 of 60 rows" in html
    assert "withheld 2" in html and not any(tag in html for tag in ("<b>", "<i>", "<u>"))
    assert str(result).splitlines()[-2:] == ["<b>", "withheld 2 kwh readings (<i>): too few"]
