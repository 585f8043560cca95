"""A file's cells as text, held so that each distinct text is stored and parsed once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hushmeter.tables.problems import problem
from hushmeter_core.errors import InputError


@dataclass(frozen=True)
class TextColumn:
    """Row i holds `texts[codes[i]]`. Texts come in order of first appearance."""

    path: Path
    header: str
    texts: list[str]
    codes: NDArray[np.uint32]
    lines: NDArray[np.uint32]

    def line_of(self, code: int) -> int:
        return int(self.lines[np.argmax(self.codes == code)])

    def problem(self, code: int, message: str) -> InputError:
        """An error at the first line that holds `texts[code]`."""
        return problem(self.path, self.line_of(code), message)

    def row_problem(self, row: int, message: str) -> InputError:
        return problem(self.path, int(self.lines[row]), message)

    def text_at(self, row: int) -> str:
        return self.texts[int(self.codes[row])]


@dataclass(frozen=True)
class Sheet:
    """The columns under a header. `title` is whatever stood above it."""

    path: Path
    title: str
    header_line: int
    separator: str
    columns: list[TextColumn]

    def header_problem(self, message: str) -> InputError:
        return problem(self.path, self.header_line, message)
