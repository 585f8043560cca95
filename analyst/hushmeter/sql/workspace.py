"""The in-memory DuckDB in which a query's public expressions and final SELECT run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from hushmeter.analyst import Analyst
from hushmeter.session import Evaluator
from hushmeter.sql import syntax
from hushmeter.sql.databases import FINISH, Databases
from hushmeter.sql.dialect import parse_expression, to_sql
from hushmeter.sql.evaluators import Evaluators
from hushmeter_core.abilities import abilities_of
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.errors import HushmeterError, QueryError
from hushmeter_core.plan import Derived
from hushmeter_core.runs import Integers
from hushmeter_core.series import Series
from hushmeter_core.variables import Range, ranges_of

_PUBLIC = {
    "readings": {"meter": "VARCHAR", "cohort": "VARCHAR", "ts": "TIMESTAMPTZ"},
    "totals": {"cohort": "VARCHAR", "ts": "TIMESTAMPTZ"},
}


def column_type(table: str, decimals: int) -> str:
    return f"DECIMAL({38 if table == 'totals' else 18}, {decimals})"


def scaled(integer: str, table: str, decimals: int) -> str:
    """SQL for the value that a stored integer stands for."""
    value = f"CAST({integer} AS DECIMAL(28, 0)) * {Decimal(1).scaleb(-decimals):f}"
    return f"CAST({value} AS {column_type(table, decimals)})"


def not_public(error: duckdb.Error) -> QueryError:
    """For a name that binds on the plaintext, and not once encrypted columns are taken out."""
    return QueryError(
        "what chooses, groups or weighs readings cannot depend on an outer query, and a subquery "
        "cannot use a single reading: aggregate readings in a WITH query, and join that "
        f"({str(error).splitlines()[0]})"
    )


@dataclass(frozen=True)
class Probe:
    """SQL for a NULL that remembers whether it was ever evaluated."""

    sql: str
    was_read: Callable[[], bool]


class Workspace:
    """One query's tables, in the connection's `Databases`."""

    def __init__(
        self, analyst: Analyst, catalogue: Catalogue, databases: Databases, evaluator: Evaluator
    ) -> None:
        self.channels = {channel.name: channel for channel in catalogue.channels}
        self.series = {series.name.lower(): series for series in catalogue.series}
        self.failure: HushmeterError | None = None  # raised under DuckDB, which hides its type
        self.clock: dict[str, list[str]] = {}  # each call's value and type; a result file sets it
        self.abilities = abilities_of(analyst.deployment).with_lattice()
        self.evaluators = Evaluators(analyst, catalogue, self.abilities, evaluator)
        self.is_open = catalogue.policy == "open"
        self._analyst = analyst
        self._contents: dict[str, tuple[Integers, Integers]] = {}
        self._numbers = count()
        self._columns = {
            table: public
            | ({"meters": "BIGINT"} if table == "totals" else {})
            | {c.name: column_type(table, c.decimals) for c in catalogue.channels}
            for table, public in _PUBLIC.items()
        } | {
            name: {"ts": "TIMESTAMPTZ", "value": column_type(name, series.decimals)}
            for name, series in self.series.items()
        }
        self.tables = self._columns.keys()
        self._calls = databases.calls
        self.schema, self.db = databases.schema(self._columns), databases.work()
        self.db.execute("SET enable_progress_bar = false")

    def close(self) -> None:
        self._calls.clear()
        self.schema.close()
        self.db.close()

    def described(self) -> str:
        return ", ".join(f"{table}({', '.join(names)})" for table, names in self._columns.items())

    def ranges(self, series: Sequence[str], derived: Sequence[Derived] = ()) -> dict[int, Range]:
        return ranges_of(self.channels.values(), (self.series[n.lower()] for n in series), derived)

    def new_name(self) -> str:
        return f"__hushmeter_{next(self._numbers)}"

    def view(self, query: str, name: str | None = None) -> str:
        name = name or self.new_name()
        self.db.execute(f"CREATE OR REPLACE TEMP VIEW {name} AS {query}")
        return name

    def table(self, query: str, name: str | None = None) -> tuple[str, int]:
        """Its name, and its number of rows."""
        name = name or self.new_name()
        ((rows,),) = self.db.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}").fetchall()
        return name, rows

    def empty_rows(self, table: str, cell: str) -> str:
        """A view with a table's public columns and a hidden one."""
        columns = _PUBLIC[table] | {cell: "BIGINT"}
        return self.view(f"SELECT {', '.join(f'NULL::{t} AS {n}' for n, t in columns.items())}")

    def columns_of(self, place: exp.Expr, query: str) -> dict[str, str]:
        """The names and types of a query's columns. It may use the WITH queries of `place`."""
        try:
            found = self.db.execute(f"DESCRIBE {syntax.with_ctes(place, query)}").fetchall()
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            raise not_public(error) from None
        return {name.lower(): kind for name, kind, *_ in found}

    def numbers(self, columns: Mapping[str, NDArray[Any]], name: str | None = None) -> str:
        """Make a table of integer columns, and return its name."""
        name = name or self.new_name()
        self.db.register(name, {key: np.array(value, np.int64) for key, value in columns.items()})
        return name

    def names(self, meters: Sequence[tuple[str, str]]) -> str:
        """Make a table (id, cohort, meter) that numbers the pairs, and return its name."""
        name = self.new_name()
        cohorts, names = (np.array([pair[n] for pair in meters] or [""], object) for n in (0, 1))
        ids = np.arange(len(meters)) if meters else np.array([-1])  # an empty column has no type
        self.db.register(name, {"id": ids, "cohort": cohorts, "meter": names})
        return name

    def time_of(self, slot: str) -> str:
        """SQL for the start of a slot."""
        return f"make_timestamptz(({slot}) * {self._analyst.deployment.interval * 1_000_000})"

    def content(self, series: Series) -> tuple[Integers, Integers]:
        """A series' slots, and its values unless they are secret."""
        if series.name not in self._contents:
            content = self._analyst.cloud.series_content(series.name)
            slots = np.frombuffer(content.slots, "<u4").astype(np.int64)
            self._contents[series.name] = slots, np.frombuffer(content.values, "<i8")
        return self._contents[series.name]

    def series_view(
        self, series: Series, slots: Integers, values: Integers, name: str | None = None
    ) -> str:
        numbers = self.numbers({"slot": slots, "stored": values})
        value = scaled("stored", series.name, series.decimals)
        return self.view(
            f"SELECT {self.time_of('slot')} AS ts, {value} AS value FROM {numbers}", name
        )

    def series_slots(self, series: Series, hidden: str) -> str:
        """A view of what is public about a secret series."""
        numbers = self.numbers({"slot": self.content(series)[0]})
        return self.view(f"SELECT {self.time_of('slot')} AS ts, slot AS {hidden} FROM {numbers}")

    def probe(self) -> Probe:
        name = self.new_name()
        self.db.execute(f"CREATE TEMP SEQUENCE {name}")
        read = f"FROM duckdb_sequences() WHERE sequence_name = '{name}' AND last_value IS NOT NULL"
        return Probe(
            f"CASE WHEN nextval('{name}') < 0 THEN 0::BIGINT END",
            lambda: bool(self.db.execute(read).fetchall()),
        )

    def call(self, finish: Callable[[list[str] | None], str | None], argument: str) -> str:
        """SQL that calls a Python function."""

        def guarded(members: list[str] | None) -> str | None:
            try:
                return finish(members)
            except HushmeterError as error:
                self.failure = error
                raise

        self._calls.append(guarded)
        return f"{FINISH}({len(self._calls) - 1}, {argument})"

    def stop_clock(self, tree: exp.Expr) -> None:
        """A query runs as several statements, and `now()` must be the same in all of them."""
        clocks = [(node, to_sql(node)) for node in tree.walk() if syntax.is_clock(node)]
        if unread := sorted({sql for _, sql in clocks} - self.clock.keys()):
            parts = [f"[{sql}::VARCHAR, typeof({sql})]" for sql in unread]
            (values,) = self.db.execute(f"SELECT {', '.join(parts)}").fetchall()
            self.clock |= zip(unread, values, strict=True)
        for node, sql in clocks:
            text, kind = self.clock[sql]
            node.replace(parse_expression(f"CAST('{text}' AS {kind})"))
