from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.output import print_result, say
from hushmeter.embedded.home import Home
from hushmeter.result import Result

if TYPE_CHECKING:
    from hushmeter.openings.recipients import Recipients
    from hushmeter_core.multikey.parameters import Parameters


@click.group()
def recipient() -> None:
    """Make and list the keys to which multi-key results can be delivered.

    \b
    hushmeter recipient new council --deployment deployment.json
    hushmeter recipient add council.pub --home town
    hushmeter recipient list --home town
    """


@recipient.command()
@click.argument("name")
@click.option(
    "--deployment",
    type=shared.input_file,
    metavar="FILE",
    help="The deployment.json of any party's folder, in place of --home. It is public.",
)
@options.home_option(required=False)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="Where NAME.key and NAME.pub go.",
)
def new(name: str, deployment: Path | None, home: Path | None, folder: Path) -> None:
    """Make a key. Keep NAME.key, and hand NAME.pub to the analyst.

    \b
    hushmeter recipient new council --deployment deployment.json
    """
    from hushmeter.export.files import require_writable, write_whole
    from hushmeter.openings.recipients import RecipientKey, checked_recipient_name

    secret, public = (folder / f"{checked_recipient_name(name)}.{end}" for end in ("key", "pub"))
    parameters = _parameters(deployment, home)
    require_writable(public)
    key = RecipientKey.generate(name, parameters)
    try:
        key.write_new(secret, parameters)
    except FileExistsError:
        raise click.ClickException(
            f"{secret} exists, and results may have been delivered to it: choose another name or "
            "--folder"
        ) from None
    write_whole(public, key.public.to_bytes(parameters))
    say(f"Wrote {secret}, which is secret, and {public} for the analyst. Its fingerprint is:")
    click.echo(key.public.fingerprint(parameters))


@recipient.command()
@click.argument("file", type=shared.input_file)
@shared.fingerprint_option
@options.home_option()
def add(file: Path, fingerprint: str | None, home: Path) -> None:
    """Take a recipient's public file, after checking its proof of possession.

    \b
    hushmeter recipient add council.pub --fingerprint 5c1f0e6b9a3d47e2b8c4d1a07f3e9b26 --home town
    """
    from hushmeter_core.multikey.opening import Recipient

    recipients = _recipients(home)
    added = Recipient.from_bytes(recipients.parameters, shared.received(file, fingerprint))
    recipients.add(added)
    say(f"Added {added.name}: deliver with `hushmeter query --to {added.name}`.")


@recipient.command("list")
@options.home_option()
@options.format_option
def list_recipients(home: Path, form: str) -> None:
    """List those whom `query --to` can name.

    \b
    hushmeter recipient list --home town
    """
    listed = _recipients(home)
    rows = [(name, listed[name].fingerprint(listed.parameters)) for name in listed.names()]
    print_result(Result(["name", "fingerprint"], rows), form)


@recipient.command()
@click.argument("name")
@options.home_option()
def remove(name: str, home: Path) -> None:
    """Take a recipient off the list. What was delivered to it still opens.

    \b
    hushmeter recipient remove council --home town
    """
    _recipients(home).remove(name)
    say(f"Removed {name}.")


def _recipients(home: Path) -> "Recipients":
    from hushmeter.openings.recipients import Recipients
    from hushmeter.party_files import read_deployment

    folder = Home.find(home).analyst
    return Recipients(folder, read_deployment(folder))


def _parameters(file: Path | None, home: Path | None) -> "Parameters":
    from hushmeter.embedded.separate import known_deployment
    from hushmeter_core.deployment import Deployment

    if file:
        return Deployment.from_json(file.read_bytes()).parameters
    if not (home and (known := known_deployment(Home.find(home)))):
        raise click.UsageError("Give --deployment with a copy of deployment.json, or --home.")
    return known.parameters
