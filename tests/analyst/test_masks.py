"""The native sums of masks, against one `hashlib` call for each pad."""

from math import prod

import numpy as np
import pytest

from hushmeter.masks import count_by_group, group_mask_sums, mask_sums, seed_ids
from hushmeter_core import _masks, words
from hushmeter_core.errors import RangeError
from hushmeter_core.runs import SEGMENT, run_type
from hushmeter_core.seeds import Seed

SEEDS = {seed.id: seed for seed in (Seed(bytes([n]) * 32) for n in range(3))}
IDS = np.frombuffer(b"".join(SEEDS), "<u8")
GROUPS = 5
TERMS = [((3,), (0,)), ((3,), (-9,)), ((3, 3), (0, 0)), ((3, 3), (0, 1)), ((0, 0x8001), (4, -9))]


@pytest.fixture(params=_masks.kernels(), autouse=True)
def kernel(request):
    _masks.use_kernel(request.param)
    yield
    _masks.use_kernel(_masks.kernels()[0])


def random_runs(random, factors, origin):
    runs = np.zeros(30, run_type(factors))
    runs["first"], runs["count"] = origin + random.integers(0, 150, 30), random.integers(1, 90, 30)
    runs["first"][1] = runs["first"][0] + runs["count"][0]  # one run continues another
    runs["seed"] = random.choice(IDS, (30, factors), p=[0.8, 0.1, 0.1])
    runs["revision"] = random.choice([0, 0, 0, 0xFFFF], (30, factors))
    return runs


def random_segments(random, origin):
    edges = origin + 10 + np.sort(random.choice(200, 40, replace=False))
    segments = np.zeros(39, SEGMENT)
    segments["first"], segments["count"] = edges[:-1], np.diff(edges)
    segments["group"] = random.integers(0, GROUPS, 39)
    return segments[random.random(39) < 0.7]


def slots_of(record):
    return range(int(record["first"]), int(record["first"]) + int(record["count"]))


def product(run, slot, channels, lags):
    return prod(
        SEEDS[int(seed).to_bytes(8, "little")].mask(channel, revision, slot + lag)
        for seed, revision, channel, lag in zip(
            run["seed"], run["revision"], channels, lags, strict=True
        )
    )


@pytest.mark.parametrize("origin", [9, 2**32 - 400])
@pytest.mark.parametrize(("channels", "lags"), TERMS)
def test_sums_by_run_and_by_group(channels, lags, origin):
    random = np.random.default_rng(origin)
    runs, segments = random_runs(random, len(channels), origin), random_segments(random, origin)
    group_of = {slot: segment["group"] for segment in segments for slot in slots_of(segment)}
    by_run, by_group, counts = [0] * len(runs), [2**128 - 1] * GROUPS, [7] * GROUPS
    sums, counted = words.from_ints(by_group), np.array(counts)
    for index, run in enumerate(runs):
        for slot in slots_of(run):
            value = product(run, slot, channels, lags)
            by_run[index] += value
            if slot in group_of:
                by_group[group_of[slot]] += value
                counts[group_of[slot]] += 1

    group_mask_sums(sums, runs, segments, channels, SEEDS, lags)
    count_by_group(counted, runs, segments)
    assert np.array_equal(sums, words.from_ints(by_group))
    assert counted.tolist() == counts
    assert np.array_equal(mask_sums(runs, channels, SEEDS, lags), words.from_ints(by_run))
    assert seed_ids(runs) == {int(seed).to_bytes(8, "little") for seed in runs["seed"].flat}


def one_run(first, count):
    return np.array([(0, first, count, IDS[:1], [0])], run_type(1))


@pytest.mark.parametrize(("groups", "blocks"), [([0] * 48, 2), (range(48), 7)])
def test_neighbouring_pieces_share_their_pads(monkeypatch, groups, blocks):
    hashed, native = [], _masks.by_group
    monkeypatch.setattr(_masks, "by_group", lambda *given: hashed.append(native(*given)))
    segments = np.array([(slot, 1, group) for slot, group in enumerate(groups)], SEGMENT)
    group_mask_sums(np.zeros((48, 2), np.uint64), one_run(0, 48), segments, (0,), SEEDS)
    assert hashed == [blocks]


def test_no_runs_or_no_segments_add_nothing():
    sums, counts = np.zeros((1, 2), np.uint64), np.zeros(1, np.int64)
    run, segment = one_run(0, 9), np.array([(0, 9, 0)], SEGMENT)
    for runs, segments in ((run[:0], segment), (run, segment[:0])):
        group_mask_sums(sums, runs, segments, (0,), SEEDS, (1,))
        count_by_group(counts, runs, segments)
    assert not sums.any() and not counts.any()
    assert mask_sums(run[:0], (0,), SEEDS).shape == (0, 2)


@pytest.mark.parametrize("wrong", [[(0, 4, 0), (4, 4, 2)], [(0, 4, 0), (3, 4, 1)]])
def test_bad_segments_are_refused_before_anything_is_added(wrong):
    sums, counts = np.zeros((2, 2), np.uint64), np.zeros(2, np.int64)
    with pytest.raises(ValueError, match="segment"):
        group_mask_sums(sums, one_run(0, 9), np.array(wrong, SEGMENT), (0,), SEEDS)
    with pytest.raises(ValueError, match="segment"):
        count_by_group(counts, one_run(0, 9), np.array(wrong, SEGMENT))
    assert not sums.any() and not counts.any()


def test_bad_labels_and_outputs_are_refused():
    run, segment = one_run(3, 9), np.array([(0, 9, 0)], SEGMENT)
    for channels, lags in (((0,), (-4,)), ((0,), (2**63,)), ((65536,), (0,))):
        with pytest.raises(RangeError):
            mask_sums(run, channels, SEEDS, lags)
    with pytest.raises(TypeError):
        group_mask_sums(np.zeros((1, 2)), run, segment, (0,), SEEDS)
    with pytest.raises(TypeError):
        count_by_group(np.zeros(2, np.int32), run, segment)
    with pytest.raises(TypeError, match="read-write"):
        count_by_group(np.zeros(4, np.int64)[::2], run, segment)
