"""The labels that went into a term, as runs of slots."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushmeter_cloud.factors import Factor
from hushmeter_cloud.window import Flags
from hushmeter_core.answer import Labels
from hushmeter_core.runs import Integers, Records, coalesce, run_type

_RUN_KEYS = ("meter", "seed", "revision")
_SLOT_BITS = np.uint64(32)


def labels_of(factors: Sequence[Factor], cells: Flags, slots: Integers) -> Labels:
    sheets = [
        (factor.overlay.view(factor.sheet.seed), factor.overlay.view(factor.sheet.revision))
        for factor in factors
    ]
    rows, firsts, counts = run_edges(cells, [array for sheet in sheets for array in sheet])
    starts = rows, firsts
    runs = np.zeros(len(rows), run_type(len(factors)))
    runs["meter"], runs["first"], runs["count"] = rows, slots[firsts], counts
    for position, (seeds, revisions) in enumerate(sheets):
        runs["seed"][:, position] = seeds[starts]
        runs["revision"][:, position] = revisions[starts]
    lags = tuple(factor.overlay.lag for factor in factors)
    return Labels(tuple(factor.channel for factor in factors), lags, runs.tobytes())


def run_edges(cells: Flags, arrays: Sequence[NDArray[Any]]) -> tuple[Integers, Integers, Integers]:
    """The row, first column and length of each stretch of cells in which no array changes."""
    continues = np.zeros((cells.shape[0], cells.shape[1] + 1), np.bool_)
    continues[:, 1:-1] = cells[:, 1:] & cells[:, :-1]
    for array in {id(array): array for array in arrays}.values():  # a power repeats its factor's
        continues[:, 1:-1] &= array[:, 1:] == array[:, :-1]
    starts = np.flatnonzero(cells & ~continues[:, :-1])
    rows, firsts = np.divmod(starts, cells.shape[1])
    return rows, firsts, np.flatnonzero(cells & ~continues[:, 1:]) - starts + 1


def runs_of(labels: Labels) -> Records:
    return np.frombuffer(labels.runs, run_type(len(labels.channels)))


def joined(parts: Iterable[Labels]) -> list[Labels]:
    """With each meter's runs in order, and as long as they can be: a run costs two pads."""
    found: dict[tuple[tuple[int, ...], tuple[int, ...]], list[bytes]] = defaultdict(list)
    for part in parts:
        if part.runs:
            found[part.channels, part.lags].append(part.runs)
    result = []
    for (channels, lags), packed in found.items():
        runs = np.frombuffer(b"".join(packed), run_type(len(channels)))
        # One key sorts faster than two, the more so as each part is in order already.
        order = runs["meter"].astype(np.uint64) << _SLOT_BITS | runs["first"]
        ordered = runs.take(order.argsort(kind="stable"))
        result.append(Labels(channels, lags, coalesce(ordered, _RUN_KEYS).tobytes()))
    return result
