from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import options
from hushmeter.cli.output import counted, progress_bar, say
from hushmeter.embedded.home import Home
from hushmeter_core.errors import InputError

if TYPE_CHECKING:
    from hushmeter.tables import Table


def read_table(
    home: Home, files: Sequence[Path], zone: ZoneInfo | None, cohort: str | None
) -> "Table":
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
@options.lean_option
@options.zone_option
@options.cohort_option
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
    table = read_table(folders, files, zone, cohort)
    with (
        Store(folders.gateway) as store,
        locked_ledger(folders.importer, store.deployment) as ledger,
        folders.cloud_url(cloud) as url,
        open_desk(store, url) as desk,
        progress_bar("Encrypting") as progress,
    ):
        outcome = import_table(store.deployment, ledger, desk, table, lean=lean, progress=progress)
    say(
        f"Stored {counted(outcome.stored, 'reading')} of {counted(len(table.households), 'meter')}."
    )
    if outcome.unchanged:
        say(f"{outcome.unchanged:,} were stored already, with the same values.")
    say_not_compared(outcome.covered)


def say_not_compared(count: int) -> None:
    if count:
        say(
            f"Skipped {counted(count, 'reading')} whose meter and slot are stored already. "
            "The stored values stand, and could not be compared with the file's."
        )
