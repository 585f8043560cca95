from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import options
from hushmeter.cli.output import print_result, say
from hushmeter.embedded.home import Home
from hushmeter.result import Result

if TYPE_CHECKING:
    from hushmeter_core.billing import ClosePeriod, DefinePeriod, Period, RemovePeriod

_DAY = click.DateTime(["%Y-%m-%d"])


@click.group()
def period() -> None:
    """Define and close billing periods, as the operator. Calendar months need no defining.

    \b
    hushmeter period add week-10 --from 2013-03-04 --to 2013-03-10 --home town
    hushmeter period close 2013-03 --home town
    """


@period.command()
@click.argument("name")
@click.option("--from", "first", type=_DAY, required=True, metavar="DATE", help="The first day.")
@click.option("--to", "last", type=_DAY, required=True, metavar="DATE", help="The last day.")
@options.home_option()
@options.cloud_option
def add(name: str, first: datetime, last: datetime, home: Path, cloud: str | None) -> None:
    """Define a period of whole days, for `hushmeter bill --period NAME`.

    Under the standard policy it has 7 days or more and overlaps no other. A month that it touches
    can no longer be billed as a month.

    \b
    hushmeter period add 2013-q2 --from 2013-04-01 --to 2013-06-30 --home town
    """
    from hushmeter_core.billing import DefinePeriod

    made = _change(home, cloud, DefinePeriod(name, first.date(), last.date()))[name]
    say(f"Period {name} has the {made.slots:,} slots from {made.first_day} to {made.last_day}.")


@period.command()
@click.argument("name")
@click.option(
    "--min-coverage",
    type=click.IntRange(1, 100),
    metavar="PERCENT",
    help="The share of the slots that a bill needs; never under 90% of a week's.  [default: 90]",
)
@options.home_option()
@options.cloud_option
def close(name: str, min_coverage: int | None, home: Path, cloud: str | None) -> None:
    """Declare that a month or period has ended, for meters that never reported its last slot.

    \b
    hushmeter period close 2013-03 --min-coverage 40 --home town
    """
    from hushmeter_core.billing import ClosePeriod

    _change(home, cloud, ClosePeriod(name, min_coverage))
    say(f"Closed {name}: its bills wait for no further reading.")


@period.command()
@click.argument("name")
@options.home_option()
@options.cloud_option
def remove(name: str, home: Path, cloud: str | None) -> None:
    """Forget a period, or a month's closing, if no bill was issued for it.

    \b
    hushmeter period remove week-10 --home town
    """
    from hushmeter_core.billing import RemovePeriod

    _change(home, cloud, RemovePeriod(name))
    say(f"Removed {name}.")


@period.command("list")
@options.home_option()
@options.format_option
@options.cloud_option
def list_periods(home: Path, form: str, cloud: str | None) -> None:
    """List the periods that were defined, closed or billed.

    \b
    hushmeter period list --home town
    """
    from hushmeter.cloud_operator import Operator

    folders = Home.find(home)
    with folders.cloud_url(cloud) as url, Operator(folders.operator, url) as operator:
        entries = operator.cloud.periods().entries
    columns = ["period", "first_day", "last_day", "slots", "closed", "min_coverage", "bills"]
    rows = [
        (p.name, p.first_day, p.last_day, p.slots, p.closed, p.min_coverage, bills)
        for p, bills in entries
    ]
    print_result(Result(columns, rows), form)


def _change(
    home: Path, cloud: str | None, change: "DefinePeriod | ClosePeriod | RemovePeriod"
) -> dict[str, "Period"]:
    from hushmeter.cloud_operator import Operator
    from hushmeter_core.billing import PeriodChange
    from hushmeter_core.names import checked_name

    checked_name("period", change.name)
    folders = Home.find(home)
    with folders.cloud_url(cloud) as url, Operator(folders.operator, url) as operator:
        entries = operator.cloud.change_period(PeriodChange(change)).entries
    return {stored.name: stored for stored, _ in entries}
