"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from examples.association.report import PICTURES
from examples.commands import IN_FILE, OUT_FILE

Command = TypeVar("Command", bound=Callable[..., None])


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def _picture(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix not in PICTURES:
        raise click.BadParameter(f"end its name with {' or '.join(PICTURES)}")
    return path


def output(default: str) -> Callable[[Command], Command]:
    return click.option(
        "--out", type=OUT_FILE, default=default, show_default=True, help="To write."
    )


def id_column(*, required: bool) -> Callable[[Command], Command]:
    """Rows are never paired by their order, since nothing would show that one file was sorted."""
    return click.option(
        "--id", "id_column", metavar="COLUMN", required=required, help="Names a table's people."
    )


public = click.option(
    "--public", type=IN_FILE, default="public.key", show_default=True, help="From `keygen`."
)
covariates = click.option(
    "--covariates", metavar="A,B", callback=_names, help="Columns of numbers or of categories."
)
case = click.option("--case", metavar="VALUE", help="A case's outcome, unless it is 0/1 or 1/2.")
columns = click.option(
    "--columns", metavar="A,B*", callback=_names, help="A table's features. By default, all."
)
average = click.option("--average", is_flag=True, help="A feature is the mean of a person's rows.")
deep = click.option("--deep", is_flag=True, help="A slower circuit, for stronger covariates.")
plot = click.option("--plot", type=OUT_FILE, callback=_picture, help="Draw a Manhattan plot here.")
