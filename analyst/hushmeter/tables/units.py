"""The unit of a column of energy: by flag, by header, or row by row from a column of units."""

import numpy as np

from hushmeter.tables.batch import MISSING, Cells, Job
from hushmeter.tables.headers import energy_unit, meaning, slug
from hushmeter.tables.numbers import Notation, is_missing, is_number, parse_cells
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import Sheet, TextColumn
from hushmeter_core.channels import Channel

POWER_TO_KWH = {"Wh": -3, "kWh": 0, "MWh": 3, "GWh": 6}

_UNIT_HEADERS = {"unit", "units", "uom", "unit_of_measure", "eenheid", "einheit", "unite"}
_SAY_WHICH = "Say which with --unit Wh, kWh or MWh."


def is_unit_header(header: str) -> bool:
    return slug(header) in _UNIT_HEADERS


def find_units(sheet: Sheet) -> TextColumn | None:
    """A column of numbers called `units` is something else."""
    found = (each for each in sheet.columns if is_unit_header(each.header))
    return next((each for each in found if not any(map(is_number, each.texts))), None)


def read_values(
    sheet: Sheet,
    column: TextColumn,
    units: TextColumn | None,
    channel: Channel,
    notation: Notation,
    job: Job,
) -> Cells:
    """Converted to kWh, if the channel is in kWh. `units` has a row for each of the column's."""
    if energy_unit(channel.name) != "kWh":
        return parse_cells(column, notation, channel, 0)
    stated = job.hints.unit or meaning(column.header).unit
    if stated == "mWh":
        raise sheet.header_problem(
            f"{quoted(column.header)} may be in milliwatt or megawatt hours. {_SAY_WHICH}"
        )
    by_text = [] if job.hints.unit or not units else _units_by_text(units, column, stated)
    found = set(by_text) - {None}
    if not stated and not found and (title := energy_unit(sheet.header.title)) not in (None, "kWh"):
        raise sheet.header_problem(
            f"the title speaks of {title}, but {quoted(column.header)} has no unit. {_SAY_WHICH}"
        )
    used = sorted(unit for unit in found if unit) or [stated or "kWh"]
    for unit in used:
        if unit != "kWh":
            job.note(f"Values of {channel.name} were converted from {unit}.")
    if len(used) == 1 or units is None:
        return parse_cells(column, notation, channel, POWER_TO_KWH[used[0]])
    cells = Cells(
        np.zeros(len(column.codes), np.int64), np.full(len(column.codes), MISSING, np.uint8)
    )
    for unit in used:
        rows = np.array([each == unit for each in by_text])[units.codes]
        part = parse_cells(column.only(rows), notation, channel, POWER_TO_KWH[unit])
        cells.values[rows], cells.states[rows] = part
    return cells


def _units_by_text(units: TextColumn, column: TextColumn, stated: str | None) -> list[str | None]:
    """None for a text that stands beside no value, or that leaves the unit to the others."""
    matters = np.zeros(len(units.texts), np.bool_)
    matters[units.codes[~column.where(is_missing)]] = True
    found: list[str | None] = [
        energy_unit(text) if matter else None
        for text, matter in zip(units.texts, matters, strict=True)
    ]
    for code in np.flatnonzero(matters).tolist():
        text, unit = units.texts[code], found[code]
        if is_missing(text) and len(set(found) - {None}) < 2:
            continue
        if unit not in POWER_TO_KWH or (stated and unit != stated):
            raise units.problem(
                code,
                f"the unit is {quoted(text)}, but {quoted(column.header)} would be read as "
                f"{stated or 'energy'}. Remove such rows; or, if it is energy, say in which "
                "unit with --unit Wh, kWh or MWh.",
            )
    return found
