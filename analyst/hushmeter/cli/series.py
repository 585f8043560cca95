import re
from decimal import Decimal
from pathlib import Path

import click

from hushmeter.cli import options
from hushmeter.cli.output import counted, print_result, progress_bar, say
from hushmeter.cli.reading import Layout, read_series_file, series_options
from hushmeter.embedded.home import Home
from hushmeter.result import Result
from hushmeter_core.channels import MAX_DECIMALS


def _limit(text: str) -> Decimal:
    if not re.fullmatch(r"[0-9]{1,16}(\.[0-9]{1,9})?", text) or not Decimal(text):
        raise click.BadParameter(f"{text!r} is not a limit: write a positive number, like 500")
    return Decimal(text)


@click.group()
def series() -> None:
    """Register tariffs, temperatures and other series, as the operator.

    \b
    hushmeter series add tariff prices.csv --home town
    hushmeter series list --home town
    """


@series.command()
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path))
@options.home_option()
@click.option(
    "--secret",
    is_flag=True,
    help="Encrypt the values. This hides them from gateway and cloud, but not from the analyst, "
    "who can divide cost by energy.",
)
@click.option(
    "--decimals",
    type=click.IntRange(0, MAX_DECIMALS),
    metavar="N",
    help="Round to these, for good.  [default: at least one more than the file has]",
)
@click.option(
    "--limit",
    type=_limit,
    metavar="X",
    help="Values stay within +-X, for good.  [default: 10 to 100 times the file's largest]",
)
@series_options
@options.cloud_option
def add(
    name: str,
    file: Path,
    home: Path,
    secret: bool,
    decimals: int | None,
    limit: Decimal | None,
    layout: Layout,
    cloud: str | None,
) -> None:
    """Make the series NAME from a file of times and values, or add to it.

    A series only grows: a repeated value changes nothing, and a changed one is refused. SQL sees
    it as the table NAME(ts, value), and `bill` takes it as a tariff, in price per kWh.

    \b
    hushmeter series add temperature weather.csv --home town
    hushmeter series add tariff prices.csv --home town --secret
    """
    from hushmeter.cloud_operator import Operator
    from hushmeter.series.adding import Values, Wishes, add_values
    from hushmeter_core.series import series_name

    folders, wishes = Home.find(home), Wishes(series_name(name), secret, decimals, limit)
    with folders.cloud_url(cloud) as url, Operator(folders.operator, url) as operator:
        interval, zone = operator.deployment.interval, operator.deployment.zone
        read = read_series_file(file, layout, interval=interval, zone=zone, decimals=decimals)
        values = Values(read.slots, read.values, read.decimals)
        with progress_bar("Encrypting" if secret else "Storing") as progress:
            outcome = add_values(operator, folders.supplier, wishes, values, progress)
    say(f"Stored {counted(outcome.stored, 'value')} in {wishes.name}: {outcome.series.describe()}.")
    if outcome.unchanged:
        say(f"{outcome.unchanged:,} were stored already, with the same values.")
    if outcome.not_compared:
        say(
            f"Skipped {counted(outcome.not_compared, 'value')} whose slot is stored already. The "
            f"stored values stand, and could not be compared: {folders.supplier} has no record "
            "of them."
        )


@series.command()
@click.argument("name")
@options.home_option()
@click.option("--meter", "meters", multiple=True, metavar="NAME", help="May be repeated.")
@click.option("--cohort", "cohorts", multiple=True, metavar="NAME", help="May be repeated.")
@click.option("--all", "everyone", is_flag=True, help="Every meter that the cloud knows now.")
@options.cloud_option
def assign(
    name: str,
    home: Path,
    meters: tuple[str, ...],
    cohorts: tuple[str, ...],
    everyone: bool,
    cloud: str | None,
) -> None:
    """Put meters on the tariff NAME, in place of the one they have.

    It prices every period for which they have no bill yet. Issued bills keep their tariff.

    \b
    hushmeter series assign night --meter MAC000002 --cohort elm --home town
    """
    from hushmeter.cloud_operator import Operator
    from hushmeter_core.billing import Assignment, Customers
    from hushmeter_core.series import series_name

    if everyone == bool(meters or cohorts):
        raise click.UsageError("Name the meters with --meter and --cohort, or else give --all.")
    folders, tariff = Home.find(home), series_name(name)
    with folders.cloud_url(cloud) as url, Operator(folders.operator, url) as operator:
        receipt = operator.cloud.assign(Assignment(tariff, Customers.named(meters, cohorts)))
    say(
        f"Put {counted(receipt.meters, 'meter')} on {tariff}; {receipt.moved:,} had another tariff."
    )


@series.command("list")
@options.home_option()
@options.format_option
@options.cloud_option
def list_series(home: Path, form: str, cloud: str | None) -> None:
    """List the series. `missing` counts the slots between first and last that have no value.

    \b
    hushmeter series list --home town
    """
    from hushmeter.cloud_operator import Operator

    folders = Home.find(home)
    with folders.cloud_url(cloud) as url, Operator(folders.operator, url) as operator:
        entries, time_of = operator.cloud.series(), operator.deployment.time_of
    columns = ["name", "secret", "decimals", "limit", "values", "missing", "first", "last"]
    rows = [
        (
            entry.series.name,
            entry.series.secret,
            entry.series.decimals,
            entry.series.unscaled(entry.series.magnitude).normalize(),
            entry.slots,
            entry.missing,
            time_of(entry.first),
            time_of(entry.end - 1),
        )
        for entry in entries
    ]
    print_result(Result(columns, rows), form)
