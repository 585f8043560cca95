import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import options
from hushmeter.cli.deployment_options import input_file
from hushmeter.cli.output import Destination, say
from hushmeter.cli.spending import say_notes
from hushmeter.embedded.home import Home
from hushmeter.export.text import printable_lines
from hushmeter.result import Result

if TYPE_CHECKING:
    from hushmeter.openings.result_file import ResultFile


@click.group()
def result() -> None:
    """Open a result that `query --to`, `query --joint` or `compare` wrote. It needs no cloud.

    \b
    hushmeter result show council.result
    hushmeter result open council.result --key council.key
    """


@result.command("open")
@click.argument("file", type=input_file)
@click.option("--key", type=input_file, metavar="FILE", help="From `hushmeter recipient new`.")
@click.option("--meter", metavar="NAME", help="Open as this home.")
@click.option(
    "--console",
    is_flag=True,
    help="Show the lines to give the meter's console, and read its replies from standard input.",
)
@options.home_option(required=False)
@options.output_options
def open_result(
    file: Path,
    key: Path | None,
    meter: str | None,
    console: bool,
    home: Path | None,
    form: str | None,
    output: Path | None,
) -> None:
    """Print the rows, as the query would have.

    A home opens with its meter. With --home that is a meter that was replayed or imported there,
    or without --meter the analyst.

    \b
    hushmeter result open council.result --key council.key --format csv
    hushmeter result open homes.result --meter MAC000002 --home town
    hushmeter result open homes.result --meter MAC000002 --console
    """
    from hushmeter.openings.result_file import ResultFile

    if key and meter:
        raise click.UsageError("Give either --key, as a recipient, or --meter, as a home.")
    if console and not meter:
        raise click.UsageError("--console goes with --meter.")
    destination, delivered = Destination.choose(form, output), ResultFile.read(file)
    if key:
        opened = delivered.open(key)
    elif meter and console:
        opened = delivered.open_as_home(meter, lambda packs: _at_console(delivered, meter, packs))
    elif home:
        opened = _in_home(Home.find(home), delivered, meter)
    else:
        how = "--meter, and --home or --console" if delivered.homes else "its key with --key"
        raise click.UsageError(f"{file} is for {delivered.readers}: give {how}.")
    destination.write(opened.with_errors())
    say_notes(opened)


@result.command()
@click.argument("file", type=input_file)
def show(file: Path) -> None:
    """Say what a result answers, and for whom. It needs no key.

    \b
    hushmeter result show homes.result
    """
    from hushmeter.openings.result_file import ResultFile

    delivered = ResultFile.read(file)
    approved = ", with every home's approval" * delivered.record.opening.needs_approval
    lines = [
        f"deployment: {delivered.deployment.key_id.hex()}",
        f"question: {delivered.record.question}",
        f"for: {delivered.readers}{approved}",
        *(f"meter: {meter}" for meter in delivered.homes),
    ]
    click.echo(printable_lines("\n".join(lines)))


def _in_home(home: Home, delivered: "ResultFile", meter: str | None) -> Result:
    from hushmeter.embedded.openings import open_as_home
    from hushmeter.openings.recipients import own_key
    from hushmeter.party_files import read_deployment

    if meter:
        return open_as_home(home, delivered, meter)
    return delivered.open_with(own_key(home.analyst, read_deployment(home.analyst).parameters))


def _at_console(delivered: "ResultFile", meter: str, packs: Sequence[bytes]) -> list[int]:
    from hushmeter.openings.console import message_in, open_line

    messages = []
    for number, pack in enumerate(packs, 1):
        say(f"Line {number} of {len(packs)}: give it to meter {meter}, and paste its reply here.")
        say(open_line(pack))
        messages.append(message_in(sys.stdin, delivered.deployment.parameters.group, meter))
    return messages
