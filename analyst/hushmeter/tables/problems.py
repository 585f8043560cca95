"""The parts that messages about a file have in common."""

from pathlib import Path

from hushmeter_core.errors import InputError

_LONGEST_QUOTE = 60


def place(path: Path, line: int) -> str:
    return f"{path}, line {line}"


def problem(path: Path, line: int, message: str) -> InputError:
    return InputError(f"{place(path, line)}: {message}")


def quoted(text: str) -> str:
    """A cell as it is safe to print: short, with control characters escaped."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")
