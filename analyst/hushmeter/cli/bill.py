from collections import Counter
from decimal import MAX_PREC, localcontext
from pathlib import Path

import click

from hushmeter.cli import options
from hushmeter.cli.output import Destination, counted, say
from hushmeter.connection import connect
from hushmeter.result import Result


@click.command()
@click.option("--month", metavar="YYYY-MM", help="A calendar month in the deployment's zone.")
@click.option("--period", metavar="NAME", help="Instead, one from `hushmeter period add`.")
@click.option(
    "--tariff",
    metavar="NAME",
    help="A series of prices per kWh. It is assigned to the meters that have no tariff; under "
    "the open policy it prices all.",
)
@click.option(
    "--meter", "meters", multiple=True, metavar="NAME", help="Only this. May be repeated."
)
@click.option(
    "--cohort", "cohorts", multiple=True, metavar="NAME", help="Only this. May be repeated."
)
@click.option("--dry-run", is_flag=True, help="Show who would be billed, and issue nothing.")
@options.home_option()
@options.output_options
@options.cloud_option
def bill(
    month: str | None,
    period: str | None,
    tariff: str | None,
    meters: tuple[str, ...],
    cohorts: tuple[str, ...],
    dry_run: bool,
    home: Path,
    form: str | None,
    output: Path | None,
    cloud: str | None,
) -> None:
    """Give each meter's energy and exact cost over a period.

    Under the standard policy a bill is issued once and for good, and asking again gives the same
    rows. A meter that cannot be billed is listed with the reason. If none can, the command fails.

    \b
    hushmeter bill --month 2013-03 --tariff dynamic --home town --dry-run
    hushmeter bill --month 2013-03 --tariff night --cohort elm --home town
    hushmeter bill --month 2013-04 --home town --output april.xlsx
    """
    name = month or period
    if not name or (month and period):
        raise click.UsageError("Give either --month, such as --month 2013-03, or --period.")
    destination = Destination.choose(form, output)
    with connect(home, cloud=cloud) as connection:
        result = connection.bill(
            name, tariff, meters=meters or None, cohorts=cohorts or None, dry_run=dry_run
        )
    destination.write(result)
    _say_totals(result, tariff and tariff.lower())
    for withholding in result.withheld:
        say(withholding)
    if not result.rows:
        raise click.ClickException("there is no meter to bill: import readings first")
    if all(row["status"] == "withheld" for row in result.dicts()):
        raise click.ClickException(f"no meter can be billed for {name}")


def _say_totals(result: Result, asked: str | None) -> None:
    """By tariff, since two tariffs may be in different currencies."""
    rows = [row for row in result.dicts() if row["status"] != "withheld"]
    for (tariff, status), count in Counter((r["tariff"], r["status"]) for r in rows).items():
        own = [row for row in rows if (row["tariff"], row["status"]) == (tariff, status)]
        line = f"{counted(count, 'bill')} {status} on {tariff}"
        if asked not in (None, tariff):
            line += f" (assigned earlier, so --tariff {asked} does not apply)"
        if status != "ready":
            with localcontext(prec=MAX_PREC):
                kwh, amount = (sum(row[column] for row in own) for column in ("kwh", "amount"))
            line += f": {kwh:,f} kWh, amount {amount:,f}"
        if partial := sum(row["coverage"] < 1 for row in own):
            line += f"; readings are missing from {partial:,}"
        say(f"{line}.")
