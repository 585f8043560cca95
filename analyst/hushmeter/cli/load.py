"""The two ways to load a file: `import` and `replay`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import options
from hushmeter.cli.output import progress_bar, say
from hushmeter.embedded.home import Home
from hushmeter_core.errors import HushmeterError, InputError

if TYPE_CHECKING:
    from hushmeter.tables import Table

_lean_option = click.option(
    "--lean", is_flag=True, help="Send 16 bytes a value and its square, with no public-key work."
)
_zone_option = click.option(
    "--tz",
    "zone",
    type=options.zone,
    metavar="ZONE",
    help="The zone of times that have no offset.  [default: the deployment's]",
)
_cohort_option = click.option(
    "--cohort", metavar="NAME", help="For meters that the file gives none."
)


def _read(home: Home, files: Sequence[Path], zone: ZoneInfo | None, cohort: str | None) -> "Table":
    from hushmeter.tables import read_tables
    from hushmeter_gateway.registry import Registry
    from hushmeter_gateway.store import Store

    with Store(home.gateway) as store:
        deployment, channels = store.deployment, Registry(store).channels()
    table = read_tables(
        files, interval=deployment.interval, zone=zone or deployment.zone, channels=channels
    )
    for note in table.summary.notes():
        say(note)
    if not table.households:
        raise InputError("found no reading to store: check that the file's values are filled in")
    households = [replace(h, cohort=h.cohort or cohort) for h in table.households]
    return replace(table, households=households)


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.home_option()
@_lean_option
@_zone_option
@_cohort_option
@options.cloud_option
def import_files(
    files: tuple[Path, ...],
    home: Path,
    lean: bool,
    zone: ZoneInfo | None,
    cohort: str | None,
    cloud: str | None,
) -> None:
    """Encrypt CSV files as their meters would have, and store them.

    A file has the columns meter, cohort (optional), ts, and one per channel. Importing it again
    changes nothing.

    \b
    hushmeter import march.csv april.csv --home town --lean
    """
    from hushmeter.importer.ledger import locked_ledger
    from hushmeter.importer.run import import_table
    from hushmeter_gateway.desk import open_desk
    from hushmeter_gateway.store import Store

    folders = Home.find(home)
    table = _read(folders, files, zone, cohort)
    with (
        Store(folders.gateway) as store,
        locked_ledger(folders.importer, store.deployment) as ledger,
        folders.cloud_url(cloud) as url,
        open_desk(store, url) as desk,
        progress_bar("Encrypting") as progress,
    ):
        outcome = import_table(store.deployment, ledger, desk, table, lean=lean, progress=progress)
    say(f"Stored {outcome.stored:,} readings of {len(table.households):,} meters.")
    if outcome.unchanged:
        say(f"{outcome.unchanged:,} were stored already, with the same values.")
    _say_not_compared(outcome.covered)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.home_option()
@_lean_option
@click.option(
    "--meters", type=click.IntRange(min=1), metavar="N", help="Only the file's first N meters."
)
@click.option("--board", type=click.Choice(["host"]), default="host", expose_value=False)
@_zone_option
@_cohort_option
def replay(
    file: Path,
    home: Path,
    lean: bool,
    meters: int | None,
    zone: ZoneInfo | None,
    cohort: str | None,
) -> None:
    """Feed a CSV file through firmware, broker, gateway and cloud.

    Each meter is a process of the real firmware, on the file's own clock. This returns when all
    is stored and closed. It needs Mosquitto and the firmware's host build.

    \b
    hushmeter replay march.csv --home town --meters 30
    """
    from hushmeter.embedded import replay as pipeline

    folders = Home.find(home)
    pipeline.check_tools(lean=lean)
    table = _read(folders, [file], zone, cohort)
    households = table.households[:meters]
    with progress_bar("Replaying") as progress:
        outcome = pipeline.replay(folders, households, table.channels, lean=lean, progress=progress)
    if outcome.missing:
        raise HushmeterError(
            f"{outcome.missing:,} readings were not stored: `hushmeter gateway query rejections` "
            "says why; run the replay again to finish"
        )
    say(f"Stored {outcome.stored:,} readings from {len(households):,} firmware meters.")
    _say_not_compared(outcome.covered)


def _say_not_compared(count: int) -> None:
    if count:
        say(
            f"Skipped {count:,} readings whose meter and slot are stored already. The stored "
            "values stand, and could not be compared with the file's."
        )
