import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from hushmeter.cli import options
from hushmeter.cli.deployment_options import listen_option
from hushmeter.cli.monitoring import monitored, monitoring_options
from hushmeter.cli.output import say
from hushmeter.cli.serving import Place, port_option
from hushmeter.embedded.home import Home

_DEFAULT_PORT = 8470


@click.command()
@options.home_option()
@port_option("cloud", _DEFAULT_PORT)
@listen_option
@click.option(
    "--scheduler", metavar="ADDRESS", help="Evaluate on the workers of this Dask scheduler."
)
@click.option(
    "--upkeep/--no-upkeep",
    default=True,
    help="While idle, build roll-ups and moments, compact, and apply retention.",
)
@monitoring_options
def cloud(home: Path, port: int | None, listen: str, scheduler: str | None, upkeep: bool) -> None:
    """Run the cloud until Ctrl-C or SIGTERM, with TLS if it was set up with an https:// address.

    Other commands on the same home find it by themselves.

    \b
    hushmeter cloud --home town
    hushmeter cloud --home cloud --listen 0.0.0.0
    hushmeter cloud --home town --scheduler tcp://127.0.0.1:8786
    """
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        from hushmeter_cloud.segment_reader import preload

        folders = Home.find(home)
        place = Place(folders.cloud, port, _DEFAULT_PORT)
        preload()
        server = stack.enter_context(
            folders.cloud_server(
                place.port, host=listen, identity=place.identity, scheduler=scheduler, upkeep=upkeep
            )
        )
        stack.enter_context(folders.announce(place.url_of(server.url, server.port)))
        stack.enter_context(monitored(folders.cloud, server))
        say(f"The cloud listens at {server.url}")
        threading.Event().wait()
