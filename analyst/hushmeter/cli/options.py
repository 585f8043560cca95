"""Options and value types that several commands share."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

import click

from hushmeter.embedded.boards import BOARDS, HOST
from hushmeter.embedded.home import HOME_VARIABLE
from hushmeter_core.channels import MAX_DECIMALS, Channel, default_channel, next_id, undeclared
from hushmeter_core.deployment import checked_interval, checked_zone
from hushmeter_core.errors import InputError

Value = TypeVar("Value")

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _parser(parse: Callable[[str], Value]) -> Callable[[str], Value]:
    """Make a bad value a usage error."""

    def convert(text: str) -> Value:
        try:
            return parse(text)
        except InputError as error:
            raise click.BadParameter(str(error)) from None

    return convert


@_parser
def duration(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,9}) ?(s|m|min|h|d)", text)
    if not match:
        raise InputError(f"{text!r} is not a duration: write it like 90s, 30m or 1h")
    return int(match[1]) * _SECONDS[match[2]]


@_parser
def interval(text: str) -> int:
    return checked_interval(duration(text))


zone = _parser(checked_zone)


@_parser
def address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"([A-Za-z0-9.-]{1,63}):([0-9]{1,5})", text)
    if not match or not 0 < int(match[2]) < 65_536:
        raise InputError(f"{text!r} is not an address: write it like 127.0.0.1:1883")
    return match[1], int(match[2])


@_parser
def flash_address(text: str) -> int:
    if (
        not re.fullmatch(r"0x[0-9A-Fa-f]{1,8}", text)
        or int(text, 16) % 8
        or int(text, 16) >> 16 == 0xFFFF
    ):
        raise InputError(f"{text!r} cannot hold a blob: write a multiple of 8 like 0xBE000")
    return int(text, 16)


def parse_channels(specs: Sequence[str], declared: Sequence[Channel]) -> list[Channel]:
    """Each is a NAME, declared already or with the defaults, or NAME:DECIMALS:MIN:MAX."""
    known, chosen = list(declared), []
    for spec in specs:
        name, *numbers = spec.split(":")
        same_name = [channel for channel in known if channel.name == name]
        if numbers:
            number = same_name[0].id if same_name else next_id(name, known)
            channel = Channel(number, name, *_scale_and_range(spec, numbers))
        else:
            channel = same_name[0] if same_name else default_channel(name, known)
        known += undeclared(known, [channel])
        chosen.append(channel)
    return list(dict.fromkeys(chosen))


def _scale_and_range(spec: str, numbers: Sequence[str]) -> tuple[int, int, int]:
    if re.fullmatch(
        rf"[0-{MAX_DECIMALS}](:[-+]?[0-9]{{1,12}}(\.[0-9]{{1,9}})?){{2}}", ":".join(numbers)
    ):
        decimals = int(numbers[0])
        low, high = (Decimal(number).scaleb(decimals) for number in numbers[1:])
        if low == int(low) and high == int(high):
            return decimals, int(low), int(high)
    raise InputError(
        f"cannot read the channel {spec!r}: write NAME:DECIMALS:MIN:MAX, such as volts:1:0:400"
    )


def home_option(*, required: bool = True) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--home",
        type=click.Path(path_type=Path),
        envvar=HOME_VARIABLE,
        show_envvar=True,
        required=required,
        metavar="DIR",
        help="The deployment's folder.",
    )


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `form` and `output`, for `output.Destination.choose`."""
    form = click.option(
        "--format",
        "form",
        type=click.Choice(["table", "csv", "csv-raw", "json", "parquet", "xlsx"]),
        help="csv is safe to open in a spreadsheet, and csv-raw has the exact texts.  "
        "[default: by the file's extension, or table]",
    )
    output = click.option(
        "--output",
        "-o",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Write to this .csv, .json, .parquet, .xlsx or .txt file.",
    )
    return form(output(command))


format_option = click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json"]), default="table"
)
cloud_option = click.option(
    "--cloud",
    metavar="URL",
    help="The cloud. Without it: this home's running cloud, or one started for this command.",
)
channel_option = click.option(
    "--channel",
    "channel_specs",
    multiple=True,
    metavar="NAME[:DECIMALS:MIN:MAX]",
    help="A channel, with its scale and range, which hold for good. May be repeated.",
)
lean_option = click.option(
    "--lean", is_flag=True, help="Send 16 bytes a value and its square, with no public-key work."
)
zone_option = click.option(
    "--tz",
    "zone",
    type=zone,
    metavar="ZONE",
    help="The zone of times that have no offset.  [default: the deployment's]",
)
cohort_option = click.option(
    "--cohort", metavar="NAME", help="For meters that the file gives none."
)
board_option = click.option(
    "--board",
    type=click.Choice([HOST, *BOARDS]),
    default=HOST,
    help="Run the meters as this board, in Renode.",
)
max_kw_option = click.option(
    "--max-kw",
    type=click.IntRange(1, 4_000_000),
    default=60,
    metavar="KW",
    help="A register that climbs faster than this is not believed.",
)
