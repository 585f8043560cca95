"""Runs a query: each encrypted table gives way to a small one of decrypted sums."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
from duckdb.func import FunctionNullHandling
from sqlglot import exp
from sqlglot.errors import SqlglotError

from hushmeter.analyst import Analyst
from hushmeter.answers import EVERY_ROW, Answer, ask, term_bound
from hushmeter.result import Result, Withholding
from hushmeter.sql import syntax
from hushmeter.sql.grid import build_grid, chooses_meters
from hushmeter.sql.scan import Call, Scan, Scanner, plain_select
from hushmeter.sql.withheld import ABSENT, withholdings
from hushmeter.sql.workspace import Verbatim, Workspace, column_type, to_sql
from hushmeter_core import words
from hushmeter_core.errors import (
    DegreeError,
    FormatError,
    HushmeterError,
    PolicyError,
    QueryError,
)
from hushmeter_core.plan import MAX_SUMS, MAX_TERMS, Catalogue, Plan, Reason, Source, Term


def run_query(analyst: Analyst, sql: str) -> Result:
    catalogue = analyst.cloud.catalogue()
    if catalogue.interval != analyst.deployment.interval:
        raise FormatError(
            f"the cloud has slots of {catalogue.interval} s and the analyst of "
            f"{analyst.deployment.interval} s: give both the same deployment.json"
        )
    with closing(Workspace(analyst.deployment, catalogue.channels)) as workspace:
        query = _Query(analyst, catalogue, workspace)
        try:
            return query.run(sql)
        except duckdb.Error as error:
            columns = ", ".join(workspace.channels)
            raise query.failure or QueryError(
                f"{str(error).strip()}\nThe tables are readings(meter, cohort, ts, {columns}) and "
                f"totals(cohort, ts, meters, {columns})."
            ) from None
        except RuntimeError as error:
            if "interrupted" in str(error):  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            if not isinstance(error, RecursionError):
                raise
            raise QueryError("the query nests too deeply: simplify it") from None
        except SqlglotError as error:
            raise QueryError(f"cannot plan the query ({error}): simplify it") from None


class _Query:
    def __init__(self, analyst: Analyst, catalogue: Catalogue, workspace: Workspace) -> None:
        self._analyst = analyst
        self._catalogue = catalogue
        self._workspace = workspace
        self._channels = {channel.id: channel for channel in catalogue.channels}
        self._withheld: list[Withholding] = []
        self.failure: HushmeterError | None = None  # raised under DuckDB, which hides its type

    def run(self, sql: str) -> Result:
        tree = syntax.parse(sql)
        bound = self._workspace.schema.sql(sql)
        if isinstance(tree, exp.Describe):
            return Result(bound.columns, bound.fetchall())
        for table in list(syntax.encrypted_tables(tree)):
            self._replace(table)
        rows = self._workspace.db.execute(to_sql(tree)).fetchall()
        return Result(bound.columns, rows, list(dict.fromkeys(self._withheld)))

    def _replace(self, table: exp.Table) -> None:
        select = plain_select(table)
        scanner = Scanner(self._workspace, table, select) if select else None
        if table.name.lower() == "readings":
            if not (scanner and select):
                raise QueryError(
                    "readings must be the only table of its SELECT: aggregate it in a subquery, "
                    "and join that"
                )
            self._use_sums(table, select, scanner.scan())
        elif scanner and select and (scan := _linear_scan(scanner)):
            self._use_sums(table, select, scan)
        else:
            self._use_all_totals(table, scanner.public_filter() if scanner else None)

    def _use_sums(self, table: exp.Table, select: exp.Select, scan: Scan) -> None:
        """One row stands for each group of alike rows, so GROUP BY and HAVING work as written."""
        terms = {term for call in scan.calls for term in call.statistic.terms}
        answer = self._ask(table, scan.where, scan.keys, terms, all_rows=scan.all_rows)
        for call in scan.calls:
            self._finish_in_python(call, answer)
        select.set("where", None)
        columns = "meter, cohort, ts" if table.name.lower() == "readings" else "cohort, ts"
        self._point_at(table, f"SELECT {columns}, __group FROM ({self._rows(answer)})")

    def _use_all_totals(self, table: exp.Table, where: exp.Expr | None) -> None:
        """The policy lets every single total be known, so any SQL at all can run over them."""
        terms = {Term((channel,), (channel,)) for channel in self._channels}
        answer = self._ask(table, where, [exp.column("cohort"), exp.column("ts")], terms)
        meters = answer.readings[EVERY_ROW]
        numbers = {"__group": np.arange(len(meters)), "meters": meters}
        values = []
        for channel in self._channels.values():
            term = Term((channel.id,), (channel.id,))
            numbers[f"__sum{channel.id}"] = np.array(answer.sums[term], np.int64)
            numbers[f"__count{channel.id}"] = answer.readings[term]
            scaled = f"CAST(__sum{channel.id} AS DECIMAL(28, 0)) * {channel.unscaled(1):f}"
            values.append(
                f"CASE WHEN __count{channel.id} > 0 "
                f'THEN CAST({scaled} AS {column_type("totals", channel)}) END AS "{channel.name}"'
            )
        self._point_at(
            table,
            f"""SELECT cohort, ts, meters, {", ".join(values)} FROM ({self._rows(answer)})
                JOIN {self._workspace.numbers(numbers)} USING (__group) ORDER BY cohort, ts""",
        )

    def _ask(
        self,
        table: exp.Table,
        where: exp.Expr | None,
        keys: Sequence[exp.Expr],
        terms: set[Term],
        *,
        all_rows: bool = False,
    ) -> Answer:
        source: Source = "readings" if table.name.lower() == "readings" else "totals"
        catalogue = self._catalogue
        if chooses_meters(table, where, keys):
            catalogue = self._analyst.cloud.catalogue(with_meters=True)
        grid = build_grid(self._workspace, table, catalogue.cohorts, where, keys)
        plan = Plan(source, grid.groups, sorted(terms | {EVERY_ROW}), grid.selections)
        if len(plan.terms) > MAX_TERMS or plan.groups * len(plan.terms) > MAX_SUMS:
            raise QueryError(
                f"the query needs {len(plan.terms)} sums for each of {plan.groups:,} groups, and "
                f"the limits are {MAX_TERMS} a group and {MAX_SUMS:,} in all: ask for a part"
            )
        for term in terms:
            words.require_spare_bits(grid.most_readings * term_bound(term, self._channels))
        answer = ask(self._analyst, plan, self._channels, all_rows=all_rows)
        absent = any(reason is Reason.ABSENT for _, reason in answer.withheld)
        if absent and not answer.readings[EVERY_ROW].any():
            raise PolicyError(f"no selected reading can be used: {ABSENT}")
        everything = all_rows or not terms or EVERY_ROW in terms
        channels = self._channels if everything else {c for term in terms for c in term.over}
        self._withheld += withholdings(answer, catalogue, plan.degree, channels)
        return answer

    def _rows(self, answer: Answer) -> str:
        """SQL for the answer's rows. The first row of each group carries the group's number."""
        runs = np.concatenate(answer.row_runs)
        leads = np.full(len(runs), -1)
        groups, firsts = np.unique(runs["group"], return_index=True)
        leads[firsts] = groups
        numbers = self._workspace.numbers(
            {"id": runs["meter"], "start": runs["first"], "size": runs["count"], "leads": leads}
        )
        return f"""
            SELECT meter, cohort, {self._workspace.time_of("start + step")} AS ts,
                   CASE WHEN step = 0 AND leads >= 0 THEN leads END AS __group
            FROM (SELECT *, unnest(range(size)) AS step FROM {numbers})
            JOIN {self._workspace.names(answer.meters)} USING (id)"""

    def _finish_in_python(self, call: Call, answer: Answer) -> None:
        def value(groups: list[int] | None) -> int | float | Decimal | None:
            try:
                return call.statistic.value(answer, groups or [])
            except HushmeterError as error:
                self.failure = error
                raise

        name = self._workspace.new_name()
        self._workspace.db.create_function(
            name,
            value,
            [duckdb.list_type(duckdb.sqltypes.BIGINT)],
            call.result_type,
            null_handling=FunctionNullHandling.SPECIAL,
        )
        condition = "__group IS NOT NULL"
        if isinstance(call.node, exp.Filter):
            condition += f" AND ({to_sql(call.node.expression.this)})"
        finished = f"{name}(list(__group) FILTER (WHERE {condition}))"
        call.node.replace(exp.maybe_parse(finished, dialect=Verbatim))

    def _point_at(self, table: exp.Table, query: str) -> None:
        name = self._workspace.new_name()
        self._workspace.db.execute(f"CREATE VIEW {name} AS {query}")
        if not table.alias:
            table.set("alias", exp.TableAlias(this=table.this.copy()))
        for part, value in (("this", exp.to_identifier(name)), ("db", None), ("catalog", None)):
            table.set(part, value)


def _linear_scan(scanner: Scanner) -> Scan | None:
    """Sums of totals cost the analyst two pads a run, and not one a reading."""
    try:
        scan = scanner.scan()
    except (QueryError, DegreeError):
        return None
    terms: Iterable[Term] = (term for call in scan.calls for term in call.statistic.terms)
    return scan if all(len(term.factors) <= 1 and len(term.over) <= 1 for term in terms) else None
