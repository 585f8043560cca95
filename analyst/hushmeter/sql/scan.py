"""Works out what one aggregating SELECT over encrypted rows needs from the cloud."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from hushmeter.sql import refusals, syntax
from hushmeter.sql.aggregates import AGGREGATES, Extremum
from hushmeter.sql.calls import CallReader
from hushmeter.sql.dialect import to_sql
from hushmeter.sql.relation import Relation
from hushmeter.sql.scope import Scope
from hushmeter.sql.statistics import Call
from hushmeter_core.errors import QueryError

_BEFORE_GROUPING = ("from_", "joins", "where")
_AFTER_GROUPING = ("expressions", "distinct", "having", "qualify", "order", "windows")
_CLAUSES = {*_BEFORE_GROUPING, *_AFTER_GROUPING, "with_", "group", "limit", "offset"}
_PASSING_UP = (
    ". A subquery can pass readings up only if it just filters, joins and computes columns: with "
    "UNION, LIMIT, DISTINCT, a window or a list of column names, aggregate inside it"
)


@dataclass
class Scan:
    """Rows that agree in every key and weight are alike to the SELECT: one sum serves them all."""

    select: exp.Select
    relation: Relation
    keys: list[exp.Expr]
    calls: list[Call] = field(default_factory=list)
    all_rows: bool = False  # something public, such as count(DISTINCT meter), needs each row
    guard: Call | None = None  # counts the rows that pass WHERE's conditions on readings

    @property
    def every_call(self) -> list[Call]:
        return [*self.calls, self.guard] if self.guard else self.calls

    @property
    def locates(self) -> bool:
        """Whether it has an arg_max or arg_min."""
        return any(isinstance(c.aggregate, Extremum) and c.aggregate.locates for c in self.calls)

    def weights(self) -> dict[str, str]:
        """The public parts of the calls' arguments, and how the user wrote them."""
        parts = (part for call in self.every_call for part in call.parts())
        return {part.sql: part.label for part in parts if part.operator == "public"}

    def deciding(self) -> list[exp.Expr]:
        """All in the SELECT that chooses, groups or weighs its rows."""
        clauses = [c for c in self.select.iter_expressions() if c.arg_key in _BEFORE_GROUPING]
        return [*clauses, *self.keys, *(each for call in self.every_call for each in call.inputs)]


class Scanner:
    def __init__(self, select: exp.Select, relation: Relation, scope: Scope) -> None:
        self._select = select
        self._relation = relation
        self._scope = scope
        self._translator = scope.translator
        self._reader = CallReader(scope, relation)

    def scan(self) -> Scan:
        select = self._select
        if odd := {key for key, value in select.args.items() if value} - _CLAUSES:
            raise QueryError(
                f"cannot use {min(odd).upper()} on readings: filter them by cohort or time, or "
                "aggregate them in a subquery first"
            )
        keys = [self._scope.public(key, "group by") for key in self._group_keys()]
        scan = Scan(select, self._relation, keys, guard=self._reader.guard_count())
        for root in select.iter_expressions():
            if root.arg_key in _AFTER_GROUPING:
                self._collect(root, scan, outputs=root.arg_key == "expressions")
        if not (scan.calls or select.args.get("group")):
            _need_all_rows(scan, "a list of rows")
        return scan

    def _collect(self, node: exp.Expr, scan: Scan, *, outputs: bool) -> None:
        call = node.this if isinstance(node, exp.Filter) else node
        if syntax.is_aggregate(call) and (
            syntax.counts_rows(call)
            or self._translator.is_secret(self._scope.resolved(node))
            or (scan.guard and syntax.function_name(call) in AGGREGATES)
        ):
            scan.calls.append(self._reader.read(node))
            return
        if syntax.aggregates(node):
            _need_all_rows(scan, to_sql(node))
        if isinstance(node, exp.Query):
            # It may aggregate this SELECT's columns.
            if node.find(exp.Column) and (not scan.guard or self._scope.is_correlated(node)):
                _need_all_rows(scan, "a correlated subquery")
            return
        if self._scope.is_single_value(node) and (outputs or not self._names_an_output(node)):
            raise QueryError(
                f"cannot return or compute on single readings ({to_sql(node)}): name the channel "
                "inside an aggregate, such as sum, avg, stddev or corr, or select from totals"
                + (_PASSING_UP if self._select.parent else "")
            )
        for child in node.iter_expressions():
            self._collect(child, scan, outputs=outputs)

    def _names_an_output(self, node: exp.Expr) -> bool:
        """Inside an expression of ORDER BY, DuckDB prefers the column to the alias."""
        if not isinstance(node, exp.Column) or node.table:
            return False
        in_having = node.find_ancestor(exp.Having, exp.Select) is self._select.args.get("having")
        is_bare = isinstance(node.parent, exp.Ordered) or in_having
        return is_bare and node.name.lower() in self._scope.aliases

    def _group_keys(self) -> Iterator[exp.Expr]:
        group = self._select.args.get("group")
        if not group:
            return
        if group.args.get("all"):
            outputs = (self._scope.resolved(item.unalias()) for item in self._select.expressions)
            yield from filter(_is_key, outputs)
        for key in _members(group):
            yield self._select.expressions[int(key.name) - 1].unalias() if key.is_int else key


def _need_all_rows(scan: Scan, what: str) -> None:
    if scan.guard:
        raise refusals.needs_single_rows(what)
    scan.all_rows = True


def _members(node: exp.Expr) -> Iterator[exp.Expr]:
    """The expressions in a GROUP BY, however ROLLUP, CUBE and GROUPING SETS nest them."""
    if isinstance(
        node, exp.Group | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren
    ):
        for child in node.iter_expressions():
            yield from _members(child)
    else:
        yield node


def _is_key(output: exp.Expr) -> bool:
    """Whether GROUP BY ALL groups by an output. A subquery in it may use the row's columns."""
    parts = syntax.own_nodes(output)
    aggregates = any(syntax.aggregates(part) or isinstance(part, exp.Window) for part in parts)
    return not aggregates and output.find(exp.Column) is not None
