import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from hushmeter.cli import options
from hushmeter.cli.deployment_options import listen_option
from hushmeter.cli.monitoring import monitored, monitoring_options
from hushmeter.cli.output import say
from hushmeter.embedded.home import Home

_DEFAULT_PORT = 8470


@click.command()
@options.home_option()
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    metavar="PORT",
    help=f"0 picks a free one.  [default: that of the cloud's URL, or {_DEFAULT_PORT}]",
)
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
        from hushmeter.party_files import read_address
        from hushmeter.private_files import warn_if_exposed
        from hushmeter.tls_files import TlsFiles
        from hushmeter_cloud.segment_reader import preload
        from hushmeter_core.messages import cloud_address
        from hushmeter_serving.listener import Identity

        folders = Home.find(home)
        address, tls, identity = read_address(folders.cloud), TlsFiles(folders.cloud), None
        public = cloud_address(address.url if address else f"http://127.0.0.1:{_DEFAULT_PORT}")
        if secure := public.scheme == "https":
            warn_if_exposed(tls.key, tls.authority_key)
            identity = Identity(tls.certificate, tls.key)
        if port is None:
            port = public.port or (443 if secure else 80)
        preload()
        server = stack.enter_context(
            folders.cloud_server(
                port, host=listen, identity=identity, scheduler=scheduler, upkeep=upkeep
            )
        )
        # A client needs the name that is in the certificate.
        host = public.netloc.removesuffix(f":{public.port}")
        stack.enter_context(
            folders.announce(f"https://{host}:{server.port}" if secure else server.url)
        )
        stack.enter_context(monitored(folders.cloud, server))
        say(f"The cloud listens at {server.url}")
        threading.Event().wait()
