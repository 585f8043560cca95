from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.embedded.home import SEPARATES_NOTHING


@click.command()
@options.home_option()
@options.params_option
@click.option(
    "--interval", type=options.interval, default="30m", metavar="TIME", help="A slot's length."
)
@click.option(
    "--tz",
    "zone",
    type=options.zone,
    default="UTC",
    metavar="ZONE",
    help="The zone of SQL's dates.",
)
@click.option(
    "--policy",
    type=click.Choice(["standard", "open"]),
    default="standard",
    help="`open` lifts every disclosure rule, for data of your own.",
)
@click.option(
    "--min-cohort",
    type=click.IntRange(1, 10**6),
    metavar="N",
    help="The fewest meters in a sum; squares need three times as many.  [default: 5; open: 1]",
)
@click.option(
    "--forward",
    type=click.Choice(["all", "totals"]),
    default="all",
    help="With `totals`, no single reading leaves the gateway.",
)
@click.option("--engine", type=click.Choice(["labhe"]), default="labhe", expose_value=False)
@click.option(
    "--trust-analyst",
    is_flag=True,
    help="Allow secret coefficients, which the cloud cannot check: `model score --secret`.",
)
@options.channel_option
def init(
    home: Path,
    params: str,
    interval: int,
    zone: ZoneInfo,
    policy: Literal["standard", "open"],
    min_cohort: int | None,
    forward: Literal["all", "totals"],
    trust_analyst: bool,
    channel_specs: tuple[str, ...],
) -> None:
    """Make a deployment: a master key, and a folder for each party.

    \b
    hushmeter init --home town --tz Europe/London
    hushmeter init --home mine --policy open --interval 15m --channel volts:1:0:400
    """
    from hushmeter.embedded.create import create_home, require_vacant
    from hushmeter_cloud.policy import Policy
    from hushmeter_core.master import MasterKey

    channels = options.parse_channels(channel_specs, [])
    require_vacant(home)
    say(f"Making a {params} master key...")
    master = MasterKey.generate(params)
    rules = Policy(policy, min_cohort or (1 if policy == "open" else 5), trust_analyst)
    made = create_home(
        home, master, interval=interval, zone=zone, policy=rules, forward=forward, channels=channels
    )
    say(f"Made {home}, with master key {master.public.key_id.hex()} and the {policy} policy.")
    say(f"Back up {made.analyst}: without it nothing can be decrypted.")
    say(SEPARATES_NOTHING)
