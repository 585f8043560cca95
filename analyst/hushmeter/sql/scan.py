"""Works out what one SELECT over an encrypted table needs from the cloud."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from duckdb.sqltypes import DuckDBPyType
from sqlglot import exp

from hushmeter.sql import syntax
from hushmeter.sql.polynomial import Polynomial, polynomial
from hushmeter.sql.statistics import AGGREGATES, Statistic
from hushmeter.sql.workspace import Workspace, to_sql
from hushmeter_core.errors import QueryError

_PUBLIC = {"readings": {"meter", "cohort", "ts"}, "totals": {"cohort", "ts"}}
_AFTER_GROUPING = ("expressions", "distinct", "having", "qualify", "order", "windows")
_PLAIN_CLAUSES = {*_AFTER_GROUPING, "with_", "from_", "where", "group", "limit", "offset"}


@dataclass
class Call:
    """An aggregate that the cloud's sums answer. `node` includes its FILTER."""

    node: exp.Expr
    statistic: Statistic
    result_type: DuckDBPyType


@dataclass
class Scan:
    """Rows that agree in every key are alike to the SELECT, so one sum serves them all."""

    where: exp.Expr | None
    keys: list[exp.Expr]
    calls: list[Call] = field(default_factory=list)
    all_rows: bool = False  # something public, such as count(DISTINCT meter), needs each row


def plain_select(table: exp.Table) -> exp.Select | None:
    """The SELECT that reads this table and no other, with nothing that reshapes it."""
    select = table.parent.parent if isinstance(table.parent, exp.From) else None
    alias = table.args.get("alias")
    plain = (
        isinstance(select, exp.Select)
        and {key for key, value in select.args.items() if value} <= _PLAIN_CLAUSES
        and {key for key, value in table.args.items() if value}
        <= {"this", "db", "catalog", "alias"}
        and not (alias and alias.columns)
    )
    return select if plain and isinstance(select, exp.Select) else None


