import calendar
from datetime import date, datetime
from pathlib import Path

import click

from hushmeter.cli import options
from hushmeter.cli.opening import result_path, write_result
from hushmeter.cli.output import say
from hushmeter.connection import connect

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.option("--cohort", default="all", metavar="NAME", help="The neighbours.")
@click.option("--month", type=click.DateTime(["%Y-%m"]), metavar="YYYY-MM", help="The period.")
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD", help="Instead, its first day.")
@click.option("--to", "last", type=_DAY, metavar="YYYY-MM-DD", help="Its last day, included.")
@click.option("--channel", default="kwh", metavar="NAME", help="What is compared.")
@click.option(
    "--rank/--no-rank",
    default=None,
    help="Tell each home its rank.  [default: if the policy allows it]",
)
@options.home_option()
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The result file.  [default: homes.result]",
)
@options.cloud_option
def compare(
    cohort: str,
    month: datetime | None,
    first: datetime | None,
    last: datetime | None,
    channel: str,
    rank: bool | None,
    home: Path,
    output: Path | None,
    cloud: str | None,
) -> None:
    """Let each home of a cohort alone learn its total, the cohort's mean and its rank.

    It takes the multi-key engine, and writes one file for all the homes. Each opens its own row
    with `hushmeter result open`, and the analyst none.

    \b
    hushmeter compare --cohort elm --month 2013-03 -o elm.result --home town
    hushmeter compare --cohort elm --from 2013-03-04 --to 2013-03-10 --no-rank --home town
    """
    from hushmeter.openings.comparing import notes_on

    days, path = _days(month, first, last), result_path(output, "homes")
    with connect(home, cloud=cloud) as connection:
        file = connection.compare(cohort, *days, channel=channel, rank=rank)
    write_result(file, path)
    for note in notes_on(file):
        say(note)


def _days(
    month: datetime | None, first: datetime | None, last: datetime | None
) -> tuple[date, date]:
    if month and not (first or last):
        _, days = calendar.monthrange(month.year, month.month)
        return month.date(), month.date().replace(day=days)
    if month or not (first and last):
        raise click.UsageError("Give either --month, such as --month 2013-03, or --from and --to.")
    return first.date(), last.date()
