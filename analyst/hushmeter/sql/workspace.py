"""The in-memory DuckDB in which a query's public expressions and final SELECT run."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, ClassVar

import duckdb
import numpy as np
from numpy.typing import NDArray
from sqlglot import exp, generator
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.generators.duckdb import DuckDBGenerator
from sqlglot.parsers.duckdb import DuckDBParser

from hushmeter_core.channels import Channel
from hushmeter_core.deployment import Deployment

TABLES = ("readings", "totals")

_OWN_SYNTAX = ("CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM", "TRY_CAST")


class Verbatim(DuckDB):
    """Keeps each call as it was written. sqlglot would translate it, and not always faithfully."""

    class Parser(DuckDBParser):
        FUNCTIONS: ClassVar = {"COLUMNS": exp.Columns.from_arg_list}
        FUNCTION_PARSERS: ClassVar = {n: DuckDBParser.FUNCTION_PARSERS[n] for n in _OWN_SYNTAX}

    class Generator(DuckDBGenerator):
        MULTI_ARG_DISTINCT = True

        def withingroup_sql(self, expression: exp.WithinGroup) -> str:
            return generator.Generator.withingroup_sql(self, expression)


def to_sql(node: exp.Expr) -> str:
    return node.sql(dialect=Verbatim)


def column_type(table: str, channel: Channel) -> str:
    return f"DECIMAL({18 if table == 'readings' else 38}, {channel.decimals})"


@cache
def function_names(condition: str) -> frozenset[str]:
    """The names of DuckDB's functions that meet a condition on `duckdb_functions()`."""
    with duckdb.connect() as db:
        query = f"SELECT lower(function_name) FROM duckdb_functions() WHERE {condition}"
        return frozenset(name for (name,) in db.execute(query).fetchall())


class Workspace:
    """`schema` has the tables, empty, to bind and name things as DuckDB would on the plaintext.

    `db` lacks them, so a reference that the planner missed fails instead of finding no rows.
    """

    def __init__(self, deployment: Deployment, channels: Sequence[Channel]) -> None:
        self.channels = {channel.name: channel for channel in channels}
        self._interval = deployment.interval
        self._numbers = count()
        self.schema, self.db = _connect(deployment), _connect(deployment)
        public = {
            "readings": "meter VARCHAR, cohort VARCHAR, ts TIMESTAMPTZ",
            "totals": "cohort VARCHAR, ts TIMESTAMPTZ, meters BIGINT",
        }
        for table in TABLES:
            values = ", ".join(f'"{c.name}" {column_type(table, c)}' for c in channels)
            self.schema.execute(f"CREATE TABLE {table} ({public[table]}, {values})")

    def close(self) -> None:
        self.schema.close()
        self.db.close()

    def new_name(self) -> str:
        return f"__hushmeter_{next(self._numbers)}"

    def numbers(self, columns: Mapping[str, NDArray[Any]]) -> str:
        """Make a table of integer columns, and return its name."""
        name = self.new_name()
        self.db.register(name, {key: np.array(value, np.int64) for key, value in columns.items()})
        return name

    def names(self, meters: Sequence[tuple[str, str]]) -> str:
        """Make a table (id, cohort, meter) that numbers the pairs, and return its name."""
        name = self.new_name()
        self.db.execute(
            f"""CREATE TABLE {name} AS
                SELECT generate_subscripts(pairs, 1) - 1 AS id, unnest(pairs)[1] AS cohort,
                       unnest(pairs)[2] AS meter
                FROM (SELECT CAST(CAST(? AS JSON) AS VARCHAR[][]) AS pairs)""",
            [json.dumps(meters)],
        )
        return name

    def time_of(self, slot: str) -> str:
        """SQL for the start of a slot."""
        return f"make_timestamptz(({slot}) * {self._interval * 1_000_000})"


def _connect(deployment: Deployment) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = ?", [deployment.zone.key])
    # A query reads no file, and decrypted sums never spill into one.
    db.execute("SET temp_directory = ''; SET enable_external_access = false")
    db.execute("SET enable_progress_bar = false")
    return db
