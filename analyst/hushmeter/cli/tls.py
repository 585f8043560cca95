from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.output import print_result, say
from hushmeter.embedded.home import Home
from hushmeter.result import Result
from hushmeter_core.errors import InputError

if TYPE_CHECKING:
    from hushmeter.tls_files import TlsFiles

_place_options = shared.together(
    options.home_option(),
    click.option(
        "--server",
        type=click.Choice(["cloud", "helper", "broker"]),
        help="Without it, each in the home.",
    ),
)


@click.group()
def tls() -> None:
    """Look after the certificates of the cloud, the helper and the broker. None needs a restart.

    \b
    hushmeter tls show --home cloud
    hushmeter tls renew --within 30d --home gateway
    """


@tls.command()
@_place_options
@options.format_option
def show(home: Path, server: str | None, form: str) -> None:
    """List each certificate's hosts, issuer and last day.

    \b
    hushmeter tls show --home cloud
    """
    from hushmeter.certificates import hosts_of

    rows: list[tuple[Any, ...]] = []
    for files in _chosen(Home.find(home), server):
        current = files.current()
        hosts, issuer = " ".join(hosts_of(current)), current.issuer.rfc4514_string()
        rows.append((files.server, hosts, issuer, current.not_valid_after_utc))
    print_result(Result(["server", "hosts", "issuer", "expires"], rows), form)


@tls.command()
@_place_options
@click.option(
    "--within", type=options.duration, metavar="TIME", help="Only if it expires within this time."
)
@click.option("--host", "hosts", multiple=True, metavar="NAME", help="A further name or address.")
@click.option(
    "--new-ca", is_flag=True, help="Replace the authority too. Every client must then be told."
)
def renew(
    home: Path, server: str | None, within: int | None, hosts: tuple[str, ...], new_ca: bool
) -> None:
    """Make a new key and certificate under the private authority. Clients need no change.

    \b
    hushmeter tls renew --within 30d --home cloud
    """
    from hushmeter.certificates import hosts_of

    folders = Home.find(home)
    for files in _chosen(folders, server):
        current = files.current()
        left = (current.not_valid_after_utc - datetime.now(UTC)).total_seconds()
        if within is None or left <= within or hosts or new_ca:
            if not new_ca:
                files.require_private()
            with _telling_clients(folders, files):
                files.issue([*dict.fromkeys([*hosts_of(current), *hosts])], new_authority=new_ca)
        _say_expiry(files)


@tls.command()
@_place_options
@shared.certificate_options
def install(
    home: Path, server: str | None, cert: Path | None, key: Path | None, ca: Path | None
) -> None:
    """Check a certificate of your own as a client would, and put it in use.

    \b
    hushmeter tls install --cert fullchain.pem --key privkey.pem --home cloud
    """
    from hushmeter.embedded.secured_broker import read_listener
    from hushmeter.party_files import read_address
    from hushmeter_core.messages import cloud_address

    if (own := shared.own_certificate(cert, key, ca)) is None:
        raise click.UsageError("Name the certificate with --cert and --key.")
    folders = Home.find(home)
    files, *others = _chosen(folders, server)
    if others:
        raise click.UsageError("This home has several servers: choose one with --server.")
    if files.server == "broker":
        host = read_listener(folders).host
    else:
        address = read_address(files.folder.parent)
        host = cloud_address(address.url if address else "").hostname or ""
    with _telling_clients(folders, files):
        files.install(own, host)
    _say_expiry(files)


def _chosen(home: Home, server: str | None) -> list["TlsFiles"]:
    from hushmeter.tls_files import TlsFiles

    every = map(TlsFiles, (home.cloud, home.helper, home.broker))
    if found := [files for files in every if files.exist and server in (None, files.server)]:
        return found
    raise InputError(
        f"no {server or 'server'} in {home.path} has TLS: run `hushmeter setup invite --url "
        "https://HOST:PORT` for a cloud, `hushmeter helper invite` likewise, or "
        "`hushmeter broker setup`"
    )


@contextmanager
def _telling_clients(home: Home, files: "TlsFiles") -> Iterator[None]:
    from hushmeter.embedded import helper_setup, secured_broker, separate

    before = files.authority.exists() and files.authority.read_bytes()
    yield
    if before == (files.authority.exists() and files.authority.read_bytes()):
        return
    if files.server == "cloud":
        shared.hand_over(separate.invite(home), "to each client, for `hushmeter setup update`")
    elif files.server == "helper":
        shared.hand_over(helper_setup.invite(home), "to the cloud, for `hushmeter helper join`")
    else:
        secured_broker.lead_gateways(home)
        say("The broker's authority has changed: tell every modem, and gateways in other homes.")


def _say_expiry(files: "TlsFiles") -> None:
    say(f"The {files.server}'s certificate lasts until {files.current().not_valid_after_utc:%F}.")
