"""A series, such as a tariff or temperatures: a time column and one column of levels."""

from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from hushmeter.tables.batch import NO_TIME, Job
from hushmeter.tables.coded import Integers
from hushmeter.tables.header_row import read_sheet, timed_header
from hushmeter.tables.headers import is_label, slug
from hushmeter.tables.hints import Hints
from hushmeter.tables.holding import held_for, held_until
from hushmeter.tables.keys import column_called, find_timing, others
from hushmeter.tables.measured import named_columns
from hushmeter.tables.model import Series
from hushmeter.tables.numbers import Notation, Number, is_number, parse_numbers
from hushmeter.tables.problems import duration, instant, quoted, were
from hushmeter.tables.sheet import Sheet, TextColumn
from hushmeter.tables.slots import LAST_SLOT, misfit
from hushmeter.tables.timing import Timing, find_times
from hushmeter_core.channels import MAX_DECIMALS, MAX_MAGNITUDE

MOST_SLOTS = 10_000_000


def read_series(
    path: Path, *, interval: int, zone: ZoneInfo, decimals: int | None, hints: Hints | None = None
) -> Series:
    """Raise InputError unless each slot has one level. No `decimals`: all the file needs."""
    job = Job(interval, zone, hints or Hints())
    sheet = read_sheet(path, job.hints, timed_header)
    job.notes += sheet.notes
    timing = find_timing(sheet, job)
    column = _value_column(sheet, timing, job)
    numbers = parse_numbers(column, Notation(sheet.header.separator, job.hints))
    present = np.array([each is not None for each in numbers])[column.codes]
    decimals, values = _scaled(column, numbers, decimals, job)

    _, times, stated = find_times(timing, np.zeros_like(column.codes), present, job, job.zone)
    starts = times[:]
    if job.hints.hold_until:
        lengths = held_until(starts, job.hints.hold_until, timing.marks_end, job)
    else:
        lengths = held_for(starts, timing.marks_end, job) if stated is None else stated[:]
    rows = np.flatnonzero(present & (starts != NO_TIME))
    if not len(rows):
        raise sheet.header_problem(f"column {quoted(column.header)} has no values. Fill it in.")
    if not present.all():
        job.note(f"{were(int((~present).sum()), 'value')} missing.")
    starts = starts[rows] - timing.marks_end * lengths[rows]
    slots, rows = _spread(column, rows, starts, lengths[rows], job)
    slots, levels = _one_level_each(column, slots, rows, values[rows], job)
    if gaps := int(slots[-1] - slots[0]) + 1 - len(slots):
        job.note(f"{were(gaps, 'slot')} left without a value, between the first and the last.")
    if not job.hints.hold_until and (gaps > len(slots) or len(slots) == 1):
        if stated is None and not job.hints.step:
            job.note("If each value lasts longer than a slot, give --step, as in --step 1d.")
        job.note("If the file lists only changes of the value, give --hold-until DATE.")
    return Series(slots, levels, decimals, column.header, tuple(job.notes))


def _value_column(sheet: Sheet, timing: Timing, job: Job) -> TextColumn:
    if job.hints.value_column:
        return column_called(sheet, job.hints.value_column[-1], "--value-column")
    free = named_columns(sheet, others(sheet, timing.columns))
    numeric = [
        each for each in free if not is_label(each.header) and any(map(is_number, each.texts))
    ]
    found = [each for each in free if slug(each.header) == "value"] or numeric or free
    if len(found) != 1:
        headers = ", ".join(quoted(each.header) for each in found[:8]) or "none"
        raise sheet.header_problem(
            f"a series has one column of values, and this has {headers}. "
            "Name it with --value-column."
        )
    return found[0]


