"""Builds a model's query from the user's expressions, joining the series that they name."""

from collections.abc import Sequence

from sqlglot import exp

from hushmeter.models import Expressions
from hushmeter.sql import syntax
from hushmeter.sql.dialect import parse_expression, to_sql
from hushmeter.sql.engine import Query
from hushmeter_core.errors import QueryError

_NUMBERS = (
    "DECIMAL",
    "DOUBLE",
    "FLOAT",
    "BOOLEAN",
    *(
        sign + size
        for sign in ("", "U")
        for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
    ),
)


def listed(expressions: Expressions) -> list[str]:
    return [expressions] if isinstance(expressions, str) else list(expressions)


class Selection:
    def __init__(self, query: Query, table: str, where: str | None) -> None:
        if table not in ("readings", "totals"):
            raise QueryError(f"a model cannot be fitted to {table!r}: choose readings or totals")
        self._table, self._schema = table, query.workspace.schema
        self._secrets = {name for name, series in query.workspace.series.items() if series.secret}
        self._secrets |= query.workspace.channels.keys()
        self._series = query.workspace.series.keys() - query.workspace.channels.keys()
        self._joined: dict[str, None] = {}
        self._conditions = [self.expression(where)] if where else []

    def expression(self, text: str) -> str:
        """The expression as SQL, in which a series' name stands for its value."""
        select = syntax.parse(f"SELECT ({text}\n)")
        clauses = {key for key, value in select.args.items() if value}
        if clauses != {"expressions"} or [type(e) for e in select.expressions] != [exp.Paren]:
            raise QueryError(f"{text!r} is not one expression: write it like kwh or hour(ts)")
        (root,) = select.expressions
        if root.find(exp.Columns):
            raise QueryError(f"{text!r} stands for several variables: list them one by one")
        for node in list(syntax.own_nodes(root)):
            if isinstance(node, exp.Column) and (node.table or node.name).lower() in self._series:
                name = (node.table or node.name).lower()
                self._joined[name] = None
                if not node.table:
                    node.replace(exp.column("value", name))
        return to_sql(root)

    def number(self, text: str) -> str:
        sql = self.expression(text)
        if not self._type(sql).startswith(_NUMBERS):
            raise QueryError(f"{text} is not a number: in a regression, make it a --category")
        return f"{sql}::DOUBLE"

    def key(self, text: str) -> str:
        """An expression whose values are levels, so that rows are grouped by it."""
        sql = self.expression(text)
        parts = list(syntax.own_nodes(parse_expression(sql)))
        names = {(c.table or c.name).lower() for c in parts if isinstance(c, exp.Column)}
        if self._table == "readings" and names & self._secrets:
            raise QueryError(f"cannot group by {text}, which is encrypted: make it a predictor")
        if self._type(sql).endswith("]") or self._type(sql).startswith(("STRUCT", "TUPLE", "MAP")):
            raise QueryError(f"cannot group by {text}: make it one number, text or time")
        return sql

    def _type(self, sql: str) -> str:
        return str(self._schema.sql(self.sql([sql])).types[0])

    def sql(self, outputs: Sequence[str], keys: Sequence[str] = (), *conditions: str) -> str:
        joins = "".join(f" LEFT JOIN {name} USING (ts)" for name in self._joined)
        where = " AND ".join([*self._conditions, *conditions]) or "true"
        ordinals = ", ".join(str(number) for number in range(1, len(keys) + 1))
        grouping = f"GROUP BY {ordinals} ORDER BY {ordinals}" if keys else ""
        columns = ", ".join([*keys, *outputs])
        return f"SELECT {columns} FROM {self._table}{joins} WHERE {where} {grouping}"
