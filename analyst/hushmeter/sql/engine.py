"""Runs a query: the cloud's sums first, and then the SELECT over them in DuckDB."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import duckdb
from sqlglot import exp
from sqlglot.errors import SqlglotError

from hushmeter.analyst import Analyst
from hushmeter.result import Result, Withholding
from hushmeter.session import Evaluator
from hushmeter.sql import syntax
from hushmeter.sql.allowance import Allowance, wanted_epsilon
from hushmeter.sql.databases import Databases
from hushmeter.sql.dialect import to_sql
from hushmeter.sql.explain import explain
from hushmeter.sql.planner import Planner
from hushmeter.sql.simulation import Simulation, simulate
from hushmeter.sql.sources import mark_tables, sources, table_name
from hushmeter.sql.steps import Step
from hushmeter.sql.workspace import Workspace
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.errors import FormatError, QueryError

# DuckDB guesses among its own views too, such as pg_settings.
_GUESSED_TABLE = re.compile(r"(Table with name .* does not exist!)\nDid you mean .*")


@contextmanager
def open_query(
    analyst: Analyst, databases: Databases, epsilon: object = None, evaluator: Evaluator = "auto"
) -> Iterator["Query"]:
    """Whatever goes wrong inside is raised as a `HushmeterError`."""
    catalogue = analyst.cloud.catalogue()
    if catalogue.interval != analyst.deployment.interval:
        raise FormatError(
            f"the cloud has slots of {catalogue.interval} s and the analyst of "
            f"{analyst.deployment.interval} s: give both the same deployment.json"
        )
    with closing(Workspace(analyst, catalogue, databases, evaluator)) as workspace:
        try:
            yield Query(analyst, catalogue, workspace, wanted_epsilon(catalogue.budget, epsilon))
        except duckdb.Error as error:
            said = _GUESSED_TABLE.sub(r"\1", str(error).strip())
            raise workspace.failure or QueryError(
                f"{said}\nThe tables are {workspace.described()}."
            ) from None
        except RuntimeError as error:
            if "interrupted" in str(error):  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            if not isinstance(error, RecursionError):
                raise
            raise QueryError("the query nests too deeply: simplify it") from None
        except SqlglotError as error:
            raise QueryError(f"cannot plan the query ({error}): simplify it") from None


class Query:
    def __init__(
        self, analyst: Analyst, catalogue: Catalogue, workspace: Workspace, epsilon: int
    ) -> None:
        self._epsilon = epsilon
        self._analyst = analyst
        self.catalogue = catalogue
        self.workspace = workspace
        self.steps: list[Step] = []
        self.is_tentative = False
        self.simulation: Simulation | None = None

    def run(self, text: str) -> Result:
        sql, explains = syntax.without_explain(text)
        tree, workspace = syntax.parse(sql), self.workspace
        mark_tables(tree, workspace.tables)
        if isinstance(tree, exp.Describe | exp.Show) or (_reads_catalogue(tree) and not explains):
            listing = workspace.schema.sql(sql)
            return self._result(listing, listing.fetchall(), [])
        bound = self._bind(sql, tree)
        workspace.stop_clock(tree)
        allowance = self._allowance(tree)
        if allowance and not explains:
            allowance.announce()
        planner = Planner(
            self._analyst, self.catalogue, workspace, dry=explains, allowance=allowance
        )
        planner.plan(tree)
        self.steps, self.is_tentative = planner.steps, planner.is_tentative
        if explains:
            abilities, tentative = workspace.abilities, self.is_tentative
            return explain(self.steps, self.catalogue, abilities, allowance, tentative=tentative)
        final = workspace.db.sql(to_sql(tree))
        try:
            rows = final.fetchall()
        except duckdb.Error as error:
            if not (allowance and allowance.cost().epsilon) or workspace.failure:
                raise
            raise QueryError(
                f"{str(error).strip()}\nThe query {allowance.cost()}. Noise can make any sum "
                "negative or 0: allow for that, as greatest(x, 0) does"
            ) from None
        withheld = [each for step in planner.steps for each in step.withheld(self.catalogue)]
        named = final if bound is None or len(final.columns) != len(bound.columns) else bound
        result = self._result(named, rows, list(dict.fromkeys(withheld)))
        if not allowance:
            return result
        self.simulation = simulate(workspace, planner.steps, planner.frozen, tree, rows)
        return replace(result, cost=allowance.cost(), errors=self.simulation.error_bars(rows))

    def _allowance(self, tree: exp.Expr) -> Allowance | None:
        """A free dry run counts the steps, and meets their refusals before anything is spent."""
        if self.catalogue.budget is None:
            return None
        rehearsal = Planner(self._analyst, self.catalogue, self.workspace, dry=True)
        rehearsal.plan(tree.copy())
        steps = sum(step.plan.degree > 0 for step in rehearsal.steps)
        return Allowance(self.catalogue.budget, self._epsilon, steps)

    def _bind(self, sql: str, tree: exp.Expr) -> duckdb.DuckDBPyRelation | None:
        """Have DuckDB check the query, and name its columns, unless they follow from the data."""
        if not tree.find(exp.Pivot):
            return self.workspace.schema.sql(sql)
        for select in tree.find_all(exp.Select):
            if any(map(table_name, sources(select))) and not select.find(exp.Pivot):
                self.workspace.schema.sql(syntax.with_ctes(select.parent or select, to_sql(select)))
        return None

    def _result(
        self, named: duckdb.DuckDBPyRelation, rows: list[Any], withheld: list[Withholding]
    ) -> Result:
        types, zone = [str(kind) for kind in named.types], self._analyst.deployment.zone.key
        return Result(named.columns, rows, withheld, types=types, zone=zone)


def _reads_catalogue(tree: exp.Expr) -> bool:
    """Whether a query reads only DuckDB's lists of tables and columns."""

    def lists(table: exp.Table) -> bool:
        name = (syntax.function_name(table.this) or table.name).lower()
        return table.db.lower() == "information_schema" or name.startswith("duckdb_")

    tables = list(tree.find_all(exp.Table))
    return bool(tables) and all(lists(table) and not table_name(table) for table in tables)
