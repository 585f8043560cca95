from pathlib import Path
from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.invitation import (
    analyst_fingerprint_option,
    invitation_arguments,
    read_invitation,
)
from hushmeter.cli.limits import limits
from hushmeter.cli.output import say
from hushmeter.cli.setup_cloud import setup_cloud
from hushmeter.cli.setup_helper import setup_helper
from hushmeter.embedded.home import Home

if TYPE_CHECKING:
    from hushmeter.exchange import RoleName


@click.group(commands=[limits, setup_cloud, setup_helper])
def setup() -> None:
    """Set up the parties in separate homes. Only public files pass between them.

    A multi-key deployment starts with `setup helper`, in place of `setup analyst`.

    \b
    hushmeter setup analyst --home analyst
    hushmeter setup cloud deployment.json --url https://cloud.example:8470 --home cloud
    hushmeter setup gateway invitation.json --name north --home gateway
    hushmeter setup client invitation.json --role statistics --name research --home analyst
    hushmeter credential add north.request --role gateway --home cloud
    """


@setup.command()
@options.home_option()
@shared.key_options
def analyst(home: Path, params: str | None, interval: int, zone: ZoneInfo, locked: bool) -> None:
    """Make the master key, and the public deployment.json from which the cloud is set up.

    \b
    hushmeter setup analyst --tz Europe/London --passphrase --home analyst
    """
    from hushmeter.embedded.separate import drafting, require_room
    from hushmeter.master_files import write_master
    from hushmeter.party_files import create_folder
    from hushmeter.passphrases import obtain_new_passphrase
    from hushmeter_core.deployment import FILE_NAME, Deployment
    from hushmeter_core.master import MasterKey

    folders = Home(home.expanduser())
    require_room(folders, folders.analyst)
    params = shared.parameter_set("labhe", params)
    passphrase = obtain_new_passphrase() if locked else None
    say(f"Making a {params} master key...")
    master = MasterKey.generate(params)
    deployment = Deployment(master.public, interval, zone)
    with drafting(folders, folders.analyst) as draft:
        create_folder(draft, deployment, {})
        write_master(draft, deployment, master, passphrase)
    say(f"Back up {folders.analyst}: without it nothing can be decrypted.")
    shared.hand_over(folders.analyst / FILE_NAME, "to the cloud's operator")


@setup.command()
@options.home_option()
@click.option("--url", metavar="URL", help="The cloud's address from now on.")
@shared.certificate_options
def invite(
    home: Path, url: str | None, cert: Path | None, key: Path | None, ca: Path | None
) -> None:
    """At the cloud: write the invitation afresh, after its address, policy or master key changed.

    \b
    hushmeter setup invite --url https://meters.example:8470 --home cloud
    """
    from hushmeter.embedded import separate

    if (own := shared.own_certificate(cert, key, ca)) and not url:
        raise click.UsageError("--cert goes with --url; otherwise use `hushmeter tls install`.")
    shared.hand_over(separate.invite(Home.find(home), url, own), shared.TO_CLIENTS)


@setup.command()
@invitation_arguments
@analyst_fingerprint_option
@click.option("--name", default="main", metavar="NAME", help="Its cohorts belong to this name.")
@shared.forward_option
def gateway(
    invitation: Path,
    home: Path,
    fingerprint: str | None,
    analyst_fingerprint: str | None,
    name: str,
    forward: Literal["all", "totals"],
) -> None:
    """Make a gateway with link keys and a token of its own, and write its request.

    \b
    hushmeter setup gateway invitation.json --name north --home gateway
    """
    from hushmeter.embedded.separate import make_gateway

    folders = Home(home.expanduser())
    offer = read_invitation(folders, invitation, fingerprint, analyst_fingerprint)
    request = make_gateway(folders, offer, name, forward)
    say(f"Back up {request.parent}: every meter's link keys come from it.")
    shared.hand_over(request, "to the cloud's operator")


@setup.command()
@invitation_arguments
@analyst_fingerprint_option
@click.option("--role", type=click.Choice(shared.ROLES[1:]), required=True)
@click.option("--name", metavar="NAME", help="What the audit log calls it.  [default: its role]")
def client(
    invitation: Path,
    home: Path,
    fingerprint: str | None,
    analyst_fingerprint: str | None,
    role: "RoleName",
    name: str | None,
) -> None:
    """Give a home one role at the cloud: make its token, and write its request.

    \b
    hushmeter setup client invitation.json --role billing --name accounts --home analyst
    """
    from hushmeter.embedded.separate import make_client
    from hushmeter.party_files import read_deployment

    folders = Home(home.expanduser())
    offer = read_invitation(folders, invitation, fingerprint, analyst_fingerprint)
    request = make_client(folders, offer, role, name or role)
    needs_master = role != "operator" and read_deployment(folders.analyst).engine == "labhe"
    if needs_master and not any(folders.analyst.glob("master*.key")):
        say(f"To decrypt, {folders.analyst} also needs the analyst's master*.key files.")
    shared.hand_over(request, "to the cloud's operator")


@setup.command()
@invitation_arguments
def update(invitation: Path, home: Path, fingerprint: str | None) -> None:
    """At a client: take the address, authority and min-cohort of a newer invitation.

    \b
    hushmeter setup update invitation.json --home gateway
    """
    from hushmeter.embedded import separate

    folders = Home.find(home)
    separate.update(folders, newer := read_invitation(folders, invitation, fingerprint))
    say(f"The cloud is at {newer.url}, with min-cohort {newer.min_cohort}.")
    say("Restart a gateway that is running.")
