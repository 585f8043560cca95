"""A series, such as a tariff or temperatures: a time column and one column of levels."""

from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from hushmeter.tables.batch import MISSING, OUT_OF_RANGE, ROUNDED
from hushmeter.tables.delimited import read_sheet
from hushmeter.tables.headers import key_role
from hushmeter.tables.hints import Hints
from hushmeter.tables.model import Series
from hushmeter.tables.numbers import find_marks, is_number, parse_values
from hushmeter.tables.slots import find_slots
from hushmeter_core.channels import MAX_DECIMALS, MAX_MAGNITUDE, Channel


def read_series(
    path: Path, *, interval: int, zone: ZoneInfo, decimals: int | None, hints: Hints | None = None
) -> Series:
    """Raise InputError unless each slot has one level. No `decimals`: all the file needs."""
    hints = hints or Hints()
    sheet = read_sheet(path, ("ts",))
    time = next(
        each
        for each in sheet.columns
        if each.header == hints.time_column or key_role(each.header) == "ts"
    )
    found = [each for each in sheet.columns if each is not time and any(map(is_number, each.texts))]
    found = [each for each in found if hints.value_column in (None, each.header)]
    if len(found) != 1:
        raise sheet.header_problem("a series needs one column of numbers. Use --value-column.")
    marks = find_marks(found[0])
    for places in range(MAX_DECIMALS + 1) if decimals is None else [decimals]:
        channel = Channel(0, "value", places, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        cells = parse_values(
            found[0], channel, 0, marks=marks, marks_in_file=[], separator=sheet.separator
        )
        if ROUNDED not in cells.states:
            break
    if OUT_OF_RANGE in cells.states:
        row = int(np.argmax(cells.states == OUT_OF_RANGE))
        raise time.row_problem(row, f"the value is too large for {places} decimals. Use fewer.")
    present = cells.states != MISSING
    every = find_slots(time, np.zeros_like(time.codes), present, interval=interval, zone=zone)
    slots, first, inverse = np.unique(every[present], return_index=True, return_inverse=True)
    values = cells.values[present][first]
    if (differs := values[inverse] != cells.values[present]).any():
        row = int(np.flatnonzero(present)[np.argmax(differs)])
        raise time.row_problem(row, "this time has another value above. Remove the wrong one.")
    rounded = int((cells.states == ROUNDED).sum())
    notes = (f"{rounded:,} values were rounded to {places} decimals.",) if rounded else ()
    return Series(slots.astype(np.int64), values, places, found[0].header, notes)
