"""Decides which of a long table's columns hold readings, and of which channel."""

import re
from collections.abc import Container

from hushmeter.tables.batch import Job
from hushmeter.tables.headers import Likeness, is_label, meaning, slug
from hushmeter.tables.keys import column_called
from hushmeter.tables.numbers import is_missing, is_number
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import Sheet, TextColumn
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError

_RUNNING_TOTAL = re.compile("cumul|kumul|running|lifetime|(meter|zahler)_?stand|index")
_POWER = re.compile(r"(^|_)(k?w|watts?|power)$")


def find_measured(sheet: Sheet, free: list[TextColumn], job: Job) -> dict[Channel, TextColumn]:
    """`free` are the columns that have no other role."""
    if job.hints.value_column:
        columns, names = _told(sheet, job)
    else:
        free = named_columns(sheet, free)
        columns = [each for each in free if _is_measured(each, job.channels)]
        names = _channel_names(columns, job.channels)
        for column, name in zip(columns, names, strict=True):
            if name in ("kwh", "kwh_export") and _RUNNING_TOTAL.search(slug(column.header)):
                raise sheet.header_problem(
                    f"{quoted(column.header)} sounds like a register's running total. Give the "
                    "energy of each period; or, if this is that, name it with --value-column."
                )
        note_left_out([each for each in free if not _is_measured(each, job.channels)], job)
    if not columns:
        raise sheet.header_problem(
            "no column holds readings. Add one, such as kwh, with plain numbers such as 0.483."
        )
    if "kwh" not in names and len(powers := [n for n in names if _POWER.search(n)]) == 1:
        if job.hints.unit in ("W", "kW"):
            names[names.index(powers[0])] = "kwh"
        else:
            job.note(f"Channel {powers[0]} is power; --unit kW or W would turn it into kwh.")
    energy = [column for column in columns if meaning(column.header).likeness]
    if "kwh" not in names and len(energy) > 1 and not job.hints.value_column:
        job.note(
            "No column was read as kwh, which bills and the report use. Name one with "
            "--value-column HEADER=kwh, or use --column-per-meter if each is a meter."
        )
    found: dict[Channel, TextColumn] = {}
    for column, name in zip(columns, names, strict=True):
        try:
            channel = job.channel(name)
        except InputError as error:
            raise sheet.header_problem(
                f"column {quoted(column.header)}: {error}. Use --value-column HEADER=CHANNEL."
            ) from None
        if channel in found:
            raise sheet.header_problem(
                f"the columns {quoted(found[channel].header)} and {quoted(column.header)} both "
                f"mean {name}. Choose with --value-column."
            )
        found[channel] = column
        if slug(column.header) != name:
            job.note(f"Column {quoted(column.header)} was read as {name}.")
    return found


def named_columns(sheet: Sheet, columns: list[TextColumn]) -> list[TextColumn]:
    """A nameless column may be empty or number the rows; other cells may have slipped into it."""
    for column in columns:
        numbers_rows = column is sheet.columns[0] and all(map(str.isdigit, column.texts))
        if not slug(column.header) and not numbers_rows and any(column.texts):
            code = next(code for code, text in enumerate(column.texts) if text)
            position = next(i for i, each in enumerate(sheet.columns, 1) if each is column)
            raise column.problem(
                code,
                f"{quoted(column.texts[code])} stands in column {position}, which has no name. "
                "Name the column, or choose those to read with --value-column.",
            )
    return [each for each in columns if slug(each.header)]


def note_left_out(columns: list[TextColumn], job: Job) -> None:
    names = ", ".join(quoted(each.header) for each in columns[:10]) + ", ..." * (len(columns) > 10)
    if len(columns) == 1:
        job.note(f"Column {names} holds no readings and was left out.")
    elif columns:
        job.note(f"Columns {names} hold no readings and were left out.")


def _told(sheet: Sheet, job: Job) -> tuple[list[TextColumn], list[str]]:
    pairs = [
        (told, "") if told in sheet.header.cells or "=" not in told else told.rsplit("=", 1)
        for told in job.hints.value_column
    ]
    columns = [column_called(sheet, header, "--value-column") for header, _ in pairs]
    usual = _channel_names(columns, job.channels)
    return columns, [name or own for (_, name), own in zip(pairs, usual, strict=True)]


def _is_measured(column: TextColumn, known: Container[str]) -> bool:
    """A column that surely is a channel is never dropped: its bad cells must be reported."""
    said = meaning(column.header)
    if slug(column.header) in known or said.likeness is Likeness.PLAIN:
        return True
    if said.unit:
        return not all(map(is_missing, column.texts))
    return not is_label(column.header) and any(map(is_number, column.texts))


def _channel_names(columns: list[TextColumn], known: Container[str]) -> list[str]:
    meanings = [meaning(column.header) for column in columns]
    names = [
        slug(column.header) if slug(column.header) in known else each.name
        for column, each in zip(columns, meanings, strict=True)
    ]
    for register, is_export in (("kwh", False), ("kwh_export", True)):
        rivals = {
            index: each.likeness
            for index, each in enumerate(meanings)
            if each.likeness and each.is_export == is_export and names[index] not in known
        }
        best = [index for index in rivals if rivals[index] == max(rivals.values())]
        if register not in names and len(best) == 1:
            names[best[0]] = register
    return names
