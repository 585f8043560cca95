"""Subqueries are read for the plan and again for the result, and must agree even on ties."""

import duckdb
from sqlglot import exp

from hushmeter.sql import syntax
from hushmeter.sql.dialect import parse_expression, to_sql
from hushmeter.sql.sources import Flow, point_at, table_name
from hushmeter.sql.workspace import Workspace


class Freezer:
    """Puts a table in each subquery's place. One made from `decrypted_series` joins that set."""

    def __init__(self, workspace: Workspace, flow: Flow, decrypted_series: set[str]) -> None:
        self._workspace, self._flow, self._decrypted_series = workspace, flow, decrypted_series
        self.tables: list[tuple[str, str]] = []  # table, query

    def freeze(self, node: exp.Expr) -> None:
        for child in list(node.iter_expressions()):
            if self._flow.passes_rows(child):
                self.freeze(child.this)
            elif isinstance(child, exp.Select | exp.SetOperation):
                if table := self._frozen(child, to_sql(child)):
                    child.replace(parse_expression(f"SELECT * FROM {table}"))
            elif isinstance(child, exp.Table) and not table_name(child) and syntax.cte_of(child):
                if table := self._frozen(child, f"SELECT * FROM {to_sql(child.this)}"):
                    point_at(child, table)
            elif not isinstance(child, exp.With):
                self.freeze(child)

    def _frozen(self, place: exp.Expr, sql: str) -> str | None:
        query = syntax.with_ctes(place.parent or place, sql)
        try:
            table, _ = self._workspace.table(query)
        except (duckdb.BinderException, duckdb.CatalogException):  # it depends on an outer query
            return None
        self.tables.append((table, query))
        if any(
            t.name in self._decrypted_series for t in parse_expression(query).find_all(exp.Table)
        ):
            self._decrypted_series.add(table)
        return table
