"""Options that `init` and the commands that set up separate parties share."""

import ipaddress
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import options
from hushmeter.cli.output import say

if TYPE_CHECKING:
    from hushmeter.tls_files import OwnCertificate
    from hushmeter_core.deployment import Engine

Command = Callable[..., None]

ROLES = ("gateway", "statistics", "billing", "operator")
TO_CLIENTS = "to each gateway, analyst and operator"
input_file = click.Path(exists=True, dir_okay=False, path_type=Path)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def ip_address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not an IP address: write one of this host's, or 0.0.0.0 for all"
        ) from None


key_options = together(
    click.option(
        "--params",
        type=click.Choice(["jl3072", "jl2048", "bcp3072", "bcp2048"]),
        help="The key's size.  [default: jl3072; for the multi-key engine, bcp3072]",
    ),
    click.option(
        "--interval", type=options.interval, default="30m", metavar="TIME", help="A slot's length."
    ),
    click.option(
        "--tz",
        "zone",
        type=options.zone,
        default="UTC",
        metavar="ZONE",
        help="The zone of SQL's dates.",
    ),
    click.option(
        "--passphrase",
        "locked",
        is_flag=True,
        help="Lock the master secret, or the helper's key, with a passphrase, which is asked for, "
        "or read from the file that HUSHMETER_PASSPHRASE_FILE names.",
    ),
)
policy_options = together(
    click.option(
        "--policy",
        type=click.Choice(["standard", "open"]),
        default="standard",
        help="`open` lifts every disclosure rule, for data of your own.",
    ),
    click.option(
        "--min-cohort",
        type=click.IntRange(1, 10**6),
        metavar="N",
        help="The fewest meters in a sum; squares need three times as many.  [default: 5; open: 1]",
    ),
    click.option(
        "--trust-analyst",
        is_flag=True,
        help="Allow what the analyst encrypts and the cloud cannot check: the lattice evaluator's "
        "masks, as for `skewness`, and the coefficients of `model score --secret`.",
    ),
)
forward_option = click.option(
    "--forward",
    type=click.Choice(["all", "totals"]),
    default="all",
    help="With `totals`, no single reading leaves the gateway.",
)
fingerprint_option = click.option(
    "--fingerprint",
    metavar="HEX",
    help="Refuse the file unless it has this one, which its sender tells you by another way.",
)
listen_option = click.option(
    "--listen",
    type=ip_address,
    default="127.0.0.1",
    metavar="ADDRESS",
    help="An IP address of this host, or 0.0.0.0 for all. Beyond loopback there must be TLS.",
)
authority_option = click.option(
    "--ca",
    type=input_file,
    metavar="FILE",
    help="The authority behind the certificate, unless every system trusts it.",
)
certificate_options = together(
    click.option(
        "--cert",
        type=input_file,
        metavar="FILE",
        help="Your own certificate and its chain, in PEM.",
    ),
    click.option("--key", type=input_file, metavar="FILE", help="Its private key."),
    authority_option,
)


def parameter_set(engine: "Engine", given: str | None) -> str:
    """The multi-key engine also takes labhe's name for a size, so one script serves both."""
    own = {"labhe": "jl", "multikey": "bcp"}[engine] + (given or "3072")[-4:]
    if given and given != own:
        if engine == "labhe":
            raise click.UsageError(
                f"{given} is a size of the multi-key engine: use `init --engine multikey` or "
                f"`setup helper`, or give --params {own}."
            )
        say(f"{given} names a labhe key, so the multi-key engine takes {own}, of the same size.")
    return own


def own_certificate(
    cert: Path | None, key: Path | None, ca: Path | None
) -> "OwnCertificate | None":
    from hushmeter.tls_files import OwnCertificate

    if cert and key:
        return OwnCertificate(cert, key, ca)
    if cert or key or ca:
        raise click.UsageError("A certificate of your own needs both --cert and --key.")
    return None


def hand_over(path: Path, to: str) -> None:
    """The path alone goes to standard output, for scripts."""
    from hushmeter.exchange import fingerprint

    say(f"Give this public file {to}. Its fingerprint is {fingerprint(path.read_bytes())}.")
    click.echo(path)


def received(path: Path, expected: str | None, *, any_size: bool = False) -> bytes:
    from hushmeter.exchange import fingerprint, read_public

    data = read_public(path, expected, any_size=any_size)
    if expected is None:
        say(f"{path} has the fingerprint {fingerprint(data)}: check it with its sender.")
    return data
