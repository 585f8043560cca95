"""DuckDB on the plaintext, in memory."""

from functools import partial

import duckdb
import pyarrow as pa

from bench import questions
from bench.figures import require
from bench.peers import Peer
from bench.readings import PER_KWH, Readings
from bench.timing import fastest

_REPEATS = 9
_TOLERANCE = 1e-9  # it accumulates a covariance in doubles


def plaintext(readings: Readings) -> list[Peer]:
    seconds = []
    with duckdb.connect(config={"threads": 1}) as db:
        db.register("given", pa.table(list(readings.columns / PER_KWH), readings.names))
        db.execute("CREATE TABLE readings AS SELECT COLUMNS(*)::DECIMAL(9, 3) FROM given")
        for question in (questions.mean(readings), questions.covariance(readings)):
            taken, rows = fastest(partial(_answer, db, question.sql), _REPEATS)
            require(question.is_answered_by(rows, _TOLERANCE), "DuckDB")
            seconds.append(taken)
    return [Peer("DuckDB, no encryption", None, None, seconds[0], seconds[1], extrapolated=False)]


def _answer(db: duckdb.DuckDBPyConnection, sql: str) -> questions.Rows:
    return db.execute(sql).fetchall()
