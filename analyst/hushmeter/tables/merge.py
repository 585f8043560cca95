"""Joins batches into one table: drops repeats, refuses contradictions, and counts."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hushmeter.tables.batch import MISSING, OUT_OF_RANGE, ROUNDED, Batch, Measurement
from hushmeter.tables.model import Column, Household, Summary, Table
from hushmeter.tables.problems import place, problem, quoted
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError

_Source = tuple[Batch, Measurement]
_SLOT_BITS = 32
_SLOT_MASK = 2**_SLOT_BITS - 1


def merge(batches: Sequence[Batch], interval: int) -> Table:
    cohorts = _cohorts(batches)
    meters = list(dict.fromkeys(name for batch in batches for name in batch.meters.names))
    sources: dict[Channel, list[_Source]] = {}
    for batch in batches:
        for measurement in batch.measurements:
            sources.setdefault(measurement.channel, []).append((batch, measurement))

    channels = sorted(sources, key=lambda channel: channel.id)
    counts: Counter[str] = Counter()
    columns: list[dict[str, Column]] = [{} for _ in meters]
    for channel in channels:
        keys, values = _readings(sources[channel], meters, interval, counts)
        for meter, column in _by_meter(keys, values):
            columns[meter][channel.name] = column

    households = [
        Household(meter, cohorts.get(meter), own)
        for meter, own in zip(meters, columns, strict=True)
        if own
    ]
    summary = Summary(
        rows=sum(len(batch.lines) for batch in batches),
        first_out_of_range=_first_out_of_range(batches),
        column_notes=tuple(dict.fromkeys(note for each in batches for note in each.column_notes)),
        **counts,
    )
    return Table(households, channels, summary)


def _cohorts(batches: Sequence[Batch]) -> dict[str, str]:
    first_seen: dict[str, tuple[str, Batch, int]] = {}
    for batch in batches:
        if batch.cohorts is None:
            continue
        pairs = batch.meters.codes.astype(np.int64) * len(batch.cohorts.names) + batch.cohorts.codes
        for row in np.sort(np.unique(pairs, return_index=True)[1]):
            meter = batch.meters.names[batch.meters.codes[row]]
            cohort = batch.cohorts.names[batch.cohorts.codes[row]]
            if not (meter and cohort):
                continue
            line = int(batch.lines[row])
            other, other_batch, other_line = first_seen.setdefault(meter, (cohort, batch, line))
            if other != cohort:
                raise problem(
                    batch.path,
                    line,
                    f"meter {quoted(meter)} is in cohort {quoted(cohort)} here, but in "
                    f"{quoted(other)} at {place(other_batch.path, other_line)}. "
                    "Give it one cohort.",
                )
    return {meter: cohort for meter, (cohort, _, _) in first_seen.items()}


def _readings(
    sources: list[_Source], meters: list[str], interval: int, counts: Counter[str]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """One channel's keys (meter, then slot), ascending and unique, and their values."""
    number_of = {meter: number for number, meter in enumerate(meters)}
    keys = np.concatenate([_keys(batch, number_of) for batch, _ in sources])
    states = np.concatenate([each.states for _, each in sources])
    rows = np.argsort(keys, kind="stable")
    rows = rows[states[rows] != MISSING]
    counts["missing"] += len(keys) - len(rows)
    keys, states = keys[rows], states[rows]
    values = np.concatenate([each.values for _, each in sources])[rows]

    in_range = states != OUT_OF_RANGE
    repeats = keys[1:] == keys[:-1]
    clashes = repeats & ((values[1:] != values[:-1]) | (in_range[1:] != in_range[:-1]))
    if clashes.any():
        at = int(np.argmax(clashes))
        raise _clash(sources, int(rows[at]), int(rows[at + 1]), interval)

    kept = in_range.copy()
    kept[1:] &= ~repeats
    counts["readings"] += int(kept.sum())
    counts["rounded"] += int((kept & (states == ROUNDED)).sum())
    counts["repeated"] += int((in_range & ~kept).sum())
    counts["out_of_range"] += int((~in_range).sum())
    return (keys, values) if kept.all() else (keys[kept], values[kept])


def _keys(batch: Batch, number_of: dict[str, int]) -> NDArray[np.int64]:
    numbers = np.array([number_of[name] for name in batch.meters.names], np.int64)
    keys = (numbers << _SLOT_BITS)[batch.meters.codes]
    keys |= batch.slots
    return keys


def _by_meter(keys: NDArray[np.int64], values: NDArray[np.int64]) -> Iterator[tuple[int, Column]]:
    slots = keys & _SLOT_MASK
    start = 0
    while start < len(keys):
        meter = int(keys[start]) >> _SLOT_BITS
        end = int(np.searchsorted(keys, (meter + 1) << _SLOT_BITS))
        yield meter, Column(slots[start:end], values[start:end])
        start = end


def _clash(sources: list[_Source], first: int, second: int, interval: int) -> InputError:
    other_batch, other_cells, other_row = _locate(sources, first)
    batch, cells, row = _locate(sources, second)
    meter = batch.meters.names[batch.meters.codes[row]]
    start = np.datetime64(int(batch.slots[row]) * interval, "s")
    return problem(
        batch.path,
        int(batch.lines[row]),
        f"{cells.channel.name} of meter {quoted(meter)} at {start}Z is {_shown(cells, row)} here, "
        f"but {_shown(other_cells, other_row)} at "
        f"{place(other_batch.path, int(other_batch.lines[other_row]))}. Remove the wrong one.",
    )


def _locate(sources: list[_Source], row: int) -> tuple[Batch, Measurement, int]:
    """Trace a row of the concatenated sources back to its own."""
    for batch, measurement in sources:
        if row < len(batch.lines):
            return batch, measurement, row
        row -= len(batch.lines)
    raise IndexError(row)


def _shown(cells: Measurement, row: int) -> str:
    if cells.states[row] == OUT_OF_RANGE:
        return "out of range"
    return _decimal(int(cells.values[row]), cells.channel)


def _decimal(scaled: int, channel: Channel) -> str:
    return f"{channel.unscaled(scaled).normalize():f}"


def _first_out_of_range(batches: Sequence[Batch]) -> str:
    for batch in batches:
        firsts = [
            (int(np.argmax(each.states == OUT_OF_RANGE)), each.channel)
            for each in batch.measurements
            if OUT_OF_RANGE in each.states
        ]
        if firsts:
            row, channel = min(firsts, key=lambda first: first[0])
            low, high = _decimal(channel.minimum, channel), _decimal(channel.maximum, channel)
            where = place(batch.path, int(batch.lines[row]))
            return f"{where} ({channel.name} ranges from {low} to {high})"
    return ""
