from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import options
from hushmeter.cli.output import counted, print_result, say
from hushmeter.embedded.home import PARTIES, Home
from hushmeter.result import Result
from hushmeter_core.deployment import FILE_NAME
from hushmeter_core.errors import InputError

if TYPE_CHECKING:
    from hushmeter_core.deployment import Deployment, Engine


@click.group()
def key() -> None:
    """Rotate the master key, lock its secret, and renew the lattice keys.

    \b
    hushmeter key rotate --home town
    hushmeter key list --home town
    """


@key.command()
@options.home_option()
def rotate(home: Path) -> None:
    """Make a new master key, as the analyst. The old ones stay, and open what they sealed.

    Meters change to it when they get a new blob from `enroll`, and imports at once.

    \b
    hushmeter key rotate --home town
    """
    from hushmeter import rotation
    from hushmeter.party_files import read_deployment

    _require_rotating(home)
    analyst = _analyst(home)
    known = read_deployment(analyst)
    for folder in _party_folders(home):
        if len(read_deployment(folder).keys) > len(known.keys):
            raise InputError(
                f"{analyst} is older than the last rotation that {folder} has accepted: restore "
                "the analyst's newest backup"
            )
    say("Making a master key...")
    deployment = rotation.rotate(analyst)
    say(f"Made master key {deployment.public.key_id.hex()}. Back up {analyst} now.")
    _accept_everywhere(home, deployment)
    say(
        f"Give {analyst / FILE_NAME}, which is public, to each party in another home. It runs\n"
        f"hushmeter key accept {FILE_NAME} --fingerprint {rotation.fingerprint(deployment)}"
    )


@key.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--fingerprint",
    required=True,
    metavar="HEX",
    help="As the analyst reads it out from `hushmeter key list`.",
)
@options.home_option()
def accept(file: Path, fingerprint: str, home: Path) -> None:
    """Take on the new master key in the analyst's deployment.json: the cloud first.

    \b
    hushmeter key accept deployment.json --fingerprint 1f0c44aa... --home cloud-host
    """
    from hushmeter import exchange, rotation
    from hushmeter_core.deployment import Deployment

    if not _party_folders(home):
        raise InputError(f"no party in {home} has master keys: a broker needs none")
    _require_rotating(home)
    offered = Deployment.from_json(exchange.read_public(file))
    if rotation.fingerprint(offered) != fingerprint.strip().lower():
        raise InputError(
            f"{file} does not have that fingerprint, so nothing was changed: ask the analyst for "
            "both again"
        )
    if (analyst := Home.find(home).path / "analyst").is_dir():
        rotation.is_news(analyst, offered)
        rotation.require_secrets(analyst, offered)
    if not _accept_everywhere(home, offered):
        say("This home has those keys already.")


@key.command("list")
@options.home_option()
@options.format_option
def list_keys(home: Path, form: str) -> None:
    """List the master keys that each party of this home knows, oldest first.

    \b
    hushmeter key list --home town
    """
    from hushmeter.party_files import read_deployment
    from hushmeter.relocking import lock_state
    from hushmeter.rotation import fingerprint

    rows = []
    for folder in _party_folders(home):
        deployment, party = read_deployment(folder), str(folder.relative_to(Home.find(home).path))
        for public in deployment.keys:
            secret = lock_state(folder, deployment, public.key_id)
            newest = fingerprint(deployment) if public is deployment.public else None
            rows.append((party, public.key_id.hex(), public.params, secret, newest))
    print_result(Result(["party", "key", "params", "secret", "fingerprint"], rows), form)


@key.command()
@options.home_option()
@click.option("--remove", is_flag=True, help="Store the secrets unlocked.")
def passphrase(home: Path, remove: bool) -> None:
    """Set, change or remove the passphrase of the master secrets, or of the helper's key.

    It is asked for on the terminal, or read from the files that HUSHMETER_PASSPHRASE_FILE and
    HUSHMETER_NEW_PASSPHRASE_FILE name.

    \b
    hushmeter key passphrase --home town
    """
    from hushmeter.relocking import relock_helper_key, relock_masters

    if _engine(home) == "multikey":
        relock_helper_key(Home.find(home).helper, remove=remove)
        what = "the helper's key"
    else:
        what = counted(relock_masters(_analyst(home), remove=remove), "master secret")
    say(f"{'Unlocked' if remove else 'Locked'} {what}.")
    say("Backups made before now keep the lock that they had.")


@key.command("forget-lattice")
@options.home_option()
def forget_lattice(home: Path) -> None:
    """Drop the analyst's lattice keys, so that queries make new ones and lift all blocks anew.

    This cures a spoilt block in the cloud's cache. No reading is lost.

    \b
    hushmeter key forget-lattice --home town
    """
    from hushmeter.lattice.keys import LatticeKeys
    from hushmeter.masters import Masters
    from hushmeter.party_files import read_deployment

    deployment = read_deployment(folder := _analyst(home))
    dropped = LatticeKeys(folder, deployment, Masters(folder, deployment)).forget()
    say(f"Dropped {counted(dropped, 'lattice key')}.")


def _engine(home: Path) -> "Engine":
    from hushmeter.party_files import read_deployment

    return next((read_deployment(folder).engine for folder in _party_folders(home)), "labhe")


def _require_rotating(home: Path) -> None:
    if _engine(home) == "multikey":
        raise InputError(
            "the helper's key cannot be rotated, since every meter's key and every stored reading "
            "is in its group: after a leak, start a new deployment. `hushmeter meter replace` "
            "gives one meter a new key, and `hushmeter helper request` the cloud a new token"
        )


def _analyst(home: Path) -> Path:
    if not (folder := Home.find(home).path / "analyst").is_dir():
        raise InputError(f"{home} has no analyst: run this in the analyst's home")
    return folder


def _party_folders(home: Path) -> list[Path]:
    """The cloud's is first, since it must know a key before a gateway sends under it."""
    path = Home.find(home).path
    folders = [path / party for party in (*PARTIES, "helper")] + list(path.glob("gateways/*"))
    folders = [folder for folder in folders if (folder / FILE_NAME).is_file()]
    return sorted(folders, key=lambda folder: (folder != path / "cloud", folder))


def _accept_everywhere(home: Path, deployment: "Deployment") -> bool:
    from hushmeter import rotation
    from hushmeter.embedded import separate

    folders = Home.find(home)
    behind = [folder for folder in _party_folders(home) if rotation.is_news(folder, deployment)]
    for folder in behind:
        rotation.accept(folder, deployment)
    if behind:
        say(f"Accepted in {', '.join(map(str, behind))}. Restart their servers, the cloud first.")
    if any(folder in behind for folder in folders.gateways):
        say("A meter stays under its old key until it has a new blob: see `meter list --old-keys`.")
    # Otherwise a gateway that joins later would seal under the old key, and nobody would know.
    if (folders.cloud / separate.INVITATION_FILE).exists():
        say(f"Give {separate.invite(folders)} to clients that join from now on.")
    return bool(behind)
