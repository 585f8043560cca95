import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import helper_access, options
from hushmeter.cli.deployment_options import listen_option
from hushmeter.cli.monitoring import monitored_by, monitoring_options
from hushmeter.cli.output import say
from hushmeter.cli.serving import Place, port_option
from hushmeter.embedded.home import Home

if TYPE_CHECKING:
    from hushmeter.monitoring.listener import Watched

_DEFAULT_PORT = 8480


@click.group(invoke_without_command=True, no_args_is_help=False, commands=helper_access.COMMANDS)
@options.home_option(required=False)
@port_option("helper", _DEFAULT_PORT)
@listen_option
@click.option(
    "--workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Processes that share a round trip.  [default: one for each core]",
)
@click.option(
    "--request-mib",
    type=click.IntRange(8, 2047),
    default=128,
    metavar="N",
    help="The largest request. The cloud sends 4 MiB at a time, unless one task is larger.",
)
@monitoring_options
def helper(
    home: Path | None, port: int | None, listen: str, workers: int | None, request_mib: int
) -> None:
    """Run the multi-key engine's helper until Ctrl-C or SIGTERM, or manage the cloud's way to it.

    Its key opens every ciphertext, and it is sent only blinded ones. Whoever runs it must not
    collude with the cloud.

    \b
    hushmeter helper --home town
    hushmeter helper --home helper --listen 0.0.0.0 --monitor 9472
    hushmeter helper approve cloud.request --home helper
    """
    if click.get_current_context().invoked_subcommand:
        return
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        from hushmeter.embedded.endpoints import announce
        from hushmeter.helper_key_file import KEY_FILE, read_helper_key
        from hushmeter_helper.folder import open_folder
        from hushmeter_helper.limits import Limits
        from hushmeter_helper.server import HelperServer

        if home is None:
            raise click.UsageError("Missing option '--home'.")
        folder = Home.find(home).helper
        key = read_helper_key(folder / KEY_FILE, open_folder(folder).key_id)
        place = Place(folder, port, _DEFAULT_PORT)
        server = HelperServer(
            folder,
            key,
            place.port,
            host=listen,
            identity=place.identity,
            workers=workers,
            limits=Limits(request_bytes=request_mib << 20),
        )
        stack.enter_context(server)
        stack.enter_context(announce(folder, place.url_of(server.url, server.port)))

        def watch() -> "Watched":
            from hushmeter.embedded.helper_metrics import watch_helper

            return watch_helper(folder, server)

        stack.enter_context(monitored_by(watch))
        say(f"The helper listens at {server.url}")
        threading.Event().wait()
