"""Turns public filters and keys into a plan's selections: which slots go into which group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from hushmeter.sql import syntax
from hushmeter.sql.workspace import Workspace, to_sql
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Cohort, Selection
from hushmeter_core.runs import SEGMENT, coalesce


@dataclass
class Grid:
    selections: list[Selection]
    groups: int
    most_readings: int  # that any one group can cover


def chooses_meters(table: exp.Table, where: exp.Expr | None, keys: Sequence[exp.Expr]) -> bool:
    names = (syntax.own_column_names(node, table.alias_or_name) for node in (where, *keys) if node)
    return table.name.lower() == "readings" and any("meter" in used for used in names)


def build_grid(
    workspace: Workspace,
    table: exp.Table,
    cohorts: Sequence[Cohort],
    where: exp.Expr | None,
    keys: Sequence[exp.Expr],
) -> Grid:
    """DuckDB evaluates them once per cohort and page, or per meter and slot where they say so."""
    by_meter = chooses_meters(table, where, keys)
    by_slot = any("ts" in syntax.column_names(node) for node in (where, *keys) if node)
    step = 1 if by_slot else PAGE_SLOTS
    units = [(c, meter) for c in cohorts for meter in (c.meters if by_meter else [""])]
    found = workspace.db.execute(_query(workspace, table, units, step, where, keys)).fetchnumpy()
    unit_of = np.asarray(found["unit"], np.int64)
    cells = np.zeros(len(unit_of), SEGMENT)
    cells["first"], cells["count"], cells["group"] = found["slot"], step, found["number"]
    bounds = np.searchsorted(unit_of, np.arange(len(units) + 1))
    selections: dict[str, Selection] = {}
    for index, (cohort, meter) in enumerate(units):
        segments = coalesce(cells[bounds[index] : bounds[index + 1]], ["group"]).tobytes()
        if segments and by_meter:
            chosen = selections.setdefault(cohort.name, Selection(cohort.name))
            chosen.by_meter = chosen.by_meter or {}
            chosen.by_meter[meter] = segments
        elif segments:
            selections[cohort.name] = Selection(cohort.name, segments)
    sizes = np.array([1 if by_meter else cohort.size for cohort, _ in units], np.int64)
    readings = np.bincount(cells["group"], sizes[unit_of] * step)
    return Grid(list(selections.values()), len(readings), int(readings.max(initial=0)))


def _query(
    workspace: Workspace,
    table: exp.Table,
    units: Sequence[tuple[Cohort, str]],
    step: int,
    where: exp.Expr | None,
    keys: Sequence[exp.Expr],
) -> str:
    names = workspace.names([(cohort.name, meter) for cohort, meter in units])
    pages = workspace.numbers(
        {
            "id": np.repeat(np.arange(len(units)), [len(cohort.pages) for cohort, _ in units]),
            "page": np.array([page for cohort, _ in units for page in cohort.pages], np.int64),
        }
    )
    alias = to_sql(exp.to_identifier(table.alias_or_name, quoted=True))
    order = f"ORDER BY {', '.join(to_sql(key) for key in keys)}" if keys else ""
    # A column that seems unused is left out, so that an unnoticed use fails instead of misleading.
    columns = ["cohort", *["meter"] * chooses_meters(table, where, keys)]
    columns += [f"{workspace.time_of('__slot')} AS ts"] * (step == 1)
    query = f"""
        SELECT __unit AS unit, __slot AS slot, dense_rank() OVER ({order}) - 1 AS number
        FROM (SELECT id AS __unit, page * {PAGE_SLOTS} + position AS __slot, {", ".join(columns)}
              FROM {names} JOIN {pages} USING (id), range(0, {PAGE_SLOTS}, {step}) AS r(position)
             ) AS {alias}
        WHERE {to_sql(where) if where else "true"}"""
    if any(node.find(exp.Query) for node in (where, *keys) if node):
        for cte in syntax.visible_ctes(table):
            recursive = "RECURSIVE" if cte.parent and cte.parent.args.get("recursive") else ""
            query = f"WITH {recursive} {to_sql(cte)} SELECT * FROM ({query})"
    return f"SELECT * FROM ({query}) ORDER BY unit, slot"
