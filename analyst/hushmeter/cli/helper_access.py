"""The commands by which a cloud comes to its helper: four at the helper, three at the cloud."""

from datetime import UTC, datetime
from pathlib import Path

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.output import print_result, say
from hushmeter.embedded.home import Home
from hushmeter.result import Result
from hushmeter_core.errors import WrongKeyError


@click.command()
@options.home_option()
@click.option("--url", metavar="URL", help="The helper's address from now on.")
@shared.certificate_options
def invite(
    home: Path, url: str | None, cert: Path | None, key: Path | None, ca: Path | None
) -> None:
    """At the helper: write the cloud's invitation afresh, after its address changed.

    \b
    hushmeter helper invite --url https://helper.example:8480 --home helper
    """
    from hushmeter.embedded import helper_setup

    if (own := shared.own_certificate(cert, key, ca)) and not url:
        raise click.UsageError("--cert goes with --url; otherwise use `hushmeter tls install`.")
    path = helper_setup.invite(Home.find(home), url, own)
    shared.hand_over(path, "to the cloud's operator, for `hushmeter helper join`")


@click.command()
@click.argument("request", type=shared.input_file)
@options.home_option()
@shared.fingerprint_option
@click.option("--name", metavar="NAME", help="In place of the name that it asks for.")
@click.option("--replace", is_flag=True, help="Revoke the credential of the same name.")
def approve(
    request: Path, home: Path, fingerprint: str | None, name: str | None, replace: bool
) -> None:
    """At the helper: approve the cloud's request. Its token can have anything decrypted.

    \b
    hushmeter helper approve cloud.request --fingerprint 1f0c44aa... --home helper
    """
    from hushmeter import exchange
    from hushmeter.embedded.helper_folder import change_credentials
    from hushmeter_helper.folder import open_folder

    folder = Home.find(home).helper
    deployment = open_folder(folder)
    asked = exchange.decode(shared.received(request, fingerprint), exchange.HelperRequest, request)
    if asked.key_id != deployment.key_id.hex():
        raise WrongKeyError(f"{request} is for another deployment: send this helper's invitation")
    holder, digest = exchange.checked_name(name or asked.name), bytes.fromhex(asked.token_sha256)
    change_credentials(folder, lambda known: known.adding(holder, digest, replacing=replace))
    say(f"Approved {holder}. It works at once.")


@click.command()
@options.home_option()
@options.format_option
def credentials(home: Path, form: str) -> None:
    """At the helper: list every credential that it has approved, with the start of its hash.

    \b
    hushmeter helper credentials --home helper
    """
    from hushmeter_helper.credentials import Credentials
    from hushmeter_helper.folder import open_folder

    open_folder(folder := Home.find(home).helper)
    rows = [
        (known.name, _time(known.added), _time(known.revoked), known.token_sha256[:8].hex())
        for known in Credentials.read(folder).issued
    ]
    print_result(Result(["name", "added", "revoked", "hash"], [*rows]), form)


@click.command()
@click.argument("name")
@options.home_option()
def revoke(name: str, home: Path) -> None:
    """At the helper: refuse a credential from its next request on, for good.

    \b
    hushmeter helper revoke cloud --home helper
    """
    from hushmeter.embedded.helper_folder import change_credentials
    from hushmeter.party_files import read_deployment

    read_deployment(folder := Home.find(home).helper)
    change_credentials(folder, lambda known: known.revoking(name))
    say(f"Revoked {name}.")


@click.command()
@click.argument("invitation", type=shared.input_file)
@options.home_option()
@shared.fingerprint_option
def join(invitation: Path, home: Path, fingerprint: str | None) -> None:
    """At the cloud: take the helper's newer address and authority. No restart is needed.

    \b
    hushmeter helper join helper-invitation.json --home cloud
    """
    from hushmeter import exchange
    from hushmeter.embedded import helper_setup
    from hushmeter_cloud.folder import Cloud

    cloud, data = Cloud(Home.find(home).cloud), shared.received(invitation, fingerprint)
    helper_setup.join(cloud, newer := exchange.decode(data, exchange.HelperInvitation, invitation))
    say(f"The helper is at {newer.url}.")


@click.command()
@options.home_option()
@click.option("--name", required=True, metavar="NAME", help="What the helper is to call it.")
def request(home: Path, name: str) -> None:
    """At the cloud: make a new token and write its request. The old one serves until `switch`.

    \b
    hushmeter helper request --name cloud-2 --home cloud
    """
    from hushmeter.embedded.helper_setup import request_token
    from hushmeter_cloud.folder import Cloud

    path = request_token(Cloud(Home.find(home).cloud), name)
    shared.hand_over(path, "to the helper's operator, for `hushmeter helper approve`")


@click.command()
@options.home_option()
def switch(home: Path) -> None:
    """At the cloud: use the new token, once the helper has approved it. No restart is needed.

    \b
    hushmeter helper switch --home cloud
    """
    from hushmeter.embedded.helper_setup import switch_token

    with Home.find(home).open_cloud() as cloud:
        switch_token(cloud)
    say("The new token is in use. Have the helper's operator revoke the old one.")


def _time(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


COMMANDS = [approve, credentials, invite, join, request, revoke, switch]
