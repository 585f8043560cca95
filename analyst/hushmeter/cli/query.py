from pathlib import Path

import click

from hushmeter.cli import options
from hushmeter.cli.output import print_result, say
from hushmeter.connection import connect


@click.command()
@click.argument("sql")
@options.home_option()
@options.format_option
@options.cloud_option
def query(sql: str, home: Path, form: str, cloud: str | None) -> None:
    """Answer a SQL query over `readings` or `totals`.

    What the policy withholds is reported on standard error.

    \b
    hushmeter query "SELECT cohort, avg(kwh), stddev(kwh) FROM readings GROUP BY 1" --home town
    hushmeter query "SELECT ts, kwh FROM totals ORDER BY kwh DESC LIMIT 3" --home town
    """
    with connect(home, cloud=cloud) as connection:
        result = connection.query(sql)
    print_result(result, form)
    for withholding in result.withheld:
        say(withholding)
