from pathlib import Path

import click

from hushmeter.cli import options
from hushmeter.cli.gateway_option import gateway_option
from hushmeter.cli.output import counted, say
from hushmeter.embedded import broker as own_broker
from hushmeter.embedded.boards import BOARDS, HOST, blob_address
from hushmeter.embedded.home import Home
from hushmeter_core.errors import InputError

_INPUTS = ("p1", "p1-slow", "pulses")


@click.command()
@click.argument("meters", nargs=-1)
@options.home_option()
@click.option(
    "--csv",
    "meter_list",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Enrol the meters of a file with the columns meter and cohort (optional).",
)
@click.option("--cohort", metavar="NAME", help="Without it, a new meter joins `all`.")
@click.option(
    "--board",
    type=click.Choice([*BOARDS, HOST]),
    default="nrf52840",
    help="Puts the .hex file at this board's address.",
)
@click.option(
    "--address", type=options.flash_address, metavar="0x...", help="Or at this address instead."
)
@click.option(
    "--input",
    "input_name",
    type=click.Choice(_INPUTS),
    default="p1",
    help="A P1 port of DSMR 4 or later, one of DSMR 2 or 3, or S0 pulses.",
)
@click.option(
    "--pulses-per-kwh",
    type=click.IntRange(1, 10**6),
    metavar="N",
    help="With --input pulses.  [default: 1000]",
)
@options.max_kw_option
@click.option(
    "--broker",
    type=options.address,
    metavar="HOST:PORT",
    help="The broker, as the meter reaches it. A modem has its own setting.  "
    f"[default: the gateway's own, or {own_broker.HOST}:{own_broker.DEFAULT_PORT}]",
)
@options.channel_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the blobs go.  [default: the home's meters folder]",
)
@gateway_option
@options.cloud_option
def enroll(
    meters: tuple[str, ...],
    home: Path,
    meter_list: Path | None,
    cohort: str | None,
    board: str,
    address: int | None,
    input_name: str,
    pulses_per_kwh: int | None,
    max_kw: int,
    broker: tuple[str, int] | None,
    channel_specs: tuple[str, ...],
    out: Path | None,
    gateway_name: str | None,
    cloud: str | None,
) -> None:
    """Register meters at the gateway, and write their provisioning blobs as .bin and .hex.

    A blob holds the meter's link keys, so keep it secret. Enrolling a meter again writes a blob
    with the same link keys, under the newest master key. A P1 port gives kwh and kwh_export,
    unless --channel says otherwise. The cloud must answer, since it holds each name and cohort
    to one gateway.

    \b
    hushmeter enroll house-1 house-2 --cohort elm-street --home town
    hushmeter enroll --csv street.csv --board stm32l072 --input pulses --home town
    """
    from hushmeter.blob_files import write_blob_files
    from hushmeter.embedded.secured_broker import accounts_changed
    from hushmeter.tables.meter_list import read_meter_list
    from hushmeter_core.provisioning import Input, InputKind, check_channels
    from hushmeter_gateway.blobs import Blobs, Profile
    from hushmeter_gateway.broker_route import recorded_broker
    from hushmeter_gateway.desk import enrol_meters, open_desk
    from hushmeter_gateway.store import Store

    if not meters and not meter_list:
        raise click.UsageError("Name a meter, or a file of them with --csv.")
    for name in meters:
        if name.lower().endswith(".csv"):
            raise InputError(f"{name} looks like a file: to enrol its meters, write --csv {name}")
    cohorts: dict[str, str | None] = dict.fromkeys(meters, cohort)
    if meter_list:
        cohorts |= {name: own or cohort for name, own in read_meter_list(meter_list).items()}
    kind = InputKind[input_name.upper().replace("-", "_")]
    pulses = kind is InputKind.PULSES
    if pulses_per_kwh and not pulses:
        raise click.UsageError("--pulses-per-kwh needs --input pulses.")
    sensor = Input(kind, 1000 * max_kw, (pulses_per_kwh or 1000) if pulses else 0)
    folders = Home.find(home, gateway_name)
    out = out or folders.meters
    broker = (
        broker or recorded_broker(folders.gateway) or (own_broker.HOST, own_broker.DEFAULT_PORT)
    )
    with (
        Store(folders.gateway) as store,
        folders.cloud_url(cloud) as url,
        open_desk(store, url) as desk,
    ):
        if address is None:
            address = blob_address(board, store.deployment.engine)
        desk.learn_channels()
        supplied = ["kwh"] if pulses else ["kwh", "kwh_export"]
        channels = options.parse_channels(channel_specs or supplied, desk.channels())
        check_channels(channels)
        if board != HOST and not {channel.name for channel in channels} <= set(supplied):
            raise InputError(
                f"--input {input_name} gives {' and '.join(supplied)} alone: leave out other "
                "channels, or give --board host for a meter that takes lines of values"
            )
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        desk.claim(cohorts, channels)
        links = enrol_meters(store, cohorts, channels)
        blobs, profile = Blobs(store), Profile(channels, broker, sensor, address)
        blobs.keep_profile(list(links), profile)
        for name in links:
            for path in write_blob_files(out, name, blobs.build(name, profile), address):
                click.echo(path)
    accounts_changed(folders)
    say(f"Enrolled {counted(len(links), 'meter')}. Each .hex file loads at {address:#x}.")
