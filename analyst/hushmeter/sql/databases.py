"""The two in-memory DuckDBs of a connection. They outlast a query, as starting them is slow."""

from collections.abc import Callable, Mapping

import duckdb
from duckdb.func import FunctionNullHandling
from duckdb.sqltypes import INTEGER, VARCHAR

FINISH = "__hushmeter_finish"

Tables = Mapping[str, Mapping[str, str]]  # each one's columns and their types


class Databases:
    """SQL can call each of `calls` through the function FINISH, by its index."""

    def __init__(self, zone: str) -> None:
        self._schema, self._work = _connect(zone), _connect(zone)
        self._tables: Tables = {}
        calls: list[Callable[[list[str] | None], str | None]] = []
        self.calls = calls
        self._work.create_function(
            FINISH,
            lambda number, members: calls[number](members),
            [INTEGER, duckdb.list_type(VARCHAR)],
            VARCHAR,
            null_handling=FunctionNullHandling.SPECIAL,
        )

    def schema(self, tables: Tables) -> duckdb.DuckDBPyConnection:
        """Has the tables, empty, to bind and name things as DuckDB would on the plaintext."""
        for table, columns in tables.items():
            if self._tables.get(table) != columns:
                listed = ", ".join(f'"{name}" {kind}' for name, kind in columns.items())
                self._schema.execute(f'CREATE OR REPLACE TABLE "{table}" ({listed})')
        self._tables = tables
        return self._schema.cursor()

    def work(self) -> duckdb.DuckDBPyConnection:
        """Lacks them, so a reference that the planner missed fails instead of finding no rows.

        Its temporary tables, and so all that was decrypted, go when it is closed.
        """
        return self._work.cursor()

    def close(self) -> None:
        self._schema.close()
        self._work.close()


def _connect(zone: str) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET GLOBAL TimeZone = ?", [zone])
    # A query reads no file, and decrypted sums never spill into one.
    db.execute("SET temp_directory = ''; SET enable_external_access = false")
    return db
