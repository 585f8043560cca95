import tempfile
from pathlib import Path
from typing import Literal

import click

from hushmeter.cli import options
from hushmeter.cli.deployment_options import parameter_set
from hushmeter.embedded.boards import HOST


@click.command()
@click.option(
    "--home",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Make the deployment in this folder, and leave it there.",
)
@click.option("--keep", is_flag=True, help="Keep running, in real time, until Ctrl-C.")
@click.option(
    "--engine",
    type=click.Choice(["labhe", "multikey"]),
    default="labhe",
    help="With `multikey` each meter has its own key, and a helper takes part in queries.",
)
@click.option(
    "--params",
    type=click.Choice(["jl3072", "jl2048", "bcp3072", "bcp2048"]),
    help="The key's size.  [default: jl3072; for the multi-key engine, bcp3072]",
)
@options.board_option
def demo(
    home: Path | None,
    keep: bool,
    engine: Literal["labhe", "multikey"],
    params: str | None,
    board: str,
) -> None:
    """Show the whole system at work, on synthetic load.

    It needs Mosquitto and the firmware's build.

    \b
    hushmeter demo
    hushmeter demo --board nrf52840
    hushmeter demo --engine multikey --params bcp2048
    hushmeter demo --keep --home demo-town
    """
    from rich.console import Console

    from hushmeter.embedded.create import require_vacant
    from hushmeter.embedded.demo import program, query_command, report_command, run_demo
    from hushmeter.embedded.pipeline import Firmware

    console = Console(highlight=False)
    if keep and board != HOST:
        raise click.UsageError("--keep is for meters on the host: leave out --board.")
    firmware, params = Firmware(board, engine=engine), parameter_set(engine, params)
    firmware.check_tools()
    if home:
        require_vacant(home)
    with tempfile.TemporaryDirectory() as scratch:
        run_demo(home or Path(scratch), params, firmware, console, keep=keep)
    if home:
        click.echo(f"\nStopped everything. {home} stays, and answers queries:")
    else:
        click.echo("\nStopped everything and removed its files. To keep it running, and query it:")
        click.echo(f"  {program()} demo --keep --home demo-town")
    click.echo(f"  {query_command(home or Path('demo-town'))}")
    click.echo(f"For a page of charts:\n  {report_command(home or Path('demo-town'))}")
