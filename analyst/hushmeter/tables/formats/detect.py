"""Reads one file, in whichever format its contents show it to be."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hushmeter.tables.batch import Batch, Job
from hushmeter.tables.containers.opening import Markup, open_file
from hushmeter.tables.formats.day_rows import read_day_rows
from hushmeter.tables.formats.fluvius import is_fluvius, read_fluvius
from hushmeter.tables.formats.green_button import read_green_button
from hushmeter.tables.formats.long_table import read_column_per_meter, read_long_table
from hushmeter.tables.formats.nem12 import read_nem12
from hushmeter.tables.formats.nem12_records import nem12_start
from hushmeter.tables.header_row import tables_among, timed_header
from hushmeter.tables.sheet import Sheet
from hushmeter.tables.slot_headers import find_slot_columns
from hushmeter.tables.units import power_as_energy

_FOR_TABLES = ("unit", "stamps", "meter_column", "cohort_column", "time_column", "value_column")


def read_file(path: Path, job: Job, progress: Callable[[int], None]) -> list[Batch]:
    with open_file(path, job.hints, progress) as opened:
        if isinstance(opened, Markup):
            _note_idle_flags(job, "Green Button", ("dates", "decimal_mark"))
            return [read_green_button(opened, job)]
        filled = [grid for grid in opened if any(grid.top().values())] or opened
        if len(filled) == 1 and (start := nem12_start(filled[0])):
            _note_idle_flags(job, "NEM12", ("step",))
            return [read_nem12(filled[0], *start, job)]
        tables = tables_among(path, filled, job.hints, timed_header)
        batches = [_read_sheet(grid.sheet(header), job) for grid, header in tables]
    return [replace(b, streams=[power_as_energy(each, job) for each in b.streams]) for b in batches]


def _note_idle_flags(job: Job, form: str, further: tuple[str, ...]) -> None:
    for name in (*_FOR_TABLES, *further):
        if getattr(job.hints, name):
            job.note(f"--{name.replace('_', '-')} has no effect on {form}, which states it.")


def _read_sheet(sheet: Sheet, job: Job) -> Batch:
    for note in sheet.notes:
        job.note(note)
    if job.hints.column_per_meter:
        return read_column_per_meter(sheet, job)
    if is_fluvius(sheet.header) and not job.hints.value_column:
        return read_fluvius(sheet, job)
    if not job.hints.value_column and (slots := find_slot_columns(sheet.header.cells)):
        return read_day_rows(sheet, slots, job)
    return read_long_table(sheet, job)
