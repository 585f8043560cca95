"""The analyst's masks against a `hashlib` loop: `python -m bench masks`."""

import hashlib
from collections.abc import Mapping
from functools import partial

import numpy as np

from bench.figures import Cell, Figures, Target, require
from bench.readings import SLOTS_PER_DAY
from bench.timing import timed
from hushmeter.masks import group_mask_sums
from hushmeter_core import _masks, words
from hushmeter_core.runs import SEGMENT, Records, run_type
from hushmeter_core.seeds import Seed
from hushmeter_core.words import Words

FULL_LOG_READINGS = 21
TARGET_RATIO = 3

_LONG_RUN = 1 << 14
_WEEK = 7 * SLOTS_PER_DAY
_REPEATS = 5


def run(figures: Figures, log_readings: int = FULL_LOG_READINGS) -> None:
    readings, rows = 1 << log_readings, list[list[Cell]]()
    long_run = min(_LONG_RUN, readings)
    works = [
        ("squares, one group", readings // long_run, long_run, 2, 1),
        ("a daily profile of a week", readings // _WEEK, _WEEK, 1, SLOTS_PER_DAY),
    ]
    ratios = []
    for work, meters, slots, degree, groups in works:
        seeds = {seed.id: seed for seed in (Seed.generate() for _ in range(meters))}
        loop, blocks = timed(partial(_hashlib_loop, seeds, slots), _REPEATS)
        right = _sums_of(blocks, meters, slots, degree, groups)
        ours = partial(_native_sums, seeds, *_layout(seeds, slots, degree, groups), groups)
        for kernel in reversed(_masks.kernels()):  # the fastest, which is the default, stays
            _masks.use_kernel(kernel)
            seconds, found = timed(ours, _REPEATS)
            require(np.array_equal(found, right), f"the {kernel} kernel")
            scale = 1e9 / (meters * slots)
            rows.append(
                [work, kernel, meters * slots, loop * scale, seconds * scale, loop / seconds]
            )
        ratios.append(loop / seconds)
    figures.add(
        "The analyst's masks, nanoseconds a reading",
        ["work", "Keccak", "readings", "`hashlib` loop", "ours", "ratio"],
        rows,
        "The loop only hashes, eight pads a call. Ours also subtracts, multiplies and sums by "
        f"group. A total needs two pads a run: {_total_seconds(readings, long_run) * 1e6:.0f} "
        f"microseconds for {readings:,} readings in runs of {long_run:,}.",
    )
    work, full = "the analyst's masks, the worse case", log_readings >= FULL_LOG_READINGS
    figures.targets.append(
        Target(work, min(ratios), "at least", TARGET_RATIO, "times a `hashlib` loop", full)
    )


def _hashlib_loop(seeds: Mapping[bytes, Seed], slots: int) -> list[bytes]:
    shake, blocks = hashlib.shake_128, [n.to_bytes(8, "little") for n in range(slots // 8 + 1)]
    prefixes = [seed.secret + b"hushmeter/pad/v1" + bytes(4) for seed in seeds.values()]
    return [shake(prefix + block).digest(128) for prefix in prefixes for block in blocks]


def _sums_of(blocks: list[bytes], meters: int, slots: int, degree: int, groups: int) -> Words:
    pads = words.from_bytes(b"".join(blocks)).reshape(meters, -1, 2)
    masks = words.subtract(pads[:, :slots], pads[:, 1 : slots + 1])
    values = masks if degree == 1 else words.multiply(masks, masks)
    return words.column_totals(values.reshape(-1, groups, 2))


def _layout(
    seeds: Mapping[bytes, Seed], slots: int, degree: int, groups: int
) -> tuple[Records, Records]:
    runs = np.zeros(len(seeds), run_type(degree))
    runs["count"], runs["seed"] = slots, np.frombuffer(b"".join(seeds), "<u8")[:, None]
    segments = [(n, 1, n % groups) for n in range(slots)] if groups > 1 else [(0, slots, 0)]
    return runs, np.array(segments, SEGMENT)


def _native_sums(
    seeds: Mapping[bytes, Seed], runs: Records, segments: Records, groups: int
) -> Words:
    sums = np.zeros((groups, 2), np.uint64)
    group_mask_sums(sums, runs, segments, (0,) * runs["seed"].shape[1], seeds)
    return sums


def _total_seconds(readings: int, slots: int) -> float:
    seeds = {seed.id: seed for seed in (Seed.generate() for _ in range(readings // slots))}
    seconds, found = timed(partial(_native_sums, seeds, *_layout(seeds, slots, 1, 1), 1), _REPEATS)
    right = sum(seed.pad(0, 0, 0) - seed.pad(0, 0, slots) for seed in seeds.values())
    require(words.total(found) == right % words.MODULUS, "a total of masks")
    return seconds
