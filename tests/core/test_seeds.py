import json
from pathlib import Path

import numpy as np
import pytest

from hushmeter_core import _masks, words
from hushmeter_core.errors import FormatError, RangeError
from hushmeter_core.seeds import MAX_SLOT, SealedSeed, Seed, masks_of_many

SEED = Seed(bytes(range(32)))
VECTORS = Path(__file__).parents[3] / "shared" / "vectors" / "masks.json"

pytestmark = pytest.mark.usefixtures("kernel")


@pytest.fixture(params=_masks.kernels())
def kernel(request):
    _masks.use_kernel(request.param)
    yield
    _masks.use_kernel(_masks.kernels()[0])


def test_many_senders_masks_are_each_ones_own():
    first, second = Seed(bytes(32)), Seed(bytes([1]) * 32)
    senders = [(first, 0, 0), (first, 0, 1), (second, 0, 1), (second, 5, 0), (first, 1, 0)]
    slots = [[0, 1, 7, 8], [8, 9, 15, 400], [], [400, 3, 3, 2**40], [2**40]]
    expected = [
        seed.mask(channel, revision, slot)
        for (seed, channel, revision), own in zip(senders, slots, strict=True)
        for slot in own
    ]
    assert words.to_ints(masks_of_many(senders, slots)) == expected
    assert masks_of_many([], []).shape == (0, 2)


def test_known_answers():
    assert SEED.id.hex() == "ed1b170ddeda301a"
    assert SEED.pad(0, 0, 7) == 0xF676F1325A8AB75C1123C2DE15520835
    assert SEED.mask(0, 0, 7) == 0x456FF2A2E838EAFFC028067067B58EB7
    assert SEED.mask(1, 1, 753888) == 0x1064852C3539113620852D8AFF50BDCE


@pytest.mark.skipif(not VECTORS.exists(), reason="the shared vectors are not beside this checkout")
def test_shared_vectors():
    vectors = json.loads(VECTORS.read_text())
    assert vectors
    for vector in vectors:
        seed = Seed(bytes.fromhex(vector["seed"]))
        stream, slot = (vector["channel"], vector["revision"]), vector["slot"]
        pad, mask = int(vector["pad"], 16), int(vector["mask"], 16)
        assert (seed.pad(*stream, slot), seed.mask(*stream, slot)) == (pad, mask)
        assert words.to_ints(seed.masks(*stream, [slot])) == [mask]
        assert words.to_ints(seed.pads(*stream, [slot])) == [pad]
        assert (vector["value"] - mask) % 2**128 == int(vector["a"], 16)


@pytest.mark.parametrize(
    "slots",
    [
        np.array([], np.int64),
        np.array(9),
        np.arange(100, 140),
        np.array([23, 7, 8, 7, 40]),
        np.array([[MAX_SLOT, 0], [2**40, 0]], np.uint64),
        np.array([255], np.uint8),
        np.array([2**32 - 1], np.uint32),
    ],
)
def test_arrays_agree_with_scalars(slots):
    for many, one in ((SEED.pads, SEED.pad), (SEED.masks, SEED.mask)):
        found = many(np.uint16(3), 1, slots)
        assert found.shape == (*slots.shape, 2)
        assert words.to_ints(found) == [one(3, 1, slot) for slot in slots.ravel()]


def test_a_run_of_masks_sums_to_two_pads():
    total = words.total(SEED.masks(0, 0, np.arange(5, 1000)))
    assert total == (SEED.pad(0, 0, 5) - SEED.pad(0, 0, 1000)) % 2**128


@pytest.mark.parametrize("far", [80, 2**40])
def test_each_block_is_hashed_once(monkeypatch, far):
    hashed, native = [], _masks.by_slot
    monkeypatch.setattr(_masks, "by_slot", lambda *given: hashed.append(native(*given)))
    SEED.masks(0, 0, [7, 0, far, 8, 7, 3])
    assert hashed == [3]


def test_native_masks_match_hashlib_on_random_labels():
    random = np.random.default_rng(0)
    senders = [(Seed(random.bytes(32)), *random.integers(0, 2**16, 2)) for _ in range(60)]
    # Every filling of the four ways, and repeats enough to overflow the queue within one block.
    slots = [random.integers(0, 2**62) + np.arange(count) for count in range(58)]
    slots += [np.full(300, 11), random.integers(0, 2**62, 50)]
    expected = [
        seed.mask(channel, revision, slot)
        for (seed, channel, revision), own in zip(senders, slots, strict=True)
        for slot in own
    ]
    assert words.to_ints(masks_of_many(senders, slots)) == expected


def test_native_code_refuses_arguments_that_disagree():
    def u64(*values):
        return np.array(values, np.uint64).tobytes()

    into, seeds, number = np.zeros((2, 2), np.uint64), (SEED.secret,), bytes(4)
    for wrong in [
        (into, (bytes(31),), number, u64(2), u64(0, 1)),
        (into, seeds * 2, number, u64(2), u64(0, 1)),
        (into, seeds, number, u64(3), u64(0, 1)),
        (into, seeds * 2, number * 2, u64(3, 2**64 - 1), u64(0, 1)),
        (into, seeds, number, u64(3), u64(0, 1, 2)),
        (into, seeds, number, u64(2), bytearray(16)),
    ]:
        with pytest.raises(ValueError):
            _masks.by_slot(*wrong, True)
    assert not into.any()
    with pytest.raises(ValueError, match="no Keccak kernel"):
        _masks.use_kernel("abacus")


@pytest.mark.parametrize(
    "label", [(-1, 0, 0), (65536, 0, 0), (0, 65536, 0), (0, 0, -1), (0, 0, MAX_SLOT + 1)]
)
def test_labels_out_of_range(label):
    with pytest.raises(RangeError):
        SEED.mask(*label)
    with pytest.raises(RangeError):
        SEED.masks(*label[:2], [label[2]])


def test_malformed_input():
    with pytest.raises(TypeError):
        SEED.masks(0, 0, np.array([1.0]))
    with pytest.raises(TypeError):
        Seed(32)
    with pytest.raises(FormatError):
        Seed(bytes(31))
    with pytest.raises(FormatError):
        SealedSeed(SEED.id, b"")


def test_seeds_are_fresh_and_not_shown():
    assert Seed.generate() != Seed.generate()
    assert repr(SEED) == "<Seed ed1b170ddeda301a>"
