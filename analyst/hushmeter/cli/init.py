from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.embedded.home import SEPARATES_NOTHING


@click.command()
@options.home_option()
@shared.key_options
@shared.policy_options
@shared.forward_option
@click.option(
    "--engine",
    type=click.Choice(["labhe", "multikey"]),
    default="labhe",
    help="With `multikey` each meter has its own key, and a helper takes part in queries.",
)
@options.channel_option
def init(
    home: Path,
    params: str | None,
    interval: int,
    zone: ZoneInfo,
    locked: bool,
    policy: Literal["standard", "open"],
    min_cohort: int | None,
    forward: Literal["all", "totals"],
    trust_analyst: bool,
    engine: Literal["labhe", "multikey"],
    channel_specs: tuple[str, ...],
) -> None:
    """Make a deployment: a master key, and a folder for each party.

    \b
    hushmeter init --home town --tz Europe/London
    hushmeter init --home mine --policy open --interval 15m --channel volts:1:0:400
    hushmeter init --home street --engine multikey
    """
    from hushmeter.embedded.create import create_home, require_vacant
    from hushmeter.passphrases import obtain_new_passphrase
    from hushmeter_cloud.policy import Policy
    from hushmeter_core.master import MasterKey
    from hushmeter_core.multikey.helper_key import generate_helper

    channels = options.parse_channels(channel_specs, [])
    require_vacant(home)
    params = shared.parameter_set(engine, params)
    passphrase = obtain_new_passphrase() if locked else None
    key = "master key" if engine == "labhe" else "helper's key"
    say(f"Making a {params} {key}...")
    master = MasterKey.generate(params) if engine == "labhe" else generate_helper(params)
    rules = Policy(policy, min_cohort or (1 if policy == "open" else 5), trust_analyst)
    made = create_home(
        home,
        master,
        interval=interval,
        zone=zone,
        policy=rules,
        forward=forward,
        channels=channels,
        passphrase=passphrase,
    )
    say(f"Made {home}, with {key} {master.public.key_id.hex()} and the {policy} policy.")
    holder = made.analyst if engine == "labhe" else made.helper
    say(f"Back up {holder}: without it nothing can be decrypted.")
    say(SEPARATES_NOTHING)
