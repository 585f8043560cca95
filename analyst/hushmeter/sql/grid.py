"""Runs a scan's public part over every cell that may hold a reading, to find which are alike."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import duckdb
import numpy as np

from hushmeter.sql import syntax
from hushmeter.sql.dialect import to_sql
from hushmeter.sql.polynomial import weights_sql
from hushmeter.sql.scan import Scan
from hushmeter.sql.selections import SLOT_BITS, Unit, paired_selections, single_selections
from hushmeter.sql.workspace import Workspace, not_public
from hushmeter_core.catalogue import Cohort
from hushmeter_core.errors import QueryError
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import SERIES, Selection
from hushmeter_core.runs import Integers

MAX_CELLS = 2**26
MAX_JOINED_PAIRS = 2**24


@dataclass
class Grid:
    selections: list[Selection]
    groups: int
    most_readings: int  # that any one group can cover
    weights: list[str]  # the distinct texts of `weights_sql`
    table: str  # a row for each cell, with key0, key1, ... and their number


def grid_query(scan: Scan) -> str:
    relation, where = scan.relation, scan.select.args.get("where")
    used = {part.variable for call in scan.every_call for part in call.parts()}
    astray = [
        f"{relation.series_slot(index)} != {relation.cell(0)} % {1 << SLOT_BITS}"
        for index in range(len(relation.series))
        if SERIES + index in used
    ]
    outputs = {
        **{f"cell{side}": relation.cell(side) for side in range(len(relation.views))},
        **{f"key{index}": to_sql(key) for index, key in enumerate(scan.keys)},
        "weights": weights_sql(list(scan.weights())),
        "astray": " OR ".join(astray) or "false",
    }
    rows = f"SELECT {', '.join(outputs.values())} {syntax.from_clause(scan.select)}"
    # Named from outside, where the user's expressions cannot take them for their own.
    return f"FROM ({rows} {to_sql(where) if where else ''}) AS __grid({', '.join(outputs)})"


def build_grid(
    workspace: Workspace, scan: Scan, query: str, cohorts: Callable[[bool], list[Cohort]]
) -> Grid:
    """A cell is a cohort and a page, unless DuckDB is seen to need the meter or the slot.

    `query` is the scan's `grid_query`.
    """
    paired = by_meter = len(scan.relation.views) == 2
    by_slot = paired or bool(scan.relation.series)
    while True:
        units = [(c, m) for c in cohorts(by_meter) for m in (c.meters if by_meter else [""])]
        step = 1 if by_slot else PAGE_SLOTS
        table, wants_meter, wants_slot = _run(workspace, scan, query, units, by_meter, step)
        if not (wants_meter or wants_slot):
            break
        by_meter, by_slot = by_meter or wants_meter, by_slot or wants_slot
    weights = [""]
    if scan.weights():
        found = workspace.db.execute(f"SELECT DISTINCT weights FROM {table} ORDER BY 1").fetchall()
        weights = [text for (text,) in found]
    if scan.relation.series:
        _check_series(workspace, table)
    order = ", ".join([*(f"key{index}" for index in range(len(scan.keys))), "weights"])
    number = f"dense_rank() OVER (ORDER BY {order}) - 1" if scan.keys or scan.weights() else "0"
    numbered = f"(SELECT *, {number} AS number FROM {table})"
    *cells, groups = _alike_cells(workspace, numbered, "cell0, cell1" if paired else "cell0")
    if paired:
        selections = paired_selections(units, cells[0], cells[1], groups)
    else:
        selections = single_selections(units, cells[0], step, groups, by_meter=by_meter)
    sizes = np.array([1 if by_meter else cohort.size for cohort, _ in units], np.int64)
    readings = np.bincount(groups, sizes[cells[0] >> SLOT_BITS] * step)
    return Grid(selections, len(readings), int(readings.max(initial=0)), weights, numbered)


def _run(
    workspace: Workspace, scan: Scan, query: str, units: Sequence[Unit], by_meter: bool, step: int
) -> tuple[str, bool, bool]:
    owners = np.repeat(np.arange(len(units)), [len(cohort.pages) for cohort, _ in units])
    pages = np.array([page for cohort, _ in units for page in cohort.pages], np.int64)
    names = workspace.names([(cohort.name, meter) for cohort, meter in units])
    slot = f"(page * {PAGE_SLOTS} + position)"
    # A column that is never named needs no probe. It is left out, so that any use of it fails.
    named = set(re.findall(r"\w+", query.lower()))
    columns, probes = ["cohort"], {}
    for name, is_known, value in (("meter", by_meter, "meter"), ("ts", step == 1, slot)):
        if name in named and not is_known:
            probes[name] = workspace.probe()
            value = probes[name].sql
        if name == "ts" and (name in named or is_known):
            columns.append(f"{workspace.time_of(value)} AS ts")
        elif name in named and scan.relation.source == "readings":
            columns.insert(0, f"CAST({value} AS VARCHAR) AS meter")
    pages_table = workspace.numbers({"id": owners, "page": pages})
    cells = f"{names} JOIN {pages_table} USING (id), range(0, {PAGE_SLOTS}, {step}) AS r(position)"
    for side, view in enumerate(scan.relation.views):
        cell = f"(id << {SLOT_BITS}) + {slot} AS {scan.relation.cell(side)}"
        workspace.view(f"SELECT {', '.join(columns)}, {cell} FROM {cells}", view)
    limit = MAX_JOINED_PAIRS if len(scan.relation.views) == 2 else MAX_CELLS
    try:
        table, rows = workspace.table(syntax.with_ctes(scan.select, f"{query} LIMIT {limit + 1}"))
    except duckdb.BinderException as error:
        raise not_public(error) from None
    if rows > limit:
        raise QueryError(
            f"the query's filters and joins tell over {limit:,} rows apart: narrow it by cohort "
            "or time, or ask the same of totals"
        )
    read = {name for name, probe in probes.items() if probe.was_read()}
    return table, "meter" in read, "ts" in read


def _check_series(workspace: Workspace, table: str) -> None:
    if workspace.db.execute(f"FROM {table} WHERE astray LIMIT 1").fetchall():
        raise QueryError(
            "a secret series pairs with the readings of the same slot: JOIN it USING (ts), in a "
            "self-join with the first readings; or join it with totals, in any way"
        )


def _alike_cells(workspace: Workspace, numbered: str, cell: str) -> list[Integers]:
    """The cells, ascending, and their groups. If a join gives a cell several rows, all count."""

    def fetch(query: str) -> list[Integers]:
        found = workspace.db.execute(f"{query} ORDER BY {cell}").fetchnumpy()
        return [np.asarray(column, np.int64) for column in found.values()]

    *cells, groups = fetch(f"SELECT {cell}, number FROM {numbered}")
    if np.logical_and.reduce([np.diff(column) == 0 for column in cells]).any():
        *cells, groups = fetch(
            f"""SELECT {cell}, dense_rank() OVER (ORDER BY list_sort(list(number))) - 1
                FROM {numbered} GROUP BY {cell}"""
        )
    return [*cells, groups]
