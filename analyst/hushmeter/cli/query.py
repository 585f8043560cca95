import os
import shutil
import sys
from decimal import Decimal
from pathlib import Path
from typing import TextIO

import click

from hushmeter.cli import options
from hushmeter.cli.opening import Asking, asking_options, result_path, write_result
from hushmeter.cli.output import Destination, say
from hushmeter.cli.spending import epsilon_option, say_notes
from hushmeter.connection import connect
from hushmeter.export.files import require_writable, write_whole
from hushmeter.result import Result
from hushmeter.session import EVALUATORS, Evaluator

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
@epsilon_option
@click.option("--dry-run", is_flag=True, help="Show the plan and its cost, as EXPLAIN does.")
@click.option(
    "--evaluator",
    type=click.Choice(EVALUATORS),
    default="auto",
    show_default=True,
    help="Who multiplies. The lattice goes past degree 2 and is faster on much data, but the "
    "analyst first uploads about 100 bytes a reading or more.",
)
@asking_options
@options.cloud_option
def query(
    sql: str | None,
    home: Path,
    form: str | None,
    output: Path | None,
    plot: str | None,
    epsilon: Decimal | None,
    dry_run: bool,
    evaluator: Evaluator,
    to: str | None,
    consent: bool,
    joint: bool,
    wait: float | None,
    reason: str | None,
    cloud: str | None,
) -> None:
    """Answer a SQL query over `readings` or `totals`.

    What the policy withholds is reported on standard error. Under differential privacy so is the
    cost, and each noisy column has its error bars beside it.

    On the multi-key engine, --to and --joint write a file that only its readers can open, with
    `hushmeter result open`. Under --consent and --joint nothing opens unless every meter approves.

    \b
    hushmeter query "SELECT cohort, avg(kwh), stddev(kwh) FROM readings GROUP BY 1" --home town
    hushmeter query "SELECT ts, kwh FROM totals ORDER BY kwh DESC LIMIT 3" --home town
    hushmeter query "SELECT var_pop(kwh) FROM readings" --evaluator lattice --home town
    hushmeter query "SELECT * FROM totals" --output totals.parquet --home town
    hushmeter query "SELECT hour(ts), avg(kwh) FROM readings GROUP BY 1" --plot --home town
    hushmeter query "SELECT ts, cohort, kwh FROM totals" --plot load.png --home town
    hushmeter query "SELECT avg(kwh) FROM readings" --to council -o mean.result --home town
    hushmeter query "SELECT avg(kwh) FROM readings" --consent --wait 5m --home town
    """
    if sql is None and plot not in (None, _TERMINAL) and not _is_picture(plot):
        sql, plot = plot, _TERMINAL  # in `--plot "SELECT ..."` the option took the query
    if sql is None:
        raise click.UsageError("Missing argument 'SQL'.")
    asking = Asking.of(to, consent=consent, joint=joint, wait=wait, reason=reason)
    if asking.to and evaluator != "auto":
        raise click.UsageError("the multi-key engine has one evaluator: leave out --evaluator.")
    if asking.to and not dry_run:
        if form or plot:
            raise click.UsageError(
                "the result is for its reader to print: give --format to `hushmeter result open`."
            )
        path = result_path(output, asking.to)
        with connect(home, cloud=cloud) as connection:
            write_result(connection.deliver(sql, asking.to, epsilon=epsilon, **asking.terms), path)
        return
    if _is_picture(output) and not form and plot in (None, _TERMINAL):
        plot, output = str(output), None
    if plot and plot != _TERMINAL:
        if not _is_picture(plot):
            raise click.UsageError(f"cannot draw {plot}: end its name in {', '.join(_PICTURES)}.")
        require_writable(Path(plot))
    if dry_run and plot:
        raise click.UsageError("a dry run has nothing to plot: leave out --plot.")
    destination = Destination.choose(form, output) if form or output or not plot else None
    with connect(home, cloud=cloud) as connection:
        if asking.to:
            approved = asking.terms["consent"]
            result = connection.explain_delivery(sql, asking.to, epsilon=epsilon, consent=approved)
        else:
            text = _explained(sql) if dry_run else sql
            result = connection.query(text, epsilon=epsilon, evaluator=evaluator, **asking.terms)
    try:
        if destination:
            destination.write(result.with_errors())
        if plot == _TERMINAL:
            _draw(result, sys.stderr if destination and not destination.path else sys.stdout)
        elif plot:
            _save_picture(result, Path(plot))
    finally:  # it may be why there is nothing to plot
        say_notes(result)


def _explained(sql: str) -> str:
    from hushmeter.sql.syntax import without_explain

    return f"EXPLAIN {without_explain(sql)[0]}"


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
