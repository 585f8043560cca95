"""The options by which a server is watched, and the listener that they start."""

import logging
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli.output import say
from hushmeter_core.errors import HushmeterError

if TYPE_CHECKING:
    from hushmeter.monitoring.listener import Watched
    from hushmeter_cloud.server import Server
    from hushmeter_gateway.service import Service

log = logging.getLogger(__name__)

_ADDRESS = "hushmeter.monitor"


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:([A-Za-z0-9.-]{1,63}):|\[([0-9A-Fa-f:]{2,39})\]:)?([0-9]{1,5})", text)
    if not match or int(match[3]) > 65_535:
        raise click.BadParameter(f"{text!r} is not an address: write it like 9470 or 10.0.0.5:9470")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def monitoring_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --monitor, which `monitored` reads, and --log-format."""

    @click.option(
        "--monitor",
        type=_address,
        metavar="[HOST:]PORT",
        help="Serve /health/live, /health/ready and /metrics here, on loopback unless HOST is "
        "given. 0 picks a free port.",
    )
    @click.option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default="text",
        help="json writes one object a line.",
    )
    @wraps(command)
    def watched(monitor: tuple[str, int] | None, log_format: str, **others: object) -> None:
        context = click.get_current_context()
        context.meta[_ADDRESS] = monitor
        if log_format == "text":
            command(**others)
            return
        from hushmeter.monitoring.logs import json_logs

        with json_logs(context.command.name or ""):
            try:
                command(**others)
            except (HushmeterError, OSError, sqlite3.Error) as error:
                log.error("stopped: %s", error)
                context.exit(1)

    return watched


def monitored(folder: Path, server: "Server | Service") -> AbstractContextManager[None]:
    """For a running cloud or gateway."""

    def watched() -> "Watched":
        from hushmeter.embedded.metrics import watch

        return watch(folder, server)

    return monitored_by(watched)


@contextmanager
def monitored_by(watch: Callable[[], "Watched"]) -> Iterator[None]:
    """Serves a server's health and metrics, if --monitor asked for it."""
    context = click.get_current_context()
    if (address := context.meta.get(_ADDRESS)) is None:
        yield
        return
    from hushmeter.monitoring.listener import listen

    with listen(address, watch()) as url:
        say(f"Health and metrics are at {url}")
        yield
