from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import options
from hushmeter.cli.gateway_option import named_home, named_store, place_options
from hushmeter.cli.meter_consent import consent
from hushmeter.cli.meter_move import move, warn_of_thin_cohorts
from hushmeter.cli.output import counted, print_result, say
from hushmeter.result import Result

if TYPE_CHECKING:
    from hushmeter_gateway.store import Store

_COLUMNS = ("meter", "cohort", "state", "last_seen", "latest", "old_keys", "moves_to", "moves_at")

_out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the blobs go.  [default: the home's meters folder]",
)


@click.group()
@place_options
def meter() -> None:
    """List, revoke, replace and move meters, and rotate their link keys.

    A running gateway follows at once. `hushmeter enroll` adds meters.

    \b
    hushmeter meter list --home town
    """


@meter.command("list")
@click.option("--old-keys", is_flag=True, help="Only those that have yet to get a new blob.")
@place_options
@options.format_option
def list_meters(old_keys: bool, form: str) -> None:
    """Show each meter's state, when it was last heard, its old keys and its next move.

    \b
    hushmeter meter list --old-keys --home town
    """
    from hushmeter_gateway.listings import LISTINGS, list_rows

    with named_store() as store, store.transaction(write=False):
        columns = LISTINGS["meters"].columns
        meters = [dict(zip(columns, row, strict=True)) for row in list_rows(store, "meters")]
    rows = [tuple(m[c] for c in _COLUMNS) for m in meters if m["old_keys"] or not old_keys]
    print_result(Result(list(_COLUMNS), rows), form)


@meter.command()
@click.argument("names", nargs=-1, required=True)
@place_options
def revoke(names: tuple[str, ...]) -> None:
    """Refuse these meters' frames from now on. Their stored readings stay.

    \b
    hushmeter meter revoke house-7 --home town
    """
    from hushmeter_gateway.fleet import Fleet
    from hushmeter_gateway.moves import page_now

    with named_store() as store:
        fleet = Fleet(store)
        for name, mark in fleet.revoke(names).items():
            say(f"Revoked meter {name}. {_delivered(store, mark)}")
        _say_what_is_cut_off()
        warn_of_thin_cohorts(store, fleet.cohorts_of(names, page_now(store)), page_now(store))
    _tell_broker()


@meter.command()
@click.argument("name")
@_out_option
@place_options
def replace(name: str, out: Path | None) -> None:
    """Revoke a meter's hardware, and write a blob for new hardware under the same name.

    Its history, cohort and tariff go on. This also brings back a revoked meter.

    \b
    hushmeter meter replace house-7 --home town
    """
    from hushmeter_gateway.fleet import Fleet

    with named_store() as store:
        folder = _blob_folder(out)
        mark = Fleet(store).replace(name)
        _write_blobs(store, folder, [name])
        say(f"Meter {name} has a new link, and its old one is revoked. {_delivered(store, mark)}")
        _say_what_is_cut_off()
    _tell_broker()


@meter.command()
@click.argument("names", nargs=-1)
@click.option("--all", "everyone", is_flag=True, help="Every meter of the gateway.")
@click.option("--root", is_flag=True, help="Every meter, from a new root secret of the gateway.")
@click.option("--force", is_flag=True, help="Stop the old keys now.")
@_out_option
@place_options
def rotate(
    names: tuple[str, ...], everyone: bool, root: bool, force: bool, out: Path | None
) -> None:
    """Write blobs with new link keys, under the newest master key.

    A meter's old keys work until it first uses the new ones. Until then, running this again
    writes the same blob.

    \b
    hushmeter meter rotate house-7 --home town
    hushmeter meter rotate --root --home town
    """
    from hushmeter_gateway.fleet import Fleet

    if bool(names) == (everyone or root):
        raise click.UsageError("Either name meters, or give --all or --root.")
    with named_store() as store:
        fleet, folder = Fleet(store), _blob_folder(out)
        chosen = list(dict.fromkeys(names)) or fleet.linked()
        fleet.rotate(chosen, force=force, new_root=root)
        _write_blobs(store, folder, chosen)
    old = (
        "The old keys have stopped: a meter journals until its flash is full, and after a "
        "restart records nothing, so load its blob soon."
        if force
        else "A meter's old keys work until it first uses the new ones."
    )
    say(f"New link keys for {counted(len(chosen), 'meter')}. {old}")
    say("Write only the blob's flash: erasing the journal loses what a meter has yet to send.")
    _tell_broker()


meter.add_command(move)
meter.add_command(consent)


def _tell_broker() -> None:
    from hushmeter.embedded.secured_broker import accounts_changed

    accounts_changed(named_home())


def _delivered(store: "Store", mark: int) -> str:
    if not mark:
        return "It never delivered a reading."
    return f"Its last delivered reading is of {store.deployment.time_of(mark - 1).isoformat()}."


def _say_what_is_cut_off() -> None:
    say(
        "What the revoked hardware has journalled and not delivered is never taken: "
        "`hushmeter import` can fill those slots."
    )


def _blob_folder(out: Path | None) -> Path:
    folder = out or named_home().meters
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _write_blobs(store: "Store", folder: Path, names: list[str]) -> None:
    from hushmeter.blob_files import write_blob_files
    from hushmeter_gateway.blobs import Blobs

    blobs = Blobs(store)
    for name in names:
        if profile := blobs.kept_profile(name):
            for path in write_blob_files(folder, name, blobs.build(name, profile), profile.address):
                click.echo(path)
        else:
            say(f"Meter {name} has only been replayed: `hushmeter enroll` writes its blob.")
