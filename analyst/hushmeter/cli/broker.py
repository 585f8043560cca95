from contextlib import suppress
from pathlib import Path

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.gateway_option import gateway_option
from hushmeter.cli.output import counted, say
from hushmeter.embedded.home import Home


@click.group()
def broker() -> None:
    """Configure and run Mosquitto, with TLS, an account for each meter, and topic ACLs.

    \b
    hushmeter broker setup --host mqtt.example --listen 0.0.0.0 --home gateway
    hushmeter broker run --home gateway
    """


@broker.command()
@options.home_option()
@click.option(
    "--host",
    "hosts",
    multiple=True,
    default=["127.0.0.1"],
    metavar="NAME",
    help="A name or address by which clients call it. This home's gateways use the first.",
)
@click.option("--port", type=click.IntRange(1, 65_535), default=8883, metavar="PORT")
@shared.listen_option
@shared.certificate_options
def setup(
    home: Path,
    hosts: tuple[str, ...],
    port: int,
    listen: str,
    cert: Path | None,
    key: Path | None,
    ca: Path | None,
) -> None:
    """Write Mosquitto's files, and have this home's gateways use that broker.

    Without --cert it makes a private certificate authority. Running it again keeps that.

    \b
    hushmeter broker setup --host mqtt.example --listen 0.0.0.0 --home gateway
    """
    from hushmeter.embedded import secured_broker
    from hushmeter.tls_files import TlsFiles

    folders, own = Home(home.expanduser()), shared.own_certificate(cert, key, ca)
    secured_broker.set_up(folders, hosts, port, listen, own)
    say(f"Wrote {folders.broker}. Start it with `hushmeter broker run`.")
    if (authority := TlsFiles(folders.broker).authority).exists():
        shared.hand_over(authority, "to the meters' modems, and to gateways in other homes")


@broker.command()
@options.home_option()
def run(home: Path) -> None:
    """Run Mosquitto until Ctrl-C. It reloads when accounts or the certificate change.

    \b
    hushmeter broker run --home gateway
    """
    with suppress(KeyboardInterrupt):
        from hushmeter.embedded import secured_broker

        secured_broker.run(Home.find(home))


@broker.command()
@options.home_option()
@click.option(
    "--admit",
    multiple=True,
    type=shared.input_file,
    metavar="FILE",
    help="The accounts of a gateway in another home, in place of its earlier ones.",
)
@click.option("--dismiss", multiple=True, metavar="NAME", help="Drop such a gateway's accounts.")
@shared.fingerprint_option
def sync(
    home: Path, admit: tuple[Path, ...], dismiss: tuple[str, ...], fingerprint: str | None
) -> None:
    """Bring the broker's accounts up to date. Enrolling and revoking do so by themselves.

    \b
    hushmeter broker sync --admit south.accounts --home gateway
    """
    from hushmeter.embedded import secured_broker

    if fingerprint is not None and len(admit) != 1:
        raise click.UsageError("--fingerprint is that of one file: give --admit once.")
    for path in admit:
        shared.received(path, fingerprint, any_size=True)
    count = secured_broker.sync(Home.find(home), admit, dismiss)
    say(f"The broker has {counted(count, 'account')}.")


@broker.command()
@options.home_option()
@gateway_option
def accounts(home: Path, gateway_name: str | None) -> None:
    """Write a gateway's accounts, with hashed passwords, for a broker in another home.

    \b
    hushmeter broker accounts --home gateway
    """
    from hushmeter.embedded import secured_broker
    from hushmeter.private_files import write_whole
    from hushmeter_gateway.mosquitto import gateway_users

    folder = Home.find(home, gateway_name).gateway
    lines = secured_broker.account_lines(folder)
    path = folder / f"{gateway_users(lines)[0].removeprefix('gateway-')}.accounts"
    write_whole(path, secured_broker.as_text(lines))
    shared.hand_over(path, "to the broker's operator, for `hushmeter broker sync --admit`")


@broker.command()
@click.argument("address", type=options.address, metavar="HOST:PORT")
@options.home_option()
@shared.authority_option
@shared.fingerprint_option
@gateway_option
def use(
    address: tuple[str, int],
    home: Path,
    ca: Path | None,
    fingerprint: str | None,
    gateway_name: str | None,
) -> None:
    """Have a gateway use a broker in another home, over TLS.

    \b
    hushmeter broker use mqtt.example:8883 --ca ca.pem --home gateway
    """
    from hushmeter.certificates import public_part
    from hushmeter.embedded import secured_broker
    from hushmeter.party_files import read_deployment

    if fingerprint is not None and not ca:
        raise click.UsageError("--fingerprint is that of the authority's file: give --ca too.")
    folder = Home.find(home, gateway_name).gateway
    read_deployment(folder)
    if ca:
        shared.received(ca, fingerprint)
    secured_broker.use(folder, address, public_part(ca) if ca else None)
    say(f"From its next start, the gateway uses {address[0]}:{address[1]}.")
