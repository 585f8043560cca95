from pathlib import Path
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.embedded.home import Home


@click.command("helper")
@options.home_option()
@click.option(
    "--url",
    required=True,
    metavar="URL",
    help="Where the cloud reaches it, like https://helper.example:8480.",
)
@shared.certificate_options
@shared.key_options
def setup_helper(
    home: Path,
    url: str,
    cert: Path | None,
    key: Path | None,
    ca: Path | None,
    params: str | None,
    interval: int,
    zone: ZoneInfo,
    locked: bool,
) -> None:
    """Start a multi-key deployment: make the helper's key, and the invitation for the cloud.

    Without --cert it makes a private certificate authority.

    \b
    hushmeter setup helper --url https://helper.example:8480 --tz Europe/London --home helper
    """
    from hushmeter import rotation
    from hushmeter.embedded import helper_setup, separate
    from hushmeter.passphrases import obtain_new_passphrase
    from hushmeter_core.deployment import Deployment
    from hushmeter_core.multikey.helper_key import generate_helper

    folders, own = Home(home.expanduser()), shared.own_certificate(cert, key, ca)
    separate.require_room(folders, folders.helper)
    separate.checked_address(url, "helper")
    params = shared.parameter_set("multikey", params)
    passphrase = obtain_new_passphrase() if locked else None
    say(f"Making a {params} key for the helper...")
    secret = generate_helper(params)
    deployment = Deployment(secret.public, interval, zone)
    helper_setup.make_helper(folders, deployment, secret, passphrase, url, own)
    say(f"Back up {folders.helper}: without it no query can be answered.")
    fingerprint = rotation.fingerprint(deployment)
    say(f"Tell gateways and analysts yourself: --helper-fingerprint {fingerprint}")
    shared.hand_over(helper_setup.invite(folders), "to the cloud's operator")
