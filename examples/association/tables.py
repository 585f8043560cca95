"""Delimited text with a header and a row for each person, as spreadsheets, R and PLINK write it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from examples.association.study import Reals
from hushmeter_core.errors import InputError

MISSING = frozenset({"", ".", "-", "?", "na", "n/a", "#n/a", "nan", "null"})
_STAND_INS = {-9.0, -99.0, -999.0, -9999.0}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
_LOOKS_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}<>]?[\d\s.,']*\d%?")


@dataclass(frozen=True)
class Column:
    where: str
    values: list[str]  # the distinct ones that are not missing, sorted
    codes: NDArray[np.intp]  # for each row its value's place, or -1
    decimal_comma: bool

    def mapped(self, numbers: Sequence[float]) -> Reals:
        return np.array([*numbers, np.nan])[self.codes]

    @property
    def is_text(self) -> bool:
        return not any(_NUMBER.fullmatch(v) or _LOOKS_NUMERIC.fullmatch(v) for v in self.values)

    def numbers(self) -> Reals:
        values = self.values
        if self.decimal_comma and not any("." in value for value in values):
            values = [value.replace(",", ".") for value in values]
        for value in values:
            if not _NUMBER.fullmatch(value):
                raise InputError(
                    f"{self.where} has {value!r}, which is no plain number: write numbers like "
                    "1234.5, and NA where one is missing, or leave the column out"
                )
        numbers = [float(value) for value in values]
        negative = {number for number in numbers if number < 0}
        if negative and negative <= _STAND_INS:
            raise InputError(
                f"{self.where} has {min(negative):g} and no other kind of negative value, so it "
                "seems to mean missing: write NA there, or else add a constant to the column"
            )
        return self.mapped(numbers)


class Table:
    def __init__(self, path: Path, id_column: str | None) -> None:
        self.path, self._id_column = path, id_column
        try:
            text = path.read_text("utf-8-sig").lstrip("\n")
            first = text.partition("\n")[0]
            delimiter = max(",;\t", key=first.count) if set(",;\t") & set(first) else " "
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
        except (UnicodeDecodeError, csv.Error):
            raise InputError(f"{path} is not a table in UTF-8: save it as CSV UTF-8") from None
        if len(rows) < 2:
            raise InputError(f"{path} has no rows: give a header, then a row for each person")
        header = [name.strip() for name in rows[0][1]]
        for line, row in rows:
            if len(row) != len(header):
                raise InputError(
                    f"{path}, line {line}, has {len(row)} cells under a header of {len(header)}: "
                    "start with the header, and give every row all its cells"
                )
        if repeated := [name for name, times in Counter(header).items() if name and times > 1]:
            raise InputError(f"{path} has two columns named {repeated[0]!r}: rename one")
        columns = zip(header, zip(*(row for _, row in rows[1:]), strict=True), strict=True)
        self._cells = {name: cells for name, cells in columns if name}
        self._decimal_comma = delimiter == ";"
        self.people = [str(number) for number in range(1, len(rows))]
        if id_column:
            self.people = [cell.strip() for cell in self._named(id_column)]
            if "" in self.people:
                raise InputError(f"{path} has a row with no {id_column}: give it one, or drop it")

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """Columns by their names, or by patterns like rs*, in the file's order."""
        names, chosen = [name for name in self._cells if name != self._id_column], set[str]()
        for pattern in patterns:
            found = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
            if not found:
                raise self._lacks(pattern)
            chosen.update(found)
        return [name for name in names if name in chosen]

    def column(self, name: str, rows: Sequence[int] | None = None) -> Column:
        cells = self._named(name)
        cells = cells if rows is None else [cells[row] for row in rows]
        tidy = {cell: cell.strip() for cell in set(cells)}
        values = sorted({value for value in tidy.values() if value.lower() not in MISSING})
        places = {value: place for place, value in enumerate(values)}
        codes = np.array([places.get(tidy[cell], -1) for cell in cells], np.intp)
        return Column(f"{self.path}, column {name!r},", values, codes, self._decimal_comma)

    def _named(self, name: str) -> Sequence[str]:
        if name not in self._cells:
            raise self._lacks(name)
        return self._cells[name]

    def _lacks(self, name: str) -> InputError:
        first = ", ".join(list(self._cells)[:8])
        return InputError(f"{self.path} has no column {name!r}: its columns begin with {first}")
