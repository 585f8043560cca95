"""Works out when each telegram of a `.p1` log was sent."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from hushmeter.p1.telegram import Step, crc16
from hushmeter_core.errors import InputError

_START = re.compile(rb"(?=/[A-Za-z]{3}[0-9A-Za-z])")
_END = re.compile(rb"!([0-9A-Fa-f]{1,4})?")
_TIME = re.compile(rb"0-0:1\.0\.0(?:\*255)?\((\d{12})([SW]?)\)")
_EXPORT = re.compile(rb"1-[01]:2\.8\.")
_SET_THE_CLOCK = "give --start and --every, and the telegrams' own times are ignored"

# Telegrams this close share one setting of the clock; the firmware allows for three times as much.
_BURST_SECONDS = 10


@dataclass
class Log:
    telegrams: list[tuple[int, bytes]]  # UTC seconds, ascending
    has_export: bool
    notes: list[str]

    def steps(self, meter: str, interval: int) -> list[Step]:
        """A burst never spans a boundary, or the end of the window after one."""

        def phase(time: int) -> tuple[int, bool]:
            return time // interval, time % interval > interval // 10

        steps: list[Step] = []
        for time, telegram in self.telegrams:
            if (
                steps
                and time - steps[-1][0] < _BURST_SECONDS
                and phase(time) == phase(steps[-1][0])
            ):
                steps[-1][1][meter] += telegram
            else:
                steps.append((time, {meter: telegram}))
        return steps


def read_log(path: Path, zone: tzinfo, schedule: tuple[int, int] | None = None) -> Log:
    """`schedule` is the first telegram's time and the seconds between them, if the user knows."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): check the path") from None
    if b"\r" not in data:  # an editor or a logger has changed the line ends that the CRC covers
        data = data.replace(b"\n", b"\r\n")
    telegrams = _START.split(data.replace(b"?sync\n", b""))[1:]
    if not telegrams:
        raise InputError(f"{path} holds no P1 telegram: each starts with a line like /ISK5\\2M550T")
    notes = []
    if schedule:
        times = {index: schedule[0] + index * schedule[1] for index in range(len(telegrams))}
    else:
        intact = [_is_intact(telegram) for telegram in telegrams]
        stamps = [
            _stamp(t, zone) if whole else None for t, whole in zip(telegrams, intact, strict=True)
        ]
        times = _timeline(stamps)
        if not any(intact):
            raise InputError(
                f"every telegram in {path} fails its CRC: record the port's bytes unchanged"
            )
        if len(times) < 2:
            raise InputError(
                f"{path} has no two telegrams with advancing times, and a reading is the "
                f"difference between two: record a longer log, or {_SET_THE_CLOCK}"
            )
        if damaged := intact.count(False):
            notes.append(f"{damaged:,} telegrams are cut short or fail their CRC.")
        if untimed := sum(whole and index not in times for index, whole in enumerate(intact)):
            notes.append(
                f"Left out {untimed:,} telegrams whose time is missing, stuck or out of order. "
                f"If the log has no holes, {_SET_THE_CLOCK}."
            )
    timed = [(time, telegrams[index]) for index, time in sorted(times.items())]
    return Log(timed, bool(_EXPORT.search(data)), notes)


def _is_intact(telegram: bytes) -> bool:
    end = _END.search(telegram)
    return bool(end and (not end[1] or int(end[1], 16) == crc16(telegram[: end.start() + 1])))


def _stamp(telegram: bytes, zone: tzinfo) -> int | None:
    """A final S or W says summer or winter time, which settles the hour that comes twice."""
    if not (found := _TIME.search(telegram)):
        return None
    try:
        local = datetime.strptime(f"20{found[1].decode()}", "%Y%m%d%H%M%S").replace(tzinfo=zone)
    except ValueError:
        return None
    if not found[2]:
        return int(local.timestamp())
    winter = (local.utcoffset() or timedelta()) - (local.dst() or timedelta())
    offset = winter + timedelta(hours=found[2] == b"S")
    return int((local.replace(tzinfo=UTC) - offset).timestamp())


def _timeline(stamps: Sequence[int | None]) -> dict[int, int]:
    """Believe the longest advancing sequence of times. Place the rest only where they fit."""
    times = _longest_advancing(stamps)
    spans = [(i, j, times[j] - times[i]) for i, j in pairwise(sorted(times))]
    if steps := [seconds for i, j, seconds in spans if j == i + 1]:
        usual = median_low(steps)
        for i, j, seconds in spans:
            if 2 * abs(seconds - (j - i) * usual) < usual:
                times |= {k: times[i] + (k - i) * seconds // (j - i) for k in range(i + 1, j)}
    return times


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
