"""The analyst's offline step: the same sums as the cloud's, over the masks."""

from collections.abc import Mapping

import numpy as np

from hushmeter_core import _masks
from hushmeter_core.runs import SEGMENT, Integers, Records, ends
from hushmeter_core.seeds import MAX_SLOT, Seed, label_field, stream_number
from hushmeter_core.words import Words

_NATIVE_SEGMENT = SEGMENT.newbyteorder("=")


def seed_ids(runs: Records) -> set[bytes]:
    return set(_ids(runs["seed"]))


def mask_sums(
    runs: Records,
    channels: tuple[int, ...],
    seeds: Mapping[bytes, Seed],
    lags: tuple[int, ...] = (0, 0),
) -> Words:
    """For each run, the sum over its slots of the product of the channels' masks."""
    sums = np.zeros((len(runs), 2), np.uint64)
    _masks.by_group(sums, _spans(runs), None, *_factors(runs, channels, seeds, lags))
    return sums


def group_mask_sums(
    into: Words,
    runs: Records,
    segments: Records,
    channels: tuple[int, ...],
    seeds: Mapping[bytes, Seed],
    lags: tuple[int, ...] = (0, 0),
) -> None:
    """Add the product of the channels' masks in each slot of the runs to that slot's group.

    A slot outside the segments counts for nothing.
    """
    if into.dtype != np.uint64 or into.shape[1:] != (2,):
        raise TypeError("the sums must be uint64 of shape (groups, 2)")
    _masks.by_group(into, _spans(runs), _packed(segments), *_factors(runs, channels, seeds, lags))


def count_by_group(into: Integers, runs: Records, segments: Records) -> None:
    """Add one for each slot of the runs to that slot's group, if it has one."""
    if into.dtype != np.int64 or into.ndim != 1:
        raise TypeError("the counts must be int64 of shape (groups,)")
    _masks.count_by_group(into, _spans(runs), _packed(segments))


def _factors(
    runs: Records, channels: tuple[int, ...], seeds: Mapping[bytes, Seed], lags: tuple[int, ...]
) -> list[tuple[tuple[bytes, ...], bytes, int]]:
    factors = []
    for factor, channel in enumerate(channels):
        if (lag := lags[factor]) and len(runs):
            label_field("slot", int(runs["first"].min()) + lag, MAX_SLOT)
            label_field("slot", int(ends(runs).max()) - 1 + lag, MAX_SLOT)
        secrets = tuple([seeds[seed].secret for seed in _ids(runs["seed"][:, factor])])
        numbers = runs["revision"][:, factor].astype(np.uint32) << 16 | stream_number(channel, 0)
        factors.append((secrets, numbers.tobytes(), lag))
    return factors


def _ids(column: Records) -> list[bytes]:
    ids: list[bytes] = column.ravel().view("V8").tolist()
    return ids


def _spans(runs: Records) -> bytes:
    spans = np.empty((len(runs), 2), np.uint32)
    spans[:, 0], spans[:, 1] = runs["first"], runs["count"]
    return spans.tobytes()


def _packed(segments: Records) -> bytes:
    return segments.astype(_NATIVE_SEGMENT, copy=False).tobytes()
