"""DuckDB's SQL as sqlglot should read and write it here."""

from functools import cache
from typing import ClassVar

import duckdb
from sqlglot import exp, generator
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.generators.duckdb import DuckDBGenerator
from sqlglot.parsers.duckdb import DuckDBParser

_OWN_SYNTAX = ("CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM", "TRY_CAST")


class Verbatim(DuckDB):
    """Keeps each call as it was written. sqlglot would translate it, and not always faithfully."""

    class Parser(DuckDBParser):
        FUNCTIONS: ClassVar = {"COLUMNS": exp.Columns.from_arg_list}
        FUNCTION_PARSERS: ClassVar = {n: DuckDBParser.FUNCTION_PARSERS[n] for n in _OWN_SYNTAX}

    class Generator(DuckDBGenerator):
        MULTI_ARG_DISTINCT = True

        def withingroup_sql(self, expression: exp.WithinGroup) -> str:
            return generator.Generator.withingroup_sql(self, expression)


def to_sql(node: exp.Expr) -> str:
    return node.sql(dialect=Verbatim, normalize_functions=False)


def parse_expression(sql: str) -> exp.Expr:
    return exp.maybe_parse(sql, dialect=Verbatim)


@cache
def function_names(condition: str) -> frozenset[str]:
    """The names of DuckDB's functions that meet a condition on `duckdb_functions()`."""
    with duckdb.connect() as db:
        query = f"SELECT lower(function_name) FROM duckdb_functions() WHERE {condition}"
        return frozenset(name for (name,) in db.execute(query).fetchall())
