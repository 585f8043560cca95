"""The step that answers an aggregating SELECT over encrypted rows."""

from collections.abc import Callable
from functools import partial

from sqlglot import exp

from hushmeter.sql.aggregates import Extremum
from hushmeter.sql.derived import Derivations
from hushmeter.sql.dialect import parse_expression, to_sql
from hushmeter.sql.extremes import PLACE_BITS, Extreme, locating_twins
from hushmeter.sql.grid import Grid
from hushmeter.sql.polynomial import Expander, weights_sql
from hushmeter.sql.scan import Scan
from hushmeter.sql.statistics import Call, Member, Statistic, Sums
from hushmeter.sql.steps import Step
from hushmeter.sql.workspace import Workspace
from hushmeter_core.answer import Reason
from hushmeter_core.errors import PolicyError, QueryError
from hushmeter_core.plan import PARTNER, Plan, Term


class SumsStep(Step):
    """One row stands for each group of alike rows, so GROUP BY and HAVING work as written."""

    def __init__(self, workspace: Workspace, scan: Scan, grid: Grid) -> None:
        relation, rows = scan.relation, Term((), tuple(sorted(scan.relation.required)))
        derivations = Derivations(workspace.ranges(relation.series))
        expander = Expander(list(scan.weights()), grid.weights, derivations)
        self.scan, self.grid = scan, grid
        self._statistics = [_statistic(call, expander, rows) for call in scan.every_call]
        self._weights = {text: number for number, text in enumerate(grid.weights)}
        self._sums: Sums = {}
        terms = set().union(*(statistic.terms for statistic in self._statistics))
        self._twins = locating_twins(terms)  # one tournament serves both
        terms -= self._twins.keys()
        plan = Plan(relation.source, grid.groups, sorted({rows, *terms}), grid.selections)
        plan.series, plan.derived = relation.series, derivations.listed
        super().__init__(workspace, plan, relation.views, grid.most_readings)
        self.rows, self.all_rows = rows, scan.all_rows or scan.locates
        if terms and not scan.all_rows and all(term.over for term in terms):
            self.channels = {variable % PARTNER for term in terms for variable in term.over}

    def rewrite(self) -> None:
        """Have each call finished from the sums of the groups whose rows it meets."""
        scan, cell = self.scan, self.scan.relation.cell(0)
        row = f"{cell} || {weights_sql(list(scan.weights()))}"
        for call, statistic in zip(scan.calls, self._statistics, strict=False):
            call.node.replace(parse_expression(self._finished(call, statistic, row)))
        if len(self.views) == 2:
            scan.select.where(parse_expression(f"{cell} = {scan.relation.cell(1)}"), copy=False)
        elif not scan.select.args.get("joins"):
            scan.select.set("where", None)
        if scan.guard and scan.select.args.get("group"):  # a group exists if any of its rows passes
            passes = self._of_row(partial(self._passing, self._statistics[-1]), row)
            where = scan.select.args.get("where")
            kept = f"CASE WHEN {to_sql(where.this) if where else 'true'} THEN {passes} != '0' END"
            scan.select.set("where", exp.Where(this=parse_expression(kept)))

    def _finished(self, call: Call, statistic: Statistic | Extreme, row: str) -> str:
        kind = call.aggregate
        if isinstance(kind, Extremum) and kind.locates and isinstance(statistic, Extreme):
            value = self._of_row(partial(self._value_if_extreme, statistic), row)
            name = "arg_max" if kind.largest else "arg_min"
            return f"{name}({to_sql(call.inputs[0])}, CAST({value} AS {call.type}))"
        members = f"list({row}) FILTER (WHERE {self.scan.relation.cell(0)} >= 0)"
        finished = self._workspace.call(partial(self._finish, statistic), members)
        return f"CAST({finished} AS {call.type})"

    def _of_row(self, function: Callable[[str], str | None], row: str) -> str:
        return self._workspace.call(lambda rows: function(rows[0]) if rows else None, f"[{row}]")

    def _fill_views(self) -> None:
        answer = self.answer
        uneven = any(reason is Reason.UNEVEN for _, reason in answer.withheld)
        if uneven and any(statistic.mixes_rows for statistic in self._statistics):
            raise PolicyError(
                "refused by the standard policy: coalesce, IS NULL or a choice between channels "
                "would pick out the meters that reported one channel and not another. Aggregate "
                "each channel on its own, as in sum(a) - coalesce(sum(b), 0)"
            )
        self._use(answer.sums)
        for side, view in enumerate(self.views):
            self._workspace.view(self._rows_sql(side, self.scan.relation.cell(side)), view)

    def _use(self, sums: Sums) -> None:
        self._sums = {
            plain: [found >> PLACE_BITS for found in sums[term]]
            for plain, term in self._twins.items()
        } | {
            term: sums[term] if term.factors else self.answer.rows[term].tolist()
            for term in self.plan.terms
        }

    def _finish(self, statistic: Statistic | Extreme, rows: list[str] | None) -> str | None:
        members = [self._member(row) for row in rows or ()]
        return statistic.text(self._sums, members, noisy=self.answer.noise is not None)

    def _value_if_extreme(self, extreme: Extreme, row: str) -> str | None:
        cell, weights = self._member(row)
        group, slot, meter = self._row_at(cell)
        place = slot, meter if self._workspace.is_open else 0
        return extreme.text_at(self._sums, (group, weights), place)

    def _passing(self, count: Statistic | Extreme, row: str) -> str | None:
        try:
            cell, weights = self._member(row)
        except QueryError:  # DuckDB may ask early, about a row that a join or a filter will drop
            return "unknown"
        return count.text(self._sums, [(self._row_at(cell)[0], weights)])

    def _member(self, row: str) -> Member:
        """Its cell, which for a group's first row is the group, and its public values' number."""
        cell, bar, rest = row.partition("|")
        if (weights := self._weights.get(bar + rest)) is None:
            raise QueryError(
                "a public value in an aggregate of readings came out differently the second "
                "time: round it, or register it as a series"
            )
        return int(cell), weights


def _statistic(call: Call, expander: Expander, rows: Term) -> Statistic | Extreme:
    if isinstance(call.aggregate, Extremum):
        return Extreme(call, call.aggregate, expander, rows)
    return Statistic(call, call.aggregate, expander, rows)
