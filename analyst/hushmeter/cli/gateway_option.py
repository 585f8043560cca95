"""The option by which a command names one of a deployment's gateways."""

import click

gateway_option = click.option(
    "--gateway",
    "gateway_name",
    envvar="HUSHMETER_GATEWAY",
    show_envvar=True,
    metavar="NAME",
    help="One that `hushmeter gateway add` made.  [default: main]",
)
