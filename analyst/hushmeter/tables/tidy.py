"""The tidy format: a row per meter and time, a column per channel."""

import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np

from hushmeter.tables.batch import MISSING, Batch, Names
from hushmeter.tables.layout import find_layout
from hushmeter.tables.numbers import find_marks, parse_values
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import Sheet, TextColumn
from hushmeter.tables.slots import find_slots
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError
from hushmeter_core.names import checked_name

# Such as 5.41449E+17 or #REF!, either of which would join different meters under one name.
_SPOILT_BY_SPREADSHEET = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d|#[A-Z/0]+[!?]|###+")
# Narrower than for values: NA may well be a region.
_NO_NAME = {"", "null", "nan", "n/a", "#n/a", "<na>", "\\n"}


def read_tidy(sheet: Sheet, *, interval: int, zone: ZoneInfo, declared: Sequence[Channel]) -> Batch:
    layout = find_layout(sheet, declared)
    marks = [find_marks(column.cells) for column in layout.values]
    measurements = [
        parse_values(
            column.cells,
            column.channel,
            column.power_of_ten,
            marks=own,
            marks_in_file=marks,
            separator=sheet.separator,
        )
        for column, own in zip(layout.values, marks, strict=True)
    ]
    has_value = np.logical_or.reduce([each.states != MISSING for each in measurements])
    meters = _names("meter", layout.meter)
    if "" in meters.names:
        unnamed = has_value & (meters.codes == meters.names.index(""))
        if unnamed.any():
            raise layout.meter.row_problem(
                int(np.argmax(unnamed)), "the row names no meter. Fill it in or remove the row."
            )
    return Batch(
        path=sheet.path,
        lines=layout.meter.lines,
        meters=meters,
        cohorts=None if layout.cohort is None else _names("cohort", layout.cohort),
        slots=find_slots(layout.time, meters.codes, has_value, interval=interval, zone=zone),
        measurements=measurements,
        column_notes=layout.notes,
    )


def _names(kind: str, column: TextColumn) -> Names:
    # Cells that differ only in padding are one name, and so need one code.
    code_of: dict[str, int] = {}
    recoded = [
        code_of.setdefault(_name(kind, column, code), len(code_of))
        for code in range(len(column.texts))
    ]
    return Names(list(code_of), np.array(recoded, np.uint32)[column.codes])


def _name(kind: str, column: TextColumn, code: int) -> str:
    text = column.texts[code]
    if text.lower() in _NO_NAME:
        return ""
    if _SPOILT_BY_SPREADSHEET.fullmatch(text):
        raise column.problem(
            code,
            f"the {kind} {quoted(text)} is what a spreadsheet has left of the real name. "
            "Export the file again with this column formatted as text.",
        )
    try:
        return checked_name(kind, text)
    except InputError as error:
        raise column.problem(code, str(error)) from None
