from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import options, reading
from hushmeter.cli.gateway_option import gateway_option
from hushmeter.cli.importing import say_not_compared
from hushmeter.cli.output import counted, progress_bar, say
from hushmeter.embedded.boards import CONSENT_SETTINGS, HOST, MAX_HOPS
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.home import Home
from hushmeter_core.errors import HushmeterError, InputError

if TYPE_CHECKING:
    from hushmeter.p1.log import Log
    from hushmeter_core.channels import Channel

_P1_ZONE = "Europe/Amsterdam"


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.home_option()
@options.lean_option
@click.option(
    "--meters", type=click.IntRange(min=1), metavar="N", help="Only the table's first N meters."
)
@options.board_option
@reading.file_options
@click.option(
    "--start",
    type=click.DateTime(),
    metavar="TIME",
    help="When a log's first telegram came, if their own times are missing or wrong.",
)
@click.option("--every", type=options.duration, metavar="TIME", help="With --start: how often.")
@options.max_kw_option
@click.option(
    "--consent",
    type=click.Choice(CONSENT_SETTINGS),
    help="Multi-key: how the owners answer a request to open a result. A meter keeps its "
    "setting, and a new one refuses.",
)
@click.option(
    "--chain",
    type=click.IntRange(2, MAX_HOPS),
    metavar="N",
    help="Multi-key: relay a table's readings through chains of N meters, so that only their "
    "sums reach the gateway.",
)
@gateway_option
def replay(
    file: Path,
    home: Path,
    lean: bool,
    meters: int | None,
    board: str,
    layout: reading.Layout,
    start: datetime | None,
    every: int | None,
    max_kw: int,
    consent: str | None,
    chain: int | None,
    gateway_name: str | None,
) -> None:
    """Feed a table, or a .p1 log of telegrams, through firmware, broker, gateway and cloud.

    Each meter runs the real firmware, on the file's own clock. This returns when all is stored
    and closed. It needs Mosquitto and the firmware's build.

    \b
    hushmeter replay march.csv --home town --meters 30
    hushmeter replay cupboard.p1 --home mine --board nrf52840
    hushmeter replay march.csv --home keyed-town --consent approve --chain 4
    """
    from hushmeter.embedded.gateways import learn_channels
    from hushmeter.embedded.pipeline import Firmware, open_pipeline
    from hushmeter.embedded.replay import TableReplay, replay_log
    from hushmeter_core.provisioning import Input
    from hushmeter_gateway.store import Store

    is_log = file.suffix.lower() == ".p1"
    if bool(start) != bool(every):
        raise click.UsageError("Give --start and --every together, the latter above 0s.")
    if start and not is_log:
        raise click.UsageError("--start and --every are for a .p1 log; a table has its own times.")
    if is_log and (unused := [k for k, given in layout.hints.items() if given and k != "meter"]):
        raise click.UsageError(f"--{unused[0].replace('_', '-')} is for a table, not a .p1 log.")
    if chain and (is_log or board != HOST):
        raise click.UsageError("--chain is for a table, and for meters on the host.")
    folders = Home.find(home, gateway_name)
    with Store(folders.gateway) as store:
        firmware = Firmware(board, lean, store.deployment.engine, consent)
    if firmware.engine != "multikey" and (consent or chain):
        raise InputError(
            f"--{'chain' if chain else 'consent'} takes the multi-key engine: leave it out, or "
            "make a deployment with `hushmeter init --engine multikey`"
        )
    firmware.check_tools()
    learn_channels(folders)
    if is_log:
        log, channels = _read_log(folders, file, layout.zone, start, every)
    else:
        table = reading.read_table(folders, [file], layout)
    with (
        run_broker() as broker,
        open_pipeline(folders) as pipeline,
        progress_bar("Replaying") as progress,
    ):
        if is_log:
            who = layout.hints["meter"] or file.stem, layout.cohort
            p1 = Input(highest_watts=1000 * max_kw)
            outcome = replay_log(pipeline, firmware, broker, log, who, channels, p1, progress)
            senders = f"meter {who[0]}"
        else:
            households = table.households[:meters]
            running = TableReplay(pipeline, firmware, broker, households, table.channels, chain)
            outcome = running.feed(households, progress)
            senders = f"{counted(len(households), 'firmware meter')}"
    say(f"Stored {counted(outcome.stored, 'reading')} from {senders}.")
    say_not_compared(outcome.covered)
    if outcome.gaps:
        say(f"Gaps, for want of a believable telegram at a slot's boundary: {outcome.gaps:,}.")
    if outcome.missing:
        raise HushmeterError(
            f"could not store {counted(outcome.missing, 'reading')}: "
            "`hushmeter gateway query rejections` says why; run the replay again to finish"
        )


def _read_log(
    home: Home, file: Path, zone: ZoneInfo | None, start: datetime | None, every: int | None
) -> tuple["Log", list["Channel"]]:
    from hushmeter.p1.log import read_log
    from hushmeter_gateway.registry import Registry
    from hushmeter_gateway.store import Store

    with Store(home.gateway) as store:
        own_zone, declared = store.deployment.zone, Registry(store).channels()
    if start and every:
        zone = zone or own_zone
        log = read_log(file, zone, (int(start.replace(tzinfo=zone).timestamp()), every))
    else:
        if zone is None and own_zone.key == "UTC":
            say(f"P1 telegrams give local time. Taking it as {_P1_ZONE}; --tz says otherwise.")
            zone = ZoneInfo(_P1_ZONE)
        log = read_log(file, zone or own_zone)
    for note in log.notes:
        say(note)
    return log, options.parse_channels(["kwh", "kwh_export"][: 1 + log.has_export], declared)
