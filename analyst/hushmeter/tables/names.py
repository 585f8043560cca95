"""Columns of meter and cohort names."""

import re

import numpy as np

from hushmeter.tables.batch import Names
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import TextColumn
from hushmeter_core.errors import InputError
from hushmeter_core.names import checked_name

# Such as 5.41449E+17 or #REF!, either of which would join different meters under one name.
_SPOILT_BY_SPREADSHEET = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d|#[A-Z/0]+[!?]|###+")
# Narrower than for values: NA may well be a region.
_NO_NAME = {"", "null", "nan", "n/a", "#n/a", "<na>", "\\n"}


def read_names(kind: str, column: TextColumn) -> Names:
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
