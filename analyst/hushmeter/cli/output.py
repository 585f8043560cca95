"""Results on standard output or in a file; messages and progress on standard error."""

import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from hushmeter.export.files import require_writable, write_whole
from hushmeter.export.text import counted as counted
from hushmeter.export.text import json_array, printable_lines
from hushmeter.progress import progress_bar as progress_bar
from hushmeter.result import Result

_BINARY_FORMS = ("parquet", "xlsx")
_FORM_OF_EXTENSION = {
    ".csv": "csv",
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".txt": "table",
}


@dataclass(frozen=True)
class Destination:
    """What `options.output_options` asked for. Choose it before the work, to fail early."""

    form: str
    path: Path | None

    @classmethod
    def choose(cls, form: str | None, path: Path | None) -> "Destination":
        if path is None or str(path) == "-":
            if form in _BINARY_FORMS and sys.stdout.isatty():
                raise click.UsageError(f"{form} is not for a terminal: add --output FILE.{form}")
            return cls(form or "table", None)
        form = form or _FORM_OF_EXTENSION.get(path.suffix.lower())
        if not form:
            raise click.UsageError(
                f"{path} does not tell its format: end it in {', '.join(_FORM_OF_EXTENSION)}, "
                "or give --format."
            )
        require_writable(path)
        return cls(form, path)

    def write(self, result: Result) -> None:
        if self.path:
            write_whole(self.path, _as_bytes(result, self.form))
            say(f"Wrote {counted(len(result), 'row')} to {self.path}.")
        elif self.form in _BINARY_FORMS:
            sys.stdout.buffer.write(_as_bytes(result, self.form))
        else:
            print_result(result, self.form)


def say(message: object) -> None:
    click.echo(message, err=True)


def print_result(result: Result, form: str) -> None:
    if sys.stdout.isatty():
        text = printable_lines(_as_text(result, form, shutil.get_terminal_size().columns))
    else:
        text = _as_text(result, form)
    sys.stdout.write(text)
    sys.stdout.flush()  # so that messages about it come after it


def print_json(rows: Iterable[dict[str, Any]]) -> None:
    sys.stdout.write(json_array(rows))


def _as_text(result: Result, form: str, width: int | None = None) -> str:
    from hushmeter.export.spreadsheet import csv_text, guard_texts
    from hushmeter.export.table import table_text

    if form == "json":
        return json_array(result.dicts())
    if form == "table":
        return table_text(result, width)
    if form == "csv-raw":
        return csv_text(result)
    guarded = guard_texts(result)
    if (guarded.columns, guarded.rows) != (result.columns, result.rows):
        say(
            "An apostrophe marks each text that a spreadsheet would run or convert. "
            "The other formats have the exact texts."
        )
    return csv_text(guarded)


def _as_bytes(result: Result, form: str) -> bytes:
    if form == "parquet":
        from hushmeter.export.frames import parquet_bytes

        return parquet_bytes(result)
    if form == "xlsx":
        from hushmeter.export.spreadsheet import workbook_bytes

        return workbook_bytes(result)
    text = _as_text(result, form)
    # Without a byte order mark Excel takes a CSV file for the local code page.
    return text.encode("utf-8-sig" if form == "csv" and not text.isascii() else "utf-8")
