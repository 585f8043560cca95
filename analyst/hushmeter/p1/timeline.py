"""Which of a log's times to believe."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

LONGEST_HOLE_DAYS = 27  # past this, a clock that is months off is likelier than a logger's pause


@dataclass
class Timeline:
    """Telegrams are known by their position in the log."""

    times: dict[int, int]
    left_out: int = 0
    leaps: list[tuple[int, int]] = field(default_factory=list)  # between two times, months apart
    holes: int = 0  # in a steady rhythm; each may as well be a step of the clock
    breaks: set[int] = field(default_factory=set)  # after these, the time that passed is unknown


def find_timeline(stamps: Sequence[int | None], intact: Sequence[bool]) -> Timeline:
    """Believe the longest advancing sequence of times. Place the rest only where they fit."""
    advancing = sorted(_longest_advancing(stamps).items())
    cuts = [
        position
        for position in range(1, len(advancing))
        if advancing[position][1] - advancing[position - 1][1] > LONGEST_HOLE_DAYS * 86_400
    ]
    believed = max((advancing[a:b] for a, b in pairwise([0, *cuts, len(advancing)])), key=len)
    timeline = Timeline(
        dict(believed), leaps=[(advancing[c - 1][1], advancing[c][1]) for c in cuts]
    )
    spans = [(i, j, later - time) for (i, time), (j, later) in pairwise(believed)]
    usual = median_low([seconds for i, j, seconds in spans if j == i + 1] or [0])
    holes = 0
    for i, j, seconds in spans:
        if 2 * abs(seconds - (j - i) * usual) < usual:
            start = timeline.times[i]
            timeline.times |= {k: start + (k - i) * seconds // (j - i) for k in range(i + 1, j)}
        elif any(intact[i + 1 : j]):
            timeline.breaks.add(i)
        else:
            holes += seconds > (j - i + 2) * usual
    timeline.holes = holes if 10 * holes <= len(spans) else 0
    timeline.left_out = sum(whole and i not in timeline.times for i, whole in enumerate(intact))
    return timeline


def _longest_advancing(stamps: Sequence[int | None]) -> dict[int, int]:
    """Of equal times the first counts, since a clock is right at the moment that it sticks."""
    ends: list[tuple[int, int]] = []  # for each length, the earliest time that ends it, and where
    before: dict[int, tuple[int, int] | None] = {}
    for index, stamp in enumerate(stamps):
        if stamp is not None:
            length = bisect_left(ends, (stamp, -1))
            if length == len(ends) or ends[length][0] != stamp:
                ends[length : length + 1] = [(stamp, index)]
                before[index] = ends[length - 1] if length else None
    times, link = {}, ends[-1] if ends else None
    while link:
        times[link[1]], link = link[0], before[link[1]]
    return times
