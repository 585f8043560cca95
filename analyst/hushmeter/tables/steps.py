"""How long each reading lasts, in a file that gives one time for each."""

from datetime import UTC, datetime, time

import numpy as np

from hushmeter.tables.batch import Integers, Job
from hushmeter.tables.clock import YEAR_9000
from hushmeter.tables.problems import duration, quoted
from hushmeter.tables.sheet import Codes, Mask, TextColumn

SECOND_BITS = 38  # enough for the year 9999

# Fewer evenly spaced readings than this may well be stray ones, such as corrections.
_TELLING_IN_A_FILE = 6
_TELLING_IN_A_RUN = 24
_HOUR = 3600


def find_lengths(
    column: TextColumn, seconds: Integers, groups: Codes, needed: Mask, job: Job
) -> Integers:
    """A slot's length, unless the group's usual gap is shorter. Coarser readings are refused."""
    if job.hints.step:
        return np.broadcast_to(np.int64(job.hints.step), seconds.shape)
    keys = groups.astype(np.int64) << SECOND_BITS
    keys |= np.maximum(seconds, 0)
    keys = keys[seconds >= 0]
    keys.sort(kind="stable")
    gaps = np.diff(keys)
    within = (gaps > 0) & (keys[1:] ^ keys[:-1] < 2**SECOND_BITS)
    gaps, keys = gaps[within], keys[1:][within]
    if not len(gaps):
        return np.broadcast_to(np.int64(job.interval), seconds.shape)
    if (at := _coarse_gap(column, gaps, keys, job)) is not None:
        group, second = divmod(int(keys[at]), 2**SECOND_BITS)
        row = int(np.argmax((groups == group) & (seconds == second)))
        step = int(gaps[at])
        raise column.row_problem(
            row,
            f"at {quoted(column.text_at(row))}, {too_coarse(step, job.interval)} If they are "
            f"single slots with gaps between, say so with --step {duration(job.interval)}.",
        )
    if gaps.min() >= job.interval:
        return np.broadcast_to(np.int64(job.interval), seconds.shape)
    steps = _usual_gaps(gaps, keys >> SECOND_BITS, int(groups.max()) + 1)
    off_grid = np.zeros(len(steps), np.bool_)
    off_grid[groups[needed & (seconds % job.interval != 0)]] = True
    # Blanks off the grid make a step only if it is one that could fill a slot.
    steps[(steps > job.interval) | (~off_grid & (job.interval % steps != 0))] = job.interval
    return steps[groups]


def too_coarse(step: int, interval: int) -> str:
    fitting = (
        f"made with --interval {duration(step)}" if 86_400 % step == 0 else "with longer slots"
    )
    cure = f", or import into a deployment {fitting}" if step <= 86_400 else ""
    return (
        f"the readings last {duration(step)}, and cannot be split into slots of "
        f"{duration(interval)}. Export finer readings{cure}."
    )


def is_regular(gaps: Integers) -> bool:
    """Whether most gaps are about the smallest. Days and months differ a little in length."""
    smallest = int(gaps.min())
    slack = smallest // 8 if smallest >= 23 * 3600 else 0
    return bool(2 * (gaps <= smallest + slack).sum() > len(gaps))


def _coarse_gap(column: TextColumn, gaps: Integers, keys: Integers, job: Job) -> int | None:
    """Where the readings are evidently further apart than the slots, if anywhere."""
    wide = np.flatnonzero(gaps > job.interval)
    # In the tidy layout a row is one slot, so it takes a long run at a meter's pace to doubt that.
    tidy = column.header.lower() == "ts" and all(":" in text for text in column.texts if text)
    if len(wide) == len(gaps) and is_regular(gaps):
        most = np.unique(keys >> SECOND_BITS, return_counts=True)[1].max() + 1
        if most >= _TELLING_IN_A_FILE and not tidy:
            return int(np.argmax(gaps == np.sort(gaps)[len(gaps) // 2]))
        if most > 2:
            job.note(
                f"The readings are {duration(int(gaps.min()))} apart. Each was taken as one slot "
                f"of {duration(job.interval)}, with gaps between."
            )
    # One meter among many, or one stretch of a meter's, may be coarse too.
    goes_on = (gaps[wide[1:]] == gaps[wide[:-1]]) & (np.diff(keys[wide]) == gaps[wide[1:]])
    starts = np.flatnonzero(np.append(True, ~goes_on))
    long = np.diff(starts, append=len(wide)) >= _TELLING_IN_A_RUN - 1
    for at in wide[starts[long]].tolist():
        if not tidy or _is_a_meters_pace(int(gaps[at]), int(keys[at]) % 2**SECOND_BITS, job):
            return int(at)
    return None


def _is_a_meters_pace(gap: int, second: int, job: Job) -> bool:
    """Meters sum over an hour or less, or from midnight to midnight."""
    clocks = (datetime.fromtimestamp(min(second, YEAR_9000), zone) for zone in (UTC, job.zone))
    return gap <= _HOUR or (gap >= 23 * _HOUR and any(each.time() == time() for each in clocks))


def _usual_gaps(gaps: Integers, owners: Integers, count: int) -> Integers:
    """Each group's most common gap, the smallest of equals; the file's, for a lone reading."""
    pairs, counts = np.unique(owners << SECOND_BITS | gaps, return_counts=True)
    owners, gaps = np.divmod(pairs, 2**SECOND_BITS)
    best_first = np.lexsort((gaps, -counts))
    steps = np.full(count, gaps[best_first[0]])
    groups, first = np.unique(owners[best_first], return_index=True)
    steps[groups] = gaps[best_first][first]
    return steps
