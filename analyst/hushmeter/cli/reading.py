"""The flags that say how to read a file, and reading one for a deployment."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import options
from hushmeter.cli.output import counted, progress_bar, say
from hushmeter.embedded.home import Home
from hushmeter_core.errors import InputError

if TYPE_CHECKING:
    from hushmeter.tables import Series, Table

_Command = Callable[..., None]
_Flag = Callable[[_Command], _Command]


@dataclass(frozen=True)
class Layout:
    """The file flags of one command. `hints` are the other fields of `hushmeter.tables.Hints`."""

    zone: ZoneInfo | None
    cohort: str | None
    hints: Mapping[str, Any]


def _choice(flag: str, values: str, text: str) -> _Flag:
    return click.option(flag, type=click.Choice(values.split(), case_sensitive=False), help=text)


def _named(flag: str, metavar: str, text: str, *, multiple: bool = False) -> _Flag:
    return click.option(flag, metavar=metavar, multiple=multiple, help=text)


def _step(text: str) -> int:
    if not (seconds := options.duration(text)):
        raise click.BadParameter("a step must be above 0s")
    return seconds


_ANY_TABLE = {
    "time_column": _named(
        "--time-column", "HEADER", "The times. Give it twice for a date and a time.", multiple=True
    ),
    "dates": _choice("--dates", "day-first month-first year-first", "How to read 01/03/13."),
    "stamps": _choice("--stamps", "start end", "Which end of its period a time marks."),
    "step": click.option("--step", type=_step, metavar="TIME", help="How long each value lasts."),
    "clock_change": _choice(
        "--clock-change", "earlier later drop", "For a time that happens twice, or never."
    ),
    "decimal_mark": _choice("--decimal-mark", "point comma", "How to read 1.234 and 1,234."),
    "sheet": _named("--sheet", "NAME", "The workbook's sheet.", multiple=True),
    "encoding": _named("--encoding", "NAME", "Of text that is not Unicode, such as cp1250."),
}


def _gathered(flags: Mapping[str, _Flag]) -> _Flag:
    """A decorator that adds the flags, and hands the command their values as `layout`."""

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def with_layout(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in flags}
            if both := set(given.get("sum", ())) & set(given.get("mean", ())):
                raise click.UsageError(f"Give {min(both)} to --sum or to --mean, not to both.")
            if given.get("column_per_meter") and (given["meter"] or given["meter_column"]):
                raise click.UsageError("With --column-per-meter, the headers name the meters.")
            command(layout=Layout(given.pop("zone"), given.pop("cohort", None), given), **arguments)

        decorated: _Command = with_layout
        for flag in reversed(list(flags.values())):
            decorated = flag(decorated)
        return decorated

    return decorate


file_options = _gathered(
    {
        "zone": options.zone_option,
        "cohort": options.cohort_option,
        "meter": _named("--meter", "NAME", "For a file of one meter."),
        "meter_column": _named("--meter-column", "HEADER", "The meters' names."),
        "cohort_column": _named("--cohort-column", "HEADER", "The meters' cohorts."),
        "value_column": _named(
            "--value-column", "HEADER[=CHANNEL]", "Read only this. May be repeated.", multiple=True
        ),
        "column_per_meter": click.option(
            "--column-per-meter", is_flag=True, help="Each column is the kwh of one meter."
        ),
        "unit": click.option(
            "--unit",
            type=click.Choice(["Wh", "kWh", "MWh", "W", "kW"]),
            help="Of the energy, or of the mean power.",
        ),
        **_ANY_TABLE,
        "duplicates": _choice("--duplicates", "first last sum", "For two values at one time."),
        "keep_partial": click.option(
            "--keep-partial", is_flag=True, help="Store slots that finer values cover only in part."
        ),
        "sum": _named("--sum", "CHANNEL", "Add up its finer values.", multiple=True),
        "mean": _named("--mean", "CHANNEL", "Average its finer values.", multiple=True),
    }
)
series_options = _gathered(
    {
        "zone": options.zone_option,
        "value_column": _named("--value-column", "HEADER", "The values.", multiple=True),
        **_ANY_TABLE,
        "hold_until": click.option(
            "--hold-until",
            type=click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M"]),
            metavar="DATE",
            help="Each value holds until the next row, and the last until this date begins.",
        ),
        "duplicates": _choice("--duplicates", "first last", "For two values in one slot."),
    }
)


def read_table(home: Home, files: Sequence[Path], layout: Layout) -> "Table":
    """Read files of readings, and print the summary."""
    from hushmeter.tables import Hints, read_tables
    from hushmeter_gateway.registry import Registry
    from hushmeter_gateway.store import Store

    with Store(home.gateway) as store:
        deployment, channels = store.deployment, Registry(store).channels()
    with progress_bar("Reading") as progress:
        table = read_tables(
            files,
            interval=deployment.interval,
            zone=deployment.zone,
            channels=channels,
            hints=Hints(tz=layout.zone, **layout.hints),
            progress=progress,
        )
    if table.households:
        say(_headline(table, deployment.interval, deployment.zone))
    for note in table.summary.notes():
        say(note)
    if not table.households:
        raise InputError(
            "found no reading to store: "
            + (
                "no slot is covered in full; --keep-partial stores what there is"
                if table.summary.partial
                else "check that the file's values are filled in, in the right --unit, and not "
                "a register's running total"
            )
        )
    households = [replace(h, cohort=h.cohort or layout.cohort) for h in table.households]
    return replace(table, households=households)


def _headline(table: "Table", interval: int, zone: ZoneInfo) -> str:
    """What a person can check against the source at a glance: counts, dates and energy."""
    columns = [column for each in table.households for column in each.columns.values()]
    edges = min(c.slots[0] for c in columns), max(c.slots[-1] for c in columns) + 1
    start, end = (datetime.fromtimestamp(int(slot) * interval, zone) for slot in edges)
    energy = ""
    for channel in table.channels:
        own = [each.columns["kwh"] for each in table.households if "kwh" in each.columns]
        if channel.name == "kwh" and own:
            energy = f": {channel.unscaled(sum(int(each.values.sum()) for each in own)):,f} kWh"
    return (
        f"Read {counted(table.summary.readings, 'reading')} of "
        f"{counted(len(table.households), 'meter')}, from {start:%Y-%m-%d %H:%M} to "
        f"{end:%Y-%m-%d %H:%M} {zone}{energy}."
    )


def read_series_file(
    file: Path, layout: Layout, *, interval: int, zone: ZoneInfo, decimals: int | None
) -> "Series":
    """Read a series, and print its notes. `zone` is the deployment's, which --tz overrides."""
    from hushmeter.tables import Hints, read_series

    hints = Hints(tz=layout.zone, **layout.hints)
    series = read_series(file, interval=interval, zone=zone, decimals=decimals, hints=hints)
    for note in series.notes:
        say(note)
    return series
