"""The analyst's offline step: the same sums as the cloud's, over the masks."""

from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from hushmeter_core import words
from hushmeter_core.runs import Integers, Records, ends, expand
from hushmeter_core.seeds import Seed
from hushmeter_core.words import Words


def seed_ids(runs: Records) -> set[bytes]:
    return {seed.to_bytes(8, "little") for seed in np.unique(runs["seed"]).tolist()}


def mask_sums(
    runs: Records,
    channels: tuple[int, ...],
    seeds: Mapping[bytes, Seed],
    lags: tuple[int, ...] = (0, 0),
) -> Words:
    """For each run, the sum over its slots of the product of the channels' masks."""
    if len(channels) == 1:
        edges = np.stack((runs["first"].astype(np.int64), ends(runs)), axis=1) + lags[0]
        pads = _by_seed(Seed.pads, runs, 0, channels[0], edges, np.arange(len(runs) + 1), seeds)
        return words.subtract(pads[:, 0], pads[:, 1])
    counts = runs["count"].astype(np.int64)
    owners, slots = expand(runs["first"].astype(np.int64), counts)
    starts = np.append(0, np.cumsum(counts))
    left = right = _by_seed(Seed.masks, runs, 0, channels[0], slots + lags[0], starts, seeds)
    is_square = (channels[0], lags[0]) == (channels[1], lags[1]) and all(
        np.array_equal(*runs[name].T) for name in ("seed", "revision")
    )
    if not is_square:
        right = _by_seed(Seed.masks, runs, 1, channels[1], slots + lags[1], starts, seeds)
    return words.group_totals(words.multiply(left, right), owners, len(runs))


def _by_seed(
    derive: Callable[[Seed, int, int, Integers], Words],
    runs: Records,
    factor: int,
    channel: int,
    slots: Integers,
    starts: Integers,
    seeds: Mapping[bytes, Seed],
) -> Words:
    """Call `derive` once for each stretch of runs that share a seed. `starts` indexes `slots`."""
    ids, revisions = runs["seed"][:, factor], runs["revision"][:, factor]
    changes = np.flatnonzero((ids[1:] != ids[:-1]) | (revisions[1:] != revisions[:-1])) + 1
    bounds = [0, *changes.tolist(), len(runs)]
    return np.concatenate(
        [
            derive(
                seeds[int(ids[first]).to_bytes(8, "little")],
                channel,
                int(revisions[first]),
                slots[starts[first] : starts[end]],
            )
            for first, end in pairwise(bounds)
        ]
    )