class Scanner:
    def __init__(self, workspace: Workspace, table: exp.Table, select: exp.Select) -> None:
        self._workspace = workspace
        self._select = select
        self._source = table.name.lower()
        self._alias = table.alias_or_name
        self._secret = set(workspace.channels) | ({"meters"} if self._source == "totals" else set())
        self._columns = self._secret | _PUBLIC[self._source]
        self._aliases = {
            item.alias.lower(): item.this
            for item in select.expressions
            if isinstance(item, exp.Alias)
        }

    def scan(self) -> Scan:
        where = self._select.args.get("where")
        scan = Scan(
            self._public(where.this, "filter on") if where else None,
            [self._public(key, "group by") for key in self._group_keys()],
        )
        for root in self._after_grouping():
            self._collect(root, scan, outputs=root.arg_key == "expressions")
        scan.all_rows |= not (scan.calls or self._select.args.get("group"))
        return scan

    def public_filter(self) -> exp.Expr | None:
        """The conditions of the WHERE clause that need nothing but cohort and time."""
        where = self._select.args.get("where")
        if not where:
            return None
        conditions = where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
        public = [
            condition
            for condition in conditions
            if syntax.column_names(condition) <= _PUBLIC[self._source]
            and not condition.find(exp.Columns, exp.PositionalColumn)
            and not syntax.is_volatile(condition)
            and not self._looks_outward(condition)
        ]
        return exp.and_(*public) if public else None

    def _after_grouping(self) -> Iterator[exp.Expr]:
        return (c for c in self._select.iter_expressions() if c.arg_key in _AFTER_GROUPING)

    def _collect(self, node: exp.Expr, scan: Scan, *, outputs: bool) -> None:
        if syntax.is_aggregate(node) and (self._secrets_in(node) or _counts_rows(node)):
            self._add_call(node, scan)
            return
        scan.all_rows |= syntax.may_aggregate(node)
        if isinstance(node, exp.Query):
            return
        if isinstance(node, exp.Filter):
            self._collect(node.this, scan, outputs=outputs)
            if syntax.is_aggregate(node.this):
                scan.keys.append(self._public(node.expression.this, "filter on"))
            else:
                self._collect(node.expression, scan, outputs=outputs)
            return
        if self._is_single_value(node, outputs):
            raise QueryError(
                f"cannot return or compute on single readings ({to_sql(node)}): put the channel "
                "inside sum, avg, count, var_pop or stddev, or select from totals"
            )
        for child in node.iter_expressions():
            self._collect(child, scan, outputs=outputs)

    def _is_single_value(self, node: exp.Expr, outputs: bool) -> bool:
        if isinstance(node, exp.Star):
            return not (node.parent and _counts_rows(node.parent))
        if isinstance(node, exp.Column) and not node.is_star:
            name = node.name.lower()
            # Inside an expression of ORDER BY, DuckDB prefers the column to the alias.
            bare = isinstance(node.parent, exp.Ordered) or node.find_ancestor(
                exp.Having, exp.Select
            ) is self._select.args.get("having")
            names_an_output = name in self._aliases and bare and not outputs and not node.table
            return (name in self._secret and not names_an_output) or self._is_whole_row(name)
        return isinstance(node, exp.Column | exp.Columns | exp.PositionalColumn)

    def _is_whole_row(self, name: str) -> bool:
        return name == self._alias.lower() and name not in self._columns | self._aliases.keys()

    def _add_call(self, node: exp.Expr, scan: Scan) -> None:
        name = syntax.function_name(node)
        if name not in AGGREGATES:
            raise QueryError(
                f"cannot compute {name}() of encrypted readings: use count, sum, avg, var_pop, "
                f"var_samp, stddev_pop or stddev_samp, or take {name}() over totals"
            )
        if _counts_rows(node):
            argument = Polynomial.constant(1)
        else:
            argument = polynomial(node.expressions[0], self._workspace.channels)
        source = f"{self._source} AS {to_sql(exp.to_identifier(self._alias, quoted=True))}"
        (result_type,) = self._workspace.schema.sql(f"SELECT {to_sql(node)} FROM {source}").types
        scale = dict(result_type.children)["scale"] if result_type.id == "decimal" else None
        statistic = Statistic(AGGREGATES[name], argument, scale if isinstance(scale, int) else None)
        whole = node.parent if isinstance(node.parent, exp.Filter) else node
        scan.calls.append(Call(whole, statistic, result_type))

    def _secrets_in(self, root: exp.Expr) -> set[str]:
        own = (node for node in syntax.own_nodes(root) if isinstance(node, exp.Column))
        return {column.name.lower() for column in own} & self._secret

    def _public(self, node: exp.Expr, verb: str) -> exp.Expr:
        """The expression with aliases written out, if it can be worked out before decrypting."""
        node = self._resolved(node)
        if any(self._is_single_value(part, outputs=True) for part in syntax.own_nodes(node)):
            raise QueryError(
                f"cannot {verb} a reading {to_sql(node)}, since the cloud never sees one: use "
                "cohort and ts, or put a condition on a sum in HAVING, or query totals"
            )
        if self._looks_outward(node):
            raise QueryError(
                f"cannot {verb} {to_sql(node)}, which depends on an outer query: aggregate "
                "readings in a WITH query, and refer to that"
            )
        if syntax.is_volatile(node):
            raise QueryError(
                f"cannot {verb} {to_sql(node)}: use a function that repeats its result"
            )
        return node

    def _looks_outward(self, root: exp.Expr) -> bool:
        inner = {node.alias_or_name.lower() for node in root.find_all(exp.Table, exp.Subquery)}
        tables = {column.table.lower() for column in root.find_all(exp.Column)}
        unknown = syntax.own_column_names(root, self._alias) - self._columns
        return bool(unknown or tables - inner - {"", self._alias.lower()})

    def _resolved(self, root: exp.Expr, seen: frozenset[str] = frozenset()) -> exp.Expr:
        holder = exp.Paren(this=root.copy())
        for node in list(syntax.own_nodes(holder)):
            name = node.name.lower() if isinstance(node, exp.Column) and not node.table else ""
            if name in self._aliases and name not in self._columns | seen:
                node.replace(self._resolved(self._aliases[name], seen | {name}))
        return holder

    def _group_keys(self) -> Iterator[exp.Expr]:
        group = self._select.args.get("group")
        if not group:
            return
        if group.args.get("all"):
            for item in self._select.expressions:
                yield from _unaggregated(self._resolved(item.unalias()))
        for key in _members(group):
            yield self._select.expressions[int(key.name) - 1].unalias() if key.is_int else key


def _counts_rows(node: exp.Expr) -> bool:
    return syntax.function_name(node) == "count" and all(
        isinstance(argument, exp.Star | exp.Literal) for argument in node.expressions
    )


def _members(node: exp.Expr) -> Iterator[exp.Expr]:
    """The expressions in a GROUP BY, however ROLLUP, CUBE and GROUPING SETS nest them."""
    if isinstance(
        node, exp.Group | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren
    ):
        for child in node.iter_expressions():
            yield from _members(child)
    else:
        yield node


def _unaggregated(node: exp.Expr) -> Iterator[exp.Expr]:
    """The largest parts of an output that hold no aggregate: what GROUP BY ALL groups by."""
    parts = list(syntax.own_nodes(node))
    if not any(syntax.may_aggregate(part) or isinstance(part, exp.Window) for part in parts):
        if any(isinstance(part, exp.Column) for part in parts):
            yield node
    elif not isinstance(node, exp.Filter | exp.Query) and not syntax.is_aggregate(node):
        for child in node.iter_expressions():
            yield from _unaggregated(child)
