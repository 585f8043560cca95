"""Questions about a parsed query."""

from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from hushmeter.sql.workspace import TABLES, Verbatim, function_names, to_sql
from hushmeter_core.errors import QueryError

MAX_QUERY_CHARACTERS = 100_000


def parse(sql: str) -> exp.Expr:
    if len(sql) > MAX_QUERY_CHARACTERS:
        raise QueryError(f"the query is over {MAX_QUERY_CHARACTERS:,} characters: shorten it")
    try:
        parsed = sqlglot.parse(sql, dialect=Verbatim)
    except ParseError as error:
        where = error.errors[0] if error.errors else {}
        raise QueryError(
            f"cannot parse the query at line {where.get('line')}, column {where.get('col')}, near "
            f"{where.get('highlight')!r}: write one SELECT in DuckDB's SQL"
        ) from None
    except SqlglotError as error:
        raise QueryError(f"cannot parse the query ({error}): check its quotes") from None
    statements = [node for node in parsed if node and not isinstance(node, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query | exp.Describe):
        raise QueryError("give one SELECT, such as: SELECT sum(kwh) FROM readings")
    while dot := next(filter(_is_chained_call, statements[0].find_all(exp.Dot)), None):
        _unchain(dot)
    return statements[0]


def _is_chained_call(dot: exp.Dot) -> bool:
    return isinstance(dot.expression, exp.Anonymous)


def _unchain(dot: exp.Dot) -> None:
    """Write `ts.hour()` as `hour(ts)`: sqlglot sees no column to the left of such a dot."""
    call, receiver = dot.expression, to_sql(dot.this)
    if receiver.lower() not in ("main", "pg_catalog"):
        call.set("expressions", [exp.maybe_parse(receiver, dialect=Verbatim), *call.expressions])
    dot.replace(call)


def own_nodes(root: exp.Expr) -> Iterator[exp.Expr]:
    """`root` and what lies below it, down to the tops of nested queries."""
    return root.walk(prune=lambda node: node is not root and isinstance(node, exp.Query))


def column_names(root: exp.Expr) -> set[str]:
    """Nested queries count too: a name in one may refer to the outer table."""
    return {column.name.lower() for column in root.find_all(exp.Column)}


def own_column_names(root: exp.Expr, alias: str) -> set[str]:
    """Without the names in nested queries, unless they are qualified with `alias`."""
    own = {id(node) for node in own_nodes(root)}
    columns = root.find_all(exp.Column)
    return {c.name.lower() for c in columns if id(c) in own or c.table.lower() == alias.lower()}


def function_name(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else ""


def is_aggregate(node: exp.Expr) -> bool:
    """Whether this call aggregates a group's rows. One with OVER works on the groups instead."""
    if function_name(node) not in function_names("function_type = 'aggregate'"):
        return False
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def may_aggregate(node: exp.Expr) -> bool:
    """A macro or a nested query can hide an aggregate."""
    hiding = isinstance(node, exp.WithinGroup) or function_name(node) in function_names(
        "function_type = 'macro'"
    )
    return hiding or isinstance(node, exp.Query) or is_aggregate(node)


def is_volatile(root: exp.Expr) -> bool:
    volatile = function_names("stability = 'VOLATILE'")
    return any(function_name(node) in volatile for node in root.find_all(exp.Func))


def visible_ctes(node: exp.Expr) -> list[exp.CTE]:
    """The WITH queries that `node` can name, innermost first."""
    found: list[exp.CTE] = []
    below: exp.Expr | None = None
    current: exp.Expr | None = node
    while current is not None:
        if isinstance(current, exp.With) and below is not None and below.index is not None:
            found += reversed(current.expressions[: below.index + bool(current.recursive)])
        elif (clause := current.args.get("with_")) and clause is not below:
            found += reversed(clause.expressions)
        below, current = current, current.parent
    return found


def encrypted_tables(node: exp.Expr) -> Iterator[exp.Table]:
    """Each use of `readings` or `totals`, after those that its own SELECT depends on."""
    children = sorted(node.iter_expressions(), key=lambda c: _ORDER.get(c.arg_key or "", 1))
    for child in children:
        yield from encrypted_tables(child)
    if isinstance(node, exp.Table) and (name := node.name.lower()) in TABLES:
        shadowed = not node.db and any(cte.alias.lower() == name for cte in visible_ctes(node))
        if not shadowed:
            yield node


_ORDER = {"with_": 0, "from_": 2}
