"""A result as aligned columns of text, and as a notebook's table."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from hushmeter.export.text import as_text, counted, is_number, printable, printable_lines
from hushmeter.result import Result

_GAP = "  "
_NARROWEST_WRAP = 20
_NOTEBOOK_ROWS = 50


def table_text(result: Result, width: int | None = None) -> str:
    """With a `width`, long texts wrap to fit it. Numbers and times are never broken."""
    header = [printable(name) for name in result.columns]
    cells = [[printable_lines(as_text(value, "NULL")) for value in row] for row in result.rows]
    widths = [max(map(_width, column)) for column in zip(header, *cells, strict=True)]
    columns = [[row[index] for row in result.rows] for index in range(len(header))]
    numeric = [any(map(is_number, column)) for column in columns]
    if width:
        wraps = [any(isinstance(v, str | list | dict) for v in column) for column in columns]
        widths = _fitted(widths, wraps, width)
    rows = (header, ["-" * width for width in widths], *cells)
    return "".join(f"{line}\n" for row in rows for line in _lines(row, widths, numeric))


def table_html(result: Result) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in result.columns)
    rows = ("".join(map(_html_cell, row)) for row in result.rows[:_NOTEBOOK_ROWS])
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    shown = f"the first {_NOTEBOOK_ROWS} of " if len(result) > _NOTEBOOK_ROWS else ""
    notes = [shown + counted(len(result), "row"), *map(str, result.withheld)]
    paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{paragraphs}"


def _html_cell(value: object) -> str:
    side = "right" if is_number(value) else "left"
    return f'<td style="text-align:{side}">{escape(as_text(value, "NULL"))}</td>'


def _width(text: str) -> int:
    return max(map(cell_len, text.split("\n")))


def _fitted(widths: list[int], wraps: Sequence[bool], room: int) -> list[int]:
    """Narrow the widest texts first. A table that cannot fit is left as it is."""
    for limit in range(room, _NARROWEST_WRAP - 1, -1):
        fitted = [min(w, limit) if wrap else w for w, wrap in zip(widths, wraps, strict=True)]
        if sum(fitted) + len(_GAP) * (len(fitted) - 1) <= room:
            return fitted
    return widths


def _lines(row: Sequence[str], widths: Sequence[int], numeric: Sequence[bool]) -> Iterator[str]:
    for parts in zip_longest(*map(_wrapped, row, widths), fillvalue=""):
        yield _GAP.join(map(_padded, parts, widths, numeric)).rstrip()


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _wrapped(text: str, width: int) -> list[str]:
    if "\n" not in text and cell_len(text) <= width:
        return [text]
    lines: list[str] = []
    for paragraph in text.split("\n"):
        for number, word in enumerate(paragraph.split(" ")):
            if number and cell_len(f"{lines[-1]} {word}") <= width:
                lines[-1] += f" {word}"
            else:
                lines += chop_cells(word, width) or [""]
    return lines
