"""Runs a query: the cloud's sums first, and then the SELECT over them in DuckDB."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import duckdb
from sqlglot import exp
from sqlglot.errors import SqlglotError

from hushmeter.analyst import Analyst
from hushmeter.result import Result
from hushmeter.sql import syntax
from hushmeter.sql.dialect import to_sql
from hushmeter.sql.explain import explain
from hushmeter.sql.planner import Planner
from hushmeter.sql.sources import mark_tables
from hushmeter.sql.steps import Step
from hushmeter.sql.withheld import withholdings
from hushmeter.sql.workspace import Workspace
from hushmeter_core.errors import FormatError, QueryError
from hushmeter_core.plan import Catalogue


@contextmanager
def open_query(analyst: Analyst) -> Iterator["Query"]:
    """Whatever goes wrong inside is raised as a `HushmeterError`."""
    catalogue = analyst.cloud.catalogue()
    if catalogue.interval != analyst.deployment.interval:
        raise FormatError(
            f"the cloud has slots of {catalogue.interval} s and the analyst of "
            f"{analyst.deployment.interval} s: give both the same deployment.json"
        )
    with closing(Workspace(analyst, catalogue)) as workspace:
        try:
            yield Query(analyst, catalogue, workspace)
        except duckdb.Error as error:
            raise workspace.failure or QueryError(
                f"{str(error).strip()}\nThe tables are {workspace.described()}."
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
    def __init__(self, analyst: Analyst, catalogue: Catalogue, workspace: Workspace) -> None:
        self._analyst = analyst
        self.catalogue = catalogue
        self.workspace = workspace
        self.steps: list[Step] = []

    def run(self, text: str) -> Result:
        sql, explains = syntax.without_explain(text)
        tree, workspace = syntax.parse(sql), self.workspace
        bound = workspace.schema.sql(sql)
        types = [str(kind) for kind in bound.types]
        if not isinstance(tree, exp.Query):
            return Result(bound.columns, bound.fetchall(), types=types)
        mark_tables(tree, workspace.tables)
        workspace.stop_clock(tree)
        planner = Planner(self._analyst, self.catalogue, workspace, dry=explains)
        planner.plan(tree)
        self.steps = planner.steps
        if explains:
            return explain(planner.steps, self.catalogue)
        rows = workspace.db.execute(to_sql(tree)).fetchall()
        zone = self._analyst.deployment.zone.key
        withheld = [
            each
            for step in planner.steps
            for each in withholdings(step.answer, self.catalogue, step.plan.degree, step.channels)
        ]
        return Result(bound.columns, rows, list(dict.fromkeys(withheld)), types=types, zone=zone)
