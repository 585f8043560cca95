from pathlib import Path
from typing import Literal

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.embedded.home import Home
from hushmeter_core.errors import InputError


@click.command("cloud")
@click.argument("deployment", type=shared.input_file)
@options.home_option()
@shared.fingerprint_option
@click.option(
    "--url",
    required=True,
    metavar="URL",
    help="Where clients reach it, like https://cloud.example:8470.",
)
@shared.certificate_options
@shared.policy_options
@options.channel_option
def setup_cloud(
    deployment: Path,
    home: Path,
    fingerprint: str | None,
    url: str,
    cert: Path | None,
    key: Path | None,
    ca: Path | None,
    policy: Literal["standard", "open"],
    min_cohort: int | None,
    trust_analyst: bool,
    channel_specs: tuple[str, ...],
) -> None:
    """Make the cloud from the analyst's deployment.json, and write the invitation for its clients.

    For the multi-key engine give the helper's invitation instead: it then also writes the request
    for the helper's operator. Without --cert it makes a private certificate authority.

    \b
    hushmeter setup cloud deployment.json --url https://cloud.example:8470 --home cloud
    hushmeter setup cloud helper-invitation.json --url https://cloud.example:8470 --home cloud
    """
    from hushmeter import exchange
    from hushmeter.embedded import helper_setup, separate
    from hushmeter_cloud.folder import Cloud
    from hushmeter_cloud.policy import Policy
    from hushmeter_core.deployment import Deployment

    own, channels = shared.own_certificate(cert, key, ca), options.parse_channels(channel_specs, [])
    folders, data = Home(home.expanduser()), shared.received(deployment, fingerprint)
    offer = None
    if exchange.is_of_kind(data, exchange.HelperInvitation):
        offer = exchange.decode(data, exchange.HelperInvitation, deployment)
        facts = helper_setup.invited_deployment(offer)
    elif (facts := Deployment.from_json(data)).engine == "multikey":
        raise InputError(
            f"a multi-key cloud must know where its helper is: give the helper's "
            f"{helper_setup.INVITATION_FILE} in place of {deployment}"
        )
    rules = Policy(policy, min_cohort or (1 if policy == "open" else 5), trust_analyst)
    separate.make_cloud(folders, facts, rules, channels, url, own)
    whose = "helper's key" if offer else "master key"
    say(f"Made {folders.cloud}, for {whose} {facts.key_id.hex()} and the {policy} policy.")
    shared.hand_over(separate.invite(folders), shared.TO_CLIENTS)
    if offer:
        helper_setup.join(cloud := Cloud(folders.cloud), offer)
        request = helper_setup.request_token(cloud, "cloud")
        shared.hand_over(request, "to the helper's operator, for `hushmeter helper approve`")
