"""The tidy format: a row per meter and time, a column per channel."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np

from hushmeter.tables.batch import MISSING, Batch
from hushmeter.tables.layout import find_layout
from hushmeter.tables.names import read_names
from hushmeter.tables.numbers import find_marks, parse_values
from hushmeter.tables.sheet import Sheet
from hushmeter.tables.slots import find_slots
from hushmeter_core.channels import Channel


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
    meters = read_names("meter", layout.meter)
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
        cohorts=None if layout.cohort is None else read_names("cohort", layout.cohort),
        slots=find_slots(layout.time, meters.codes, has_value, interval=interval, zone=zone),
        measurements=measurements,
        column_notes=layout.notes,
    )
