"""Recognises the headers of a table with a column for each part of the day."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hushmeter.tables.clock import DAY
from hushmeter.tables.dates import time_of_day
from hushmeter.tables.when import start_of_range

_FEWEST = 4
_NUMBERED = re.compile(r"(\D{0,24}?)(\d{1,4})(\D{0,12})")
# pandas calls the second 01:00 column 01:00.1.
_DECORATED_CLOCK = re.compile(r"\D{0,24}?(\d\d?:\d\d(?::\d\d)?)(?:\.\d|\D{0,12})")
_STEPS = (3600, 1800, 900, 600, 300, 60)


@dataclass(frozen=True)
class SlotColumns:
    """Column `indices[i]` is labelled `labels[i]` seconds after midnight."""

    indices: list[int]
    labels: list[int]
    step: int
    numbered: bool = False
    ranges: bool = False

    @property
    def marks_ends(self) -> bool:
        """Whether the labels run up to 24:00, rather than from 00:00."""
        return not self.ranges and max(self.labels) == DAY and min(self.labels) > 0


def find_slot_columns(headers: Sequence[str]) -> SlotColumns | None:
    return (_clocked(headers) or _numbered(headers)) if len(headers) > _FEWEST else None


def _clocked(headers: Sequence[str]) -> SlotColumns | None:
    clocks = {i: seconds for i, name in enumerate(headers) if (seconds := _clock(name)) is not None}
    if len(set(clocks.values())) < _FEWEST:
        return None
    ranges = all(start_of_range(headers[index]) != headers[index] for index in clocks)
    return _labelled(clocks, ranges)


def _labelled(clocks: dict[int, int], ranges: bool = False) -> SlotColumns:
    labels = list(clocks.values())
    step = Counter(b - a for a, b in pairwise(sorted(set(labels)))).most_common(1)[0][0]
    if not ranges and labels[0] == step and labels[-1] == 0:
        labels[-1] = DAY
    return SlotColumns(list(clocks), labels, step, ranges=ranges)


def _clock(header: str) -> int | None:
    header = start_of_range(header)
    if (seconds := time_of_day(header)) is not None:
        return seconds
    match = _DECORATED_CLOCK.fullmatch(header)
    return time_of_day(match[1]) if match else None


def _numbered(headers: Sequence[str]) -> SlotColumns | None:
    """Such as hh_0 to hh_47, P1 to P50 with room for the long day, or 0030 to 2400."""
    families: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for index, header in enumerate(headers):
        if match := _NUMBERED.fullmatch(header.lower()):
            families[match[1], match[3]][index] = int(match[2])
    (prefix, _), family = max(
        families.items(), key=lambda each: len(each[1]), default=(("", ""), {})
    )
    numbers = sorted(family.values())
    if len(numbers) < 24 or re.search("meter|house|home|customer|client|site|user|mac|mt", prefix):
        return None
    for step in _STEPS:
        counted = numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        if counted and len(numbers) * step in (DAY, DAY + 3600):
            labels = [(number - numbers[0]) * step for number in family.values()]
            return SlotColumns(list(family), labels, step, numbered=True)
        clocks = {index: n // 100 * 3600 + n % 100 * 60 for index, n in family.items()}
        if sorted(each % DAY for each in clocks.values()) == list(range(0, DAY, step)):
            return _labelled(clocks)
    return None
