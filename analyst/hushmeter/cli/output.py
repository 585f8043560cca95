"""Results on standard output; messages and progress on standard error."""

import csv
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from typing import Any

import click

from hushmeter.result import Result


def say(message: object) -> None:
    click.echo(message, err=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_result(result: Result, form: str) -> None:
    if form == "json":
        print_json(result.dicts())
    elif form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(result.columns)
        writer.writerows([_text(value, "") for value in row] for row in result.rows)
    else:
        _print_table(result)


def print_json(rows: Iterable[dict[str, Any]]) -> None:
    print("[" + ",\n ".join(map(_json, rows)) + "]")


def _print_table(result: Result) -> None:
    cells = [[_text(value, "NULL") for value in row] for row in result.rows]
    widths = [max(map(len, column)) for column in zip(result.columns, *cells, strict=True)]
    numeric = [
        any(isinstance(row[index], int | float | Decimal) for row in result.rows)
        for index in range(len(widths))
    ]
    for line in (result.columns, ["-" * width for width in widths], *cells):
        padded = zip(line, widths, numeric, strict=True)
        print("  ".join(t.rjust(w) if right else t.ljust(w) for t, w, right in padded).rstrip())


def _text(value: object, null: str) -> str:
    if value is None:
        return null
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bool | list | dict):
        return _json(value)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _json(value: object) -> str:
    """Decimals are written digit for digit, which `json` cannot do."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(str(k))}: {_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, Decimal):
        return _text(value, "")
    finite = isinstance(value, float) and math.isfinite(value)
    return json.dumps(value if finite or isinstance(value, int | None) else _text(value, ""))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Drawn only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
