from collections.abc import Sequence
from pathlib import Path

import click

from hushmeter.cli import options
from hushmeter.cli.output import counted, say
from hushmeter.cli.party_option import chosen_parties, party_option
from hushmeter.export.text import printable
from hushmeter_core.errors import HushmeterError

_NEXT = {
    "cloud": "A running gateway sends the cloud again what it lacks, by itself. Where none runs, "
    "use `hushmeter gateway resend`. Issue no bill until then, since it would stay short.",
    "gateway": "It cannot send again what it took in since, so back up the cloud now.",
    "importer": "The importer goes on under new seeds.",
}


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False))
@options.home_option()
@party_option
def backup(folder: Path, home: Path, wanted: Sequence[str]) -> None:
    """Write an archive of each party into FOLDER, and print their paths.

    The servers may run meanwhile. The archives are not encrypted: keep the analyst's and the
    helper's away from all others.

    \b
    hushmeter backup /mnt/backups --home town
    hushmeter backup /mnt/vault --party analyst --home town
    """
    from hushmeter.backup.archive import SUFFIX
    from hushmeter.embedded.backups import back_up

    home, failed = home.expanduser(), []
    for party in chosen_parties(home, wanted):
        try:
            click.echo(back_up(home, party, folder))
        except (HushmeterError, OSError) as error:  # the other parties still get theirs
            say(f"{party}: {error}")
            failed.append(party)
    kinds = {path.name.partition("-")[0] for path in folder.glob(f"*{SUFFIX}")}
    holder = "helper" if "helper" in kinds or _is_multikey(home) else "analyst"
    if holder in kinds and kinds & {"cloud", "gateway", "gateways"}:
        say(
            f"{folder} holds both the master secret and ciphertexts, which together give every "
            f"reading: move the {holder}'s archives elsewhere."
        )
    if failed:
        raise click.ClickException(f"no backup was made of {', '.join(failed)}: see above")


def _is_multikey(home: Path) -> bool:
    from hushmeter.backup.folders import deployment_of, parties_in

    known = filter(None, (deployment_of(home / party) for party in parties_in(home)))
    return any(deployment.engine == "multikey" for deployment in known)


@click.command()
@click.argument(
    "sources",
    metavar="ARCHIVE...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, exists=True),
)
@options.home_option(required=False)
@party_option
@click.option(
    "--newer",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="DIR",
    help="What is left of a newer copy of the party's folder.  [default: the one replaced]",
)
@click.option("--verify", is_flag=True, help="Only verify the archives' checksums.")
def restore(
    sources: Sequence[Path],
    home: Path | None,
    wanted: Sequence[str],
    newer: Path | None,
    verify: bool,
) -> None:
    """Put parties back from their archives. Stop their servers first.

    A folder stands for the newest archive of each party in it. What is replaced moves to
    replaced/ in the home. Revocations, erasures, bills and the audit log are carried over from it.

    \b
    hushmeter restore /mnt/backups --party cloud --home town
    hushmeter restore /mnt/backups --verify
    """
    from hushmeter.backup.archive import unpack
    from hushmeter.backup.folders import role_of
    from hushmeter.embedded import restoring

    if home is None and not verify:
        raise click.UsageError("Missing option '--home'.")
    archives = restoring.choose_archives(sources, [name.rstrip("/") for name in wanted])
    if newer and len(archives) > 1:
        raise click.UsageError("--newer is one party's folder: name that party with --party.")
    if verify or home is None:
        for path in archives:
            manifest = unpack(path, None)
            say(f"{path} is whole: {counted(len(manifest.files), 'file')} of {manifest.party}.")
        return
    for each in restoring.restore(home.expanduser(), archives, newer):
        party, created = each.manifest.party, each.manifest.created
        say(f"Restored {party} as of {created:%Y-%m-%d %H:%M:%S %Z}.")
        if each.replaced:
            say(f"  What it replaces is in {each.replaced}: delete that once all is well.")
        if each.carried.kept:
            say(printable(f"  Kept from the newer copy: {', '.join(each.carried.kept[:20])}."))
        if following := _NEXT.get(role_of(party)):
            say(f"  {following}")
        for duty in each.carried.duties:
            say(printable(f"  To do: {duty}."))
