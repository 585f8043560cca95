"""Delimited text as a grid. Blocks are split on all cores; odd ones are read with care."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import chain

import numpy as np

from hushmeter.tables.cells import clean_row, is_remark
from hushmeter.tables.containers.grid import Row, SheetBuilder, is_total
from hushmeter.tables.containers.text import Block, blocks
from hushmeter.tables.limits import HEADER_WITHIN_LINES, MOST_COLUMNS, check_columns
from hushmeter.tables.problems import Origin, quoted
from hushmeter.tables.sheet import Header, Sheet
from hushmeter.tables.workers import in_order
from hushmeter_core.errors import InputError

_SEPARATORS = ",;\t|"
_MOST_LINES_IN_A_HEADER = 8


class DelimitedText:
    def __init__(self, origin: Origin, chunks: Iterator[bytes]) -> None:
        self.origin = origin
        self._unread = blocks(origin, chunks)
        self._read: list[Block] = []
        while sum(block.height for block in self._read) < HEADER_WITHIN_LINES + 1:
            if (block := next(self._unread, None)) is None:
                break
            self._read.append(block)

    def top(self) -> dict[str, list[Row]]:
        return self._top

    @cached_property
    def _top(self) -> dict[str, list[Row]]:
        wanted = HEADER_WITHIN_LINES + 1
        start = b"".join(block.data for block in self._read).split(b"\n", wanted)[:-1]
        lines = Block(1, len(start), b"".join(line + b"\n" for line in start)).lines()
        present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
        return {mark: list(_each_line_afresh(self.origin, lines, mark)) for mark in present or ","}

    def rows(self, separator: str) -> Iterator[Row]:
        following = self._blocks_after(0)
        for block in following:
            yield from self._split_with_care(block, following, separator)

    def sheet(self, header: Header) -> Sheet:
        from hushmeter.tables.containers.plain_block import split_plain  # Arrow is slow to load

        builder, width = SheetBuilder(self.origin, header), len(header.cells)
        attempts = in_order(
            lambda block: (block, split_plain(block, header.separator, width)),
            self._blocks_after(header.last_line),
        )
        with closing(attempts):
            for block, split in attempts:
                if split:
                    lines = np.arange(block.height, dtype=np.uint32) + block.first_line
                    codes = builder.codes_for(split.texts)
                    builder.add_columns((codes[column] for column in split.codes), lines)
                else:
                    following = (later for later, _ in attempts)
                    rows = self._split_with_care(block, following, header.separator)
                    builder.add_rows(self._fitted(header, rows))
        return builder.finish()

    def _blocks_after(self, line: int) -> Iterator[Block]:
        for block in chain(self._read, self._unread):
            skipped = line + 1 - block.first_line
            if skipped <= 0:
                yield block
            elif skipped < block.height:
                yield Block(line + 1, block.height - skipped, block.data.split(b"\n", skipped)[-1])

    def _split_with_care(
        self, block: Block, following: Iterator[Block], separator: str
    ) -> Iterator[Row]:
        """The block's rows; and the next block's too, if a quoted cell runs into it."""
        waiting = deque(block.lines() if block.data.strip() else ())

        def lines() -> Iterator[str]:
            while True:
                while waiting:
                    yield waiting.popleft()
                if (later := next(following, None)) is None:
                    raise csv.Error
                waiting.extend(later.lines())

        reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
        while waiting:
            line = block.first_line + reader.line_num
            try:
                cells = next(reader)
            except csv.Error:
                raise self._open_quote(line) from None
            if cells:
                yield Row(line, block.first_line + reader.line_num - 1, cells)

    def _fitted(self, header: Header, rows: Iterator[Row]) -> Iterator[Row]:
        """The rows of data, each as wide as the header."""
        width = len(header.cells)
        for row in rows:
            # A quoted note may span lines, but one that holds a whole row has swallowed it.
            if row.last_line > row.line and any(
                "\n" in cell and cell.count(header.separator) >= width - 1 for cell in row.cells
            ):
                raise self._open_quote(row.line)
            if len(row.cells) == width:
                yield row
                continue
            cells = clean_row(row.cells)
            # A meter may be called #12, so a comment is what cannot be a row.
            if not cells or (is_remark(cells[0]) and len(row.cells) < width):
                continue
            if len(cells) > width or (len(row.cells) < width and not is_total(cells[0])):
                raise self._misfit(header, row, cells)
            yield row._replace(cells=(row.cells + [""] * width)[:width])

    def _misfit(self, header: Header, row: Row, cells: list[str]) -> InputError:
        width = len(header.cells)
        count, cure = (
            (
                len(cells),
                "Put a value that contains the separator, such as a decimal comma, in quotes.",
            )
            if len(cells) > width
            else (
                len(row.cells),
                "Complete the row or remove it; an empty cell is a missing value.",
            )
        )
        shown = quoted(header.separator.join(cells))
        return self.origin.problem(
            row.line, f"the header has {width} cells but {shown} has {count}. {cure}"
        )

    def _open_quote(self, line: int) -> InputError:
        return self.origin.problem(line, "a quote opens and is not closed. Close it or remove it.")


def _each_line_afresh(origin: Origin, lines: list[str], separator: str) -> Iterator[Row]:
    """So that a stray quote in a title cannot hide the header."""
    for start in range(len(lines)):
        some = lines[start : start + _MOST_LINES_IN_A_HEADER]
        reader = csv.reader(some, delimiter=separator, skipinitialspace=True)
        try:
            row = next(reader)
        except csv.Error:
            continue
        # One cell too many is enough to refuse on; cleaning thousands would be slow.
        if cells := clean_row([*row[:MOST_COLUMNS], "".join(row[MOST_COLUMNS:])]):
            check_columns(origin, start + 1, len(cells))
            yield Row(start + 1, start + reader.line_num, cells)
