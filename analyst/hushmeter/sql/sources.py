"""What a SELECT reads from, and which subqueries pass encrypted rows up to it."""

from collections.abc import Iterator, Mapping, Set

from sqlglot import exp

from hushmeter.sql import syntax
from hushmeter_core.errors import QueryError

MAX_INLINED = 256

_ROW_CLAUSES = {"expressions", "with_", "from_", "joins", "where", "order"}
_NAMES = "hushmeter_table"


def mark_tables(tree: exp.Expr, names: Set[str]) -> None:
    """Note which tables are the deployment's, before any is moved out of a WITH query's shadow."""
    for table in tree.find_all(exp.Table):
        if table.name.lower() in names and not syntax.cte_of(table):
            table.meta[_NAMES] = table.name.lower()


def table_name(node: exp.Expr) -> str | None:
    """The deployment's table that a node stands for, until it is pointed at a view."""
    name: str | None = node.meta.get(_NAMES) if isinstance(node, exp.Table) else None
    return name


def point_at(table: exp.Expr, view: str) -> None:
    table.meta.pop(_NAMES, None)
    if not table.alias:
        table.set("alias", exp.TableAlias(this=table.this.copy()))
    for part, value in (("this", exp.to_identifier(view)), ("db", None), ("catalog", None)):
        table.set(part, value)


def sources(select: exp.Select) -> list[exp.Expr]:
    first = select.args.get("from_")
    return [clause.this for clause in (first, *(select.args.get("joins") or ())) if clause]


def reader_of(source: exp.Expr) -> exp.Select | None:
    """The SELECT that has this table or subquery in its own FROM clause."""
    clause = source.parent
    is_source = isinstance(clause, exp.From | exp.Join) and source.arg_key == "this"
    return clause.parent if is_source and clause and isinstance(clause.parent, exp.Select) else None


def is_plain(source: exp.Expr) -> bool:
    """Whether nothing samples, pivots or renames it."""
    alias = source.args.get("alias")
    clauses = {key for key, value in source.args.items() if value}
    return clauses <= {"this", "db", "catalog", "alias"} and not (alias and alias.columns)


class Flow:
    """`secrets` has the encrypted columns of `readings` and of each secret series."""

    def __init__(self, secrets: Mapping[str, Set[str]]) -> None:
        self._secrets = secrets

    def passed_up(self, select: exp.Expr) -> set[str]:
        """The encrypted columns of a SELECT that only filters and joins readings."""
        if not isinstance(select, exp.Select) or not _keeps_rows(select):
            return set()
        below = [self._columns(source) for source in sources(select)]
        if not any(self._has_readings(source) for source in sources(select)):
            return set()
        secret, passed = set[str]().union(*below), set[str]()
        for item in select.expressions:
            if item.is_star:
                passed = passed.union(*below)
            elif syntax.own_column_names(item) & secret:
                passed.add(item.alias_or_name.lower())
                secret.add(item.alias_or_name.lower())
        return passed

    def passes_rows(self, source: exp.Expr) -> bool:
        return (
            isinstance(source, exp.Subquery)
            and reader_of(source) is not None
            and is_plain(source)
            and bool(self.passed_up(source.this))
        )

    def reads_readings(self, select: exp.Select) -> bool:
        return any(self._has_readings(source) for source in sources(select))

    def inline_ctes(self, tree: exp.Expr) -> None:
        """Copy each WITH query that passes readings up into the places that name it."""
        copies = 0
        for cte in list(_ctes_in_order(tree)):
            uses = [table for table in tree.find_all(exp.Table) if syntax.cte_of(table) is cte]
            if cte.alias_column_names or not self.passed_up(cte.this):
                continue
            copies += len(uses) * len(list(cte.find_all(exp.Select)))
            if copies > MAX_INLINED:
                raise QueryError("the query reuses readings too often: aggregate them earlier")
            for table in uses:
                _inline(cte, table)
            clause = cte.parent
            cte.pop()
            if clause and not clause.expressions:
                clause.pop()

    def _has_readings(self, source: exp.Expr) -> bool:
        return table_name(source) == "readings" or self._is_row_query(source)

    def _is_row_query(self, source: exp.Expr) -> bool:
        if not isinstance(source, exp.Subquery):
            return False
        if _NAMES not in source.meta:  # remembered, since each level asks about all below it
            source.meta[_NAMES] = self.passed_up(source.this)
        return bool(source.meta[_NAMES])

    def _columns(self, source: exp.Expr) -> Set[str]:
        if self._is_row_query(source):
            passed: set[str] = source.meta[_NAMES]
            return passed
        return self._secrets.get(table_name(source) or "", set())


def _keeps_rows(select: exp.Select) -> bool:
    parts = (part for item in select.expressions for part in syntax.own_nodes(item))
    return {key for key, value in select.args.items() if value} <= _ROW_CLAUSES and not any(
        syntax.is_aggregate(part) or isinstance(part, exp.Window) for part in parts
    )


def _ctes_in_order(node: exp.Expr) -> Iterator[exp.CTE]:
    for child in syntax.children_in_order(node):
        yield from _ctes_in_order(child)
    if isinstance(node, exp.CTE):
        yield node


def _inline(cte: exp.CTE, table: exp.Table) -> None:
    rest = {k: v for k, v in table.args.items() if k not in ("this", "db", "catalog", "alias")}
    alias = table.args.get("alias") or exp.TableAlias(this=table.this.copy())
    copy = table.replace(exp.Subquery(this=cte.this.copy(), alias=alias, **rest))
    for before, after in zip(cte.this.find_all(exp.Table), copy.find_all(exp.Table), strict=False):
        meant, seen = syntax.cte_of(before), syntax.cte_of(after)
        is_inside = meant is not None and any(meant is own for own in cte.this.find_all(exp.CTE))
        if table_name(before) is None and not is_inside and meant is not seen:
            raise QueryError(f"two WITH queries are named {before.name}: rename one")
