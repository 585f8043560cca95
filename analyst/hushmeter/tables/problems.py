"""The parts that messages about a file have in common."""

from dataclasses import dataclass

import numpy as np

from hushmeter_core.errors import InputError

_LONGEST_QUOTE = 60


@dataclass(frozen=True)
class Origin:
    """A file, or a sheet of one. `stem` names its meter if nothing else does."""

    name: str
    stem: str
    counts_in: str = "line"

    def place(self, line: int) -> str:
        return f"{self.name}, {self.counts_in} {line}"

    def problem(self, line: int, message: str) -> InputError:
        return InputError(f"{self.place(line)}: {message}")

    def refusal(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}")


def quoted(text: str) -> str:
    """A cell as it is safe to print: short, with control characters escaped."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def instant(seconds: int) -> str:
    return f"{np.datetime64(int(seconds), 's')}Z"


def duration(seconds: int) -> str:
    """As --interval and --step take it."""
    units = ((86_400, "d"), (3600, "h"), (60, "m"), (1, "s"))
    return next(f"{seconds // size}{unit}" for size, unit in units if not seconds % size)


def were(count: int, noun: str) -> str:
    return f"{count:,} {noun}{' was' if count == 1 else 's were'}"
