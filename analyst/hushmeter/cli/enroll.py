from pathlib import Path
from urllib.parse import quote

import click

from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.embedded import broker as own_broker
from hushmeter.embedded.home import Home


@click.command()
@click.argument("meters", nargs=-1, required=True)
@options.home_option()
@click.option("--cohort", metavar="NAME", help="Without it, a new meter joins `all`.")
@click.option(
    "--broker",
    type=options.address,
    default=f"{own_broker.HOST}:{own_broker.DEFAULT_PORT}",
    metavar="HOST:PORT",
    help="The broker, as the meter reaches it.",
)
@options.channel_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the blobs go.  [default: the home's meters folder]",
)
def enroll(
    meters: tuple[str, ...],
    home: Path,
    cohort: str | None,
    broker: tuple[str, int],
    channel_specs: tuple[str, ...],
    out: Path | None,
) -> None:
    """Register meters at the gateway, and write their provisioning blobs.

    Prints each blob's path. A blob holds the meter's link keys, so keep it secret. Enrolling a
    meter again writes a blob with the same keys.

    \b
    hushmeter enroll house-1 house-2 --cohort elm-street --home town
    """
    from hushmeter.private_files import write_private
    from hushmeter_core.provisioning import build_blob, check_channels
    from hushmeter_gateway.desk import enrol_meters
    from hushmeter_gateway.registry import Registry
    from hushmeter_gateway.store import Store

    folders = Home.find(home)
    out = out or folders.meters
    with Store(folders.gateway) as store:
        channels = options.parse_channels(channel_specs or ["kwh"], Registry(store).channels())
        check_channels(channels)
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        links = enrol_meters(store, dict.fromkeys(meters, cohort), channels)
    for name, link in links.items():
        stem = quote(name, safe="")
        path = out / f"{stem if len(stem) <= 200 else link.meter_id.hex()}.bin"
        write_private(path, build_blob(store.deployment, link, channels, *broker))
        click.echo(path)
    say(f"Enrolled {len(links):,} meters.")
