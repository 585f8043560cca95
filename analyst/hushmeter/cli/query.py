import os
import shutil
import sys
from pathlib import Path
from typing import TextIO

import click

from hushmeter.cli import options
from hushmeter.cli.output import Destination, say
from hushmeter.connection import connect
from hushmeter.export.files import require_writable, write_whole
from hushmeter.result import Result

_PICTURES = (".png", ".svg", ".pdf")
_TERMINAL = "-"


@click.command()
@click.argument("sql", required=False, metavar="SQL")
@options.home_option()
@options.output_options
@click.option(
    "--plot",
    type=click.Path(),
    is_flag=False,
    flag_value=_TERMINAL,
    metavar="[FILE]",
    help="Draw the result, in the terminal or in a .png, .svg or .pdf file.",
)
@options.cloud_option
def query(
    sql: str | None,
    home: Path,
    form: str | None,
    output: Path | None,
    plot: str | None,
    cloud: str | None,
) -> None:
    """Answer a SQL query over `readings` or `totals`.

    What the policy withholds is reported on standard error.

    \b
    hushmeter query "SELECT cohort, avg(kwh), stddev(kwh) FROM readings GROUP BY 1" --home town
    hushmeter query "SELECT ts, kwh FROM totals ORDER BY kwh DESC LIMIT 3" --home town
    hushmeter query "SELECT * FROM totals" --output totals.parquet --home town
    hushmeter query "SELECT hour(ts), avg(kwh) FROM readings GROUP BY 1" --plot --home town
    hushmeter query "SELECT ts, cohort, kwh FROM totals" --plot load.png --home town
    """
    if sql is None and plot not in (None, _TERMINAL) and not _is_picture(plot):
        sql, plot = plot, _TERMINAL  # in `--plot "SELECT ..."` the option took the query
    if sql is None:
        raise click.UsageError("Missing argument 'SQL'.")
    if _is_picture(output) and not form and plot in (None, _TERMINAL):
        plot, output = str(output), None
    if plot and plot != _TERMINAL:
        if not _is_picture(plot):
            raise click.UsageError(f"cannot draw {plot}: end its name in {', '.join(_PICTURES)}.")
        require_writable(Path(plot))
    destination = Destination.choose(form, output) if form or output or not plot else None
    with connect(home, cloud=cloud) as connection:
        result = connection.query(sql)
    try:
        if destination:
            destination.write(result)
        if plot == _TERMINAL:
            _draw(result, sys.stderr if destination and not destination.path else sys.stdout)
        elif plot:
            _save_picture(result, Path(plot))
    finally:  # it may be why there is nothing to plot
        for withholding in result.withheld:
            say(withholding)


def _is_picture(name: str | Path | None) -> bool:
    return str(name).lower().endswith(_PICTURES)


def _draw(result: Result, stream: TextIO) -> None:
    from hushmeter.plot.chart import choose_chart
    from hushmeter.plot.terminal import drawing

    colour = stream.isatty() and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    unicode = stream.encoding.lower().startswith("utf")
    width = min(shutil.get_terminal_size().columns, 160)
    stream.write(drawing(choose_chart(result), width, colour=colour, unicode=unicode))
    stream.flush()


def _save_picture(result: Result, path: Path) -> None:
    from hushmeter.plot.chart import choose_chart
    from hushmeter.plot.picture import picture

    write_whole(path, picture(choose_chart(result), path.name.lower().rpartition(".")[2]))
    say(f"Drew {path}.")
