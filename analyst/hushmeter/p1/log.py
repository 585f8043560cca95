"""Reads a `.p1` log: its telegrams, and when each was sent."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

from hushmeter.p1.telegram import Step, build_telegram, crc16
from hushmeter.p1.timeline import Timeline, find_timeline
from hushmeter_core.errors import InputError

_START = re.compile(rb"(?=/[^/()\r\n]*\r\n\s*\d+-\d+:)")
_END = re.compile(rb"\n!([0-9A-Fa-f]{1,4})?")
_ENERGY = re.compile(rb"1-[01]:[12]\.8\.")
_TIME = re.compile(rb"0-0:1\.0\.0(?:\*255)?\((\d{12})([SW]?)\)")
_EXPORT = re.compile(rb"1-[01]:2\.8\.")
_SET_THE_CLOCK = "give --start and --every, and the telegrams' own times are ignored"

# Another meter for a moment, so that the firmware counts the open slot as a gap.
_BREAK = 2 * build_telegram(["0-0:96.1.1(00)", "1-0:1.8.0(000001*kWh)", "1-0:2.8.0(000001*kWh)"])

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
    # A port ends lines with CR LF, which the CRC covers and an editor or a logger may have changed.
    data = re.sub(rb"(?<!\r)\n", b"\r\n", data)
    telegrams = _START.split(data)[1:]
    if not telegrams:
        raise InputError(f"{path} holds no P1 telegram: each starts with a line like /ISK5\\2M550T")
    intact = [_is_intact(telegram) for telegram in telegrams]
    if not any(intact):
        raise InputError(
            f"every telegram in {path} fails its CRC: record the port's bytes unchanged"
        )
    if not _ENERGY.search(data):
        raise InputError(
            f"{path} has no electricity register, 1-0:1.8 or 1-0:2.8: log another port"
        )
    if schedule:
        timeline = Timeline({n: schedule[0] + n * schedule[1] for n in range(len(telegrams))})
    else:
        pairs = zip(telegrams, intact, strict=True)
        timeline = find_timeline([_stamp(t, zone) if whole else None for t, whole in pairs], intact)
    if len(timeline.times) < 2:
        raise InputError(
            f"{path} has no two telegrams with advancing times, and a reading is the "
            f"difference between two: record a longer log, or {_SET_THE_CLOCK}"
        )
    timed = [
        (time, telegrams[index] + (_BREAK if index in timeline.breaks else b""))
        for index, time in sorted(timeline.times.items())
    ]
    return Log(timed, bool(_EXPORT.search(data)), list(_notes(timeline, intact.count(False), zone)))


def _notes(timeline: Timeline, damaged: int, zone: tzinfo) -> Iterator[str]:
    if damaged:
        yield f"Telegrams that are cut short or fail their CRC: {damaged:,}."
    for leap in timeline.leaps:
        before, after = (f"{datetime.fromtimestamp(time, zone):%Y-%m-%d %H:%M}" for time in leap)
        yield (
            f"The log's clock leaps from {before} to {after}, so only its longest part is used. "
            "If the other part's times are right, replay it as a file of its own."
        )
    if timeline.left_out:
        yield (
            f"Telegrams left out, since their time is missing, stuck or out of order: "
            f"{timeline.left_out:,}. If the log has no holes, {_SET_THE_CLOCK}."
        )
    if timeline.holes:
        yield (
            f"Holes in the log: {timeline.holes:,}. If one is a step of the meter's clock instead, "
            "its slot is too low."
        )


def _is_intact(telegram: bytes) -> bool:
    end = _END.search(telegram)
    return bool(end and (not end[1] or int(end[1], 16) == crc16(telegram[: end.start() + 2])))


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
