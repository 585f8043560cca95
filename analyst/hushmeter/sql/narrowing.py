"""Finds the conditions on `totals` that the cloud can apply, so that fewer are decrypted."""

from sqlglot import exp

from hushmeter.sql import syntax
from hushmeter.sql.dialect import to_sql
from hushmeter.sql.sources import is_plain, reader_of
from hushmeter.sql.workspace import Workspace
from hushmeter_core.errors import QueryError


def narrowed(workspace: Workspace, table: exp.Expr, view: str) -> exp.Select:
    """A SELECT from `view`, which stands for `table`, of the rows that its reader can need."""
    select = reader_of(table)
    source = exp.to_table(view).as_(table.alias_or_name, quoted=True, table=True)
    chosen = exp.Select(expressions=[exp.Star()], from_=exp.From(this=source))
    chosen.parent, chosen.arg_key = select, "where"  # so that it sees the same WITH queries
    if select and is_plain(table):
        for condition in syntax.conjuncts(select):
            early = syntax.filters_early(select, condition, table.alias_or_name)
            if early and _narrows(workspace, chosen, condition):
                chosen.where(exp.paren(condition), copy=False)
    return chosen


def _narrows(workspace: Workspace, chosen: exp.Select, condition: exp.Expr) -> bool:
    """Whether a condition needs nothing but cohort and time, so that the cloud can apply it."""
    query = f"SELECT 1 {syntax.from_clause(chosen)} WHERE {to_sql(condition)}"
    if condition.find(exp.Columns, exp.PositionalColumn, exp.Query) or (
        syntax.column_names(condition) - {"cohort", "ts"}
        or any(map(syntax.is_volatile, condition.walk()))
    ):
        return False
    try:
        workspace.columns_of(chosen, query)
    except QueryError:
        return False
    return True
