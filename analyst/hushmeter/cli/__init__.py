"""The `hushmeter` command. Each command imports its own party's code, and only when it runs."""

import io
import logging
import signal
import sqlite3
import sys
from typing import Any

import click

from hushmeter.cli.audit import audit
from hushmeter.cli.backup import backup, restore
from hushmeter.cli.bill import bill
from hushmeter.cli.broker import broker
from hushmeter.cli.check import check
from hushmeter.cli.cloud import cloud
from hushmeter.cli.compare import compare
from hushmeter.cli.completion import completion
from hushmeter.cli.credential import credential
from hushmeter.cli.demo import demo
from hushmeter.cli.enroll import enroll
from hushmeter.cli.gateway import gateway
from hushmeter.cli.helper import helper
from hushmeter.cli.importing import import_files
from hushmeter.cli.init import init
from hushmeter.cli.key import key
from hushmeter.cli.meter import meter
from hushmeter.cli.model import model
from hushmeter.cli.period import period
from hushmeter.cli.policy import policy
from hushmeter.cli.query import query
from hushmeter.cli.recipient import recipient
from hushmeter.cli.replay import replay
from hushmeter.cli.report import report
from hushmeter.cli.result import result
from hushmeter.cli.series import series
from hushmeter.cli.setup import setup
from hushmeter.cli.status import status
from hushmeter.cli.store import store
from hushmeter.cli.tls import tls
from hushmeter_core.errors import HushmeterError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HushmeterError as error:
            raise click.ClickException(str(error)) from None
        except sqlite3.Error as error:
            raise click.ClickException(
                f"a store in the home cannot be used ({error}): check the disk's space and the "
                "files' permissions, or restore the home from a backup"
            ) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error}: check the path, its permissions and the disk's space"
            ) from None


@click.group(
    cls=_Commands,
    commands=[
        audit,
        backup,
        bill,
        broker,
        check,
        cloud,
        compare,
        completion,
        credential,
        demo,
        enroll,
        gateway,
        helper,
        import_files,
        init,
        key,
        meter,
        model,
        period,
        policy,
        query,
        recipient,
        replay,
        report,
        restore,
        result,
        series,
        setup,
        status,
        store,
        tls,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="hushmeter")
def command() -> None:
    """Exact statistics from smart meters, while no single party sees a household's load curve.

    \b
    hushmeter init --home town
    hushmeter import readings.csv --home town
    hushmeter query "SELECT cohort, sum(kwh) FROM readings GROUP BY cohort" --home town
    hushmeter series add tariff prices.csv --home town
    hushmeter bill --month 2013-03 --tariff tariff --home town
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hushmeter").setLevel(logging.INFO)
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    for number in (signal.SIGTERM, signal.SIGHUP):  # clean up as on Ctrl-C, except under nohup
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    command(prog_name="hushmeter")
