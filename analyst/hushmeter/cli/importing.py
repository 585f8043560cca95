from pathlib import Path

import click

from hushmeter.cli import options, reading
from hushmeter.cli.output import counted, progress_bar, say
from hushmeter.embedded.home import Home


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.home_option()
@options.lean_option
@reading.file_options
@options.cloud_option
def import_files(
    files: tuple[Path, ...],
    home: Path,
    lean: bool,
    layout: reading.Layout,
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
    table = reading.read_table(folders, files, layout)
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
