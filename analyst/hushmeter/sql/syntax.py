"""Questions about a parsed query."""

from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from hushmeter.sql.workspace import DIALECT, TABLES, function_names, to_sql
from hushmeter_core.errors import QueryError

MAX_QUERY_CHARACTERS = 100_000


def parse(sql: str) -> exp.Expr:
    if len(sql) > MAX_QUERY_CHARACTERS:
        raise QueryError(f"the query is over {MAX_QUERY_CHARACTERS:,} characters: shorten it")
    try:
        parsed = sqlglot.parse(sql, dialect=DIALECT)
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
    return statements[0]


def own_nodes(root: exp.Expr) -> Iterator[exp.Expr]:
    """`root` and what lies below it, down to the tops of nested queries."""
    return root.walk(prune=lambda node: node is not root and isinstance(node, exp.Query))


def column_names(root: exp.Expr) -> set[str]:
    """Nested queries count too: a name in one may refer to the outer table."""
    return {column.name.lower() for column in root.find_all(exp.Column)}


def function_name(node: exp.Expr) -> str:
    return to_sql(node).partition("(")[0].lower() if isinstance(node, exp.Func) else ""


def is_aggregate(node: exp.Expr) -> bool:
    """Whether this call aggregates a group's rows. One with OVER works on the groups instead."""
    named = function_name(node) in function_names("function_type = 'aggregate'")
    if not named and not isinstance(node, exp.AggFunc):
        return False
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def may_aggregate(node: exp.Expr) -> bool:
    """A macro or a nested query can hide an aggregate."""
    hiding = isinstance(node, exp.Anonymous) and function_name(node) in function_names(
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
