"""The flags that say how to read a file, and reading one for a deployment."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.embedded.home import Home
from hushmeter_core.errors import InputError

if TYPE_CHECKING:
    from hushmeter.tables import Series, Table

_Command = Callable[..., None]
_Flag = Callable[[_Command], _Command]


@dataclass(frozen=True)
class Layout:
    """The file flags of one command. `hints` are the fields of `hushmeter.tables.Hints`."""

    zone: ZoneInfo | None
    cohort: str | None
    hints: Mapping[str, Any]


def _gathered(flags: Mapping[str, _Flag]) -> _Flag:
    """A decorator that adds the flags, and hands the command their values as `layout`."""

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def with_layout(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in flags}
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
        "meter": click.option(
            "--meter", metavar="NAME", help="For a file that names no meter.  [default: its name]"
        ),
    }
)
series_options = _gathered(
    {
        "zone": options.zone_option,
        "value_column": click.option("--value-column", metavar="HEADER", help="The values."),
    }
)


def read_table(home: Home, files: Sequence[Path], layout: Layout) -> "Table":
    """Read files of readings, and print the summary."""
    from hushmeter.tables import read_tables
    from hushmeter_gateway.registry import Registry
    from hushmeter_gateway.store import Store

    with Store(home.gateway) as store:
        deployment, channels = store.deployment, Registry(store).channels()
    table = read_tables(
        files, interval=deployment.interval, zone=layout.zone or deployment.zone, channels=channels
    )
    for note in table.summary.notes():
        say(note)
    if not table.households:
        raise InputError("found no reading to store: check that the file's values are filled in")
    households = [replace(h, cohort=h.cohort or layout.cohort) for h in table.households]
    return replace(table, households=households)


def read_series_file(
    file: Path, layout: Layout, *, interval: int, zone: ZoneInfo, decimals: int | None
) -> "Series":
    """Read a series, and print its notes. `zone` is the deployment's, which --tz overrides."""
    from hushmeter.tables import Hints, read_series

    series = read_series(
        file,
        interval=interval,
        zone=layout.zone or zone,
        decimals=decimals,
        hints=Hints(**layout.hints),
    )
    for note in series.notes:
        say(note)
    return series
