"""The option by which a command names one of a deployment's gateways."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from hushmeter.cli import options
from hushmeter.embedded.home import Home

if TYPE_CHECKING:
    from hushmeter_gateway.store import Store

gateway_option = click.option(
    "--gateway",
    "gateway_name",
    envvar="HUSHMETER_GATEWAY",
    show_envvar=True,
    metavar="NAME",
    help="One that `hushmeter gateway add` made.  [default: main]",
)


def _inherited(name: str) -> Any:
    """`--home` and `--gateway` may stand before the subcommand or after it."""
    context = click.get_current_context()
    typed = click.core.ParameterSource.COMMANDLINE
    for level in (context, context.parent):
        if level and level.get_parameter_source(name) is typed:
            return level.params[name]
    return context.params.get(name)


def named_home() -> Home:
    if (path := _inherited("home")) is None:
        raise click.UsageError("Missing option '--home'.")
    return Home.find(path, _inherited("gateway_name"))


def named_store() -> "Store":
    from hushmeter_gateway.store import Store

    return Store(named_home().gateway)


def place_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that `named_home` reads."""

    @wraps(command)
    def placed(home: object, gateway_name: object, **others: object) -> None:
        command(**others)

    return options.home_option(required=False)(gateway_option(placed))