def _scaled(
    column: TextColumn, numbers: list[Number | None], decimals: int | None, job: Job
) -> tuple[int, Integers]:
    """Without `decimals`: the fewest that lose nothing, or else the most that fit an int32."""
    best: tuple[int, list[int], list[bool]] | None = None
    for places in range(MAX_DECIMALS + 1) if decimals is None else [decimals]:
        tenths = [(each or Number(0, 0)).truncated(places + 1) for each in numbers]
        values = [(abs(value) + 5) // 10 * (-1 if value < 0 else 1) for value, _ in tenths]
        if (
            code := next((i for i, v in enumerate(values) if abs(v) > MAX_MAGNITUDE), None)
        ) is not None:
            if best:
                break
            raise column.problem(
                code,
                f"{quoted(column.texts[code])} is too large: with {places} decimals a series lies "
                f"within +-{MAX_MAGNITUDE // 10**places:,}. Use fewer decimals or a larger unit.",
            )
        best = places, values, [lost or value % 10 != 0 for value, lost in tenths]
        if not any(best[2]):
            break
    assert best is not None
    places, values, changed = best
    if any(changed):
        count, code = int(np.array(changed)[column.codes].sum()), changed.index(True)
        job.note(
            f"{were(count, 'value')} rounded to {places} decimals, first "
            f"{quoted(column.texts[code])} at {column.origin.place(column.line_of(code))}."
        )
    return places, np.array(values, np.int64)[column.codes]


def _spread(
    column: TextColumn, rows: Integers, starts: Integers, lengths: Integers, job: Job
) -> tuple[Integers, Integers]:
    """Each slot that a row touches, and that row."""
    first, last = starts // job.interval, (starts + lengths - 1) // job.interval
    counts = last - first + 1
    off_grid = (starts % job.interval != 0) | (lengths % job.interval != 0)
    if (unfit := (first < 0) | (last > LAST_SLOT) | (off_grid & (counts > 1))).any():
        at = int(np.argmax(unfit))
        fault = misfit(int(starts[at]), min(int(lengths[at]), job.interval), job.interval)
        if first[at] >= 0 and lengths[at] > job.interval:
            fault = (
                f"the {duration(lengths[at])} from {instant(starts[at])} are not whole slots of "
                f"{duration(job.interval)}, counted from midnight UTC. Give a value for each slot."
            )
        raise column.row_problem(int(rows[at]), fault)
    if counts.sum() > MOST_SLOTS:
        raise column.row_problem(
            int(rows[np.argmax(counts)]),
            f"the series would cover more than {MOST_SLOTS:,} slots. Give it a nearer end.",
        )
    if counts.max() > 1:
        least, most = duration(int(lengths.min())), duration(int(lengths.max()))
        span = least if least == most else f"from {least} to {most}"
        job.note(f"A value lasts {span}, and holds for each slot that it covers.")
    if (finer := lengths < job.interval).any():
        periods = np.unique(np.stack([first, starts, lengths])[:, finer], axis=1)
        covered = np.bincount(np.unique(periods[0], return_inverse=True)[1], periods[2])
        if partial := int((covered < job.interval).sum()):
            job.note(f"{were(partial, 'slot')} only partly covered; the value holds for the whole.")
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(first, counts) + within, np.repeat(rows, counts)


def _one_level_each(
    column: TextColumn, slots: Integers, rows: Integers, values: Integers, job: Job
) -> tuple[Integers, Integers]:
    order = np.argsort(slots, kind="stable")
    slots, rows, values = slots[order], rows[order], values[order]
    again = slots[1:] == slots[:-1]
    if (differs := again & (values[1:] != values[:-1])).any():
        at = int(np.argmax(differs))
        if job.hints.duplicates not in ("first", "last"):
            other, own = (quoted(column.text_at(row)) for row in rows[at : at + 2])
            raise column.row_problem(
                int(rows[at + 1]),
                f"the slot at {instant(slots[at] * job.interval)} has {own} here, but {other} at "
                f"{column.origin.place(int(column.lines[rows[at]]))}. A series has one level for "
                f"each {duration(job.interval)}: keep one, or use --duplicates first or last.",
            )
        job.note(f"{were(int(differs.sum()), 'value')} overruled by --duplicates.")
    kept = np.append(~again, True) if job.hints.duplicates == "last" else np.append(True, ~again)
    return slots[kept], values[kept]
