"""Choices among wires: by a condition, or the largest or smallest."""

from collections.abc import Sequence

from hushmeter_core.errors import InputError
from hushmeter_core.multikey.circuit import Wire, total


def choose(condition: Wire, then: Wire | int, otherwise: Wire | int) -> Wire:
    if condition.low < 0 or condition.high > 1:
        raise InputError("a condition must be 0 or 1: use a comparison")
    chosen = condition * (then - otherwise) + otherwise
    # The arithmetic alone would triple the range at each level of a tournament.
    lows, highs = zip(*map(range_of, (then, otherwise)), strict=True)
    return Wire(lambda values, _: values[0], [chosen], chosen.key, min(lows), max(highs))


def arg_max(wires: Sequence[Wire]) -> tuple[Wire, Wire]:
    """The largest and the first index that has it, by a tournament. Each costs only if used."""
    if not wires:
        raise InputError("there is no largest of no wires")
    entries: list[tuple[Wire, Wire | int]] = [(each, at) for at, each in enumerate(wires)]
    while len(entries) > 1:
        winners: list[tuple[Wire, Wire | int]] = []
        for (x, i), (y, j) in zip(entries[::2], entries[1::2], strict=False):
            first = x >= y
            winners.append((choose(first, x, y), choose(first, i, j)))
        entries = winners + entries[2 * len(winners) :]
    largest, index = entries[0]
    return largest, index if isinstance(index, Wire) else largest * 0


def arg_min(wires: Sequence[Wire]) -> tuple[Wire, Wire]:
    largest, index = arg_max([-each for each in wires])
    return -largest, index


def maximum(wires: Sequence[Wire]) -> Wire:
    return arg_max(wires)[0]


def minimum(wires: Sequence[Wire]) -> Wire:
    return arg_min(wires)[0]


def count_above(wires: Sequence[Wire], threshold: Wire | int) -> Wire:
    return total(each > threshold for each in wires)


def range_of(value: Wire | int) -> tuple[int, int]:
    return (value.low, value.high) if isinstance(value, Wire) else (value, value)
