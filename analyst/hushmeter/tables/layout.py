"""Decides what each column of a tidy sheet is: meter, cohort, time, or which channel."""

from collections.abc import Sequence
from dataclasses import dataclass

from hushmeter.tables.headers import Likeness, energy_unit, key_role, meaning, slug
from hushmeter.tables.numbers import is_missing, is_number
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import Sheet, TextColumn
from hushmeter_core.channels import Channel, default_channel
from hushmeter_core.errors import InputError

_POWER_OF_TEN_TO_KWH = {None: 0, "Wh": -3, "kWh": 0, "MWh": 3, "GWh": 6}
_ROW_NUMBER_HEADERS = {"", "unnamed_0", "index"}
_UNIT_HEADERS = {"unit", "units", "uom"}


@dataclass(frozen=True)
class ValueColumn:
    cells: TextColumn
    channel: Channel
    power_of_ten: int  # from the file's unit to the channel's


@dataclass(frozen=True)
class Layout:
    meter: TextColumn
    cohort: TextColumn | None
    time: TextColumn
    values: list[ValueColumn]
    notes: list[str]


def find_layout(sheet: Sheet, declared: Sequence[Channel]) -> Layout:
    columns = _named_columns(sheet)
    meter, cohort, time = (_key_column(sheet, columns, role) for role in ("meter", "cohort", "ts"))
    if meter is None or time is None:
        raise sheet.header_problem("a meter and a ts column are needed. Add them to the header.")
    known = {channel.name: channel for channel in declared}
    others = [each for each in columns if all(each is not key for key in (meter, cohort, time))]
    measured = [each for each in others if _is_measured(each, known)]
    if not measured:
        raise sheet.header_problem(
            "no column holds readings. Add one, such as kwh, with plain numbers such as 0.483."
        )

    notes = [
        f"Column {quoted(each.header)} holds no readings and was left out."
        for each in others
        if not _is_measured(each, known)
    ]
    values: dict[str, ValueColumn] = {}
    for column, name in zip(measured, _channel_names(measured, known), strict=True):
        if name in values:
            raise _same_role(sheet, values[name].cells, column, name)
        if name not in known:
            known[name] = _new_channel(sheet, column, name, list(known.values()))
        as_named = slug(column.header) == name
        unit = _unit(sheet, column, name)
        values[name] = ValueColumn(column, known[name], _POWER_OF_TEN_TO_KWH[unit])
        if not as_named or unit not in (None, "kWh"):
            converted = "" if unit in (None, "kWh") else f", converted from {unit}"
            notes.append(f"Column {quoted(column.header)} was read as {name}{converted}.")
    return Layout(meter, cohort, time, list(values.values()), notes)


def _named_columns(sheet: Sheet) -> list[TextColumn]:
    named: dict[str, TextColumn] = {}
    for index, column in enumerate(sheet.columns):
        name = slug(column.header)
        if index == 0 and name in _ROW_NUMBER_HEADERS and all(map(str.isdigit, column.texts)):
            continue
        if not name:
            for code, text in enumerate(column.texts):
                if text:
                    raise column.problem(
                        code,
                        f"{quoted(text)} stands in column {index + 1}, which has no name. "
                        "Name the column or remove it.",
                    )
            continue
        if name in named:
            raise _same_role(sheet, named[name], column, name)
        named[name] = column
    return list(named.values())


def _key_column(sheet: Sheet, columns: list[TextColumn], role: str) -> TextColumn | None:
    found = [each for each in columns if slug(each.header) == role] or [
        each for each in columns if key_role(each.header) == role
    ]
    if len(found) > 1:
        raise _same_role(sheet, found[0], found[1], role)
    return found[0] if found else None


def _same_role(sheet: Sheet, first: TextColumn, second: TextColumn, role: str) -> InputError:
    cure = "Keep one, with both date and time." if role == "ts" else "Rename or remove one."
    return sheet.header_problem(
        f"the columns {quoted(first.header)} and {quoted(second.header)} both mean {role}. {cure}"
    )


def _is_measured(column: TextColumn, known: dict[str, Channel]) -> bool:
    """A column that surely is a channel is never dropped: its bad cells must be reported."""
    said = meaning(column.header)
    if slug(column.header) in known or said.likeness is Likeness.PLAIN:
        return True
    if key_role(column.header):
        return False
    if said.unit:
        return not all(map(is_missing, column.texts))
    return any(map(is_number, column.texts))


def _channel_names(columns: list[TextColumn], known: dict[str, Channel]) -> list[str]:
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


def _new_channel(sheet: Sheet, column: TextColumn, name: str, known: list[Channel]) -> Channel:
    try:
        return default_channel(name, known)
    except InputError as error:
        raise sheet.header_problem(f"column {quoted(column.header)}: {error}") from None


def _unit(sheet: Sheet, column: TextColumn, channel_name: str) -> str | None:
    """The unit to convert from, if the channel is in kWh."""
    if energy_unit(channel_name) != "kWh":
        return None
    unit = meaning(column.header).unit
    if unit == "mWh":
        raise sheet.header_problem(
            f"{quoted(column.header)} may be in milliwatt or megawatt hours. "
            "Write MWh for megawatt hours, or convert the values to kWh."
        )
    cure = "Give the column one unit and name it in the header, as in 'energy (Wh)'."
    if unit is None and (in_title := energy_unit(sheet.title)) not in (None, "kWh"):
        raise sheet.header_problem(
            f"the title speaks of {in_title}, but {quoted(column.header)} has no unit. {cure}"
        )
    for units in (each for each in sheet.columns if slug(each.header) in _UNIT_HEADERS):
        for code, text in enumerate(units.texts):
            if not (is_missing(text) or is_number(text) or energy_unit(text) == (unit or "kWh")):
                raise units.problem(
                    code,
                    f"the unit is {quoted(text)}, but {quoted(column.header)} would be read as "
                    f"{unit or 'kWh'}. {cure}",
                )
    return unit
