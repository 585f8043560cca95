"""A returned ciphertext shows the analyst each group's total, and nothing else."""

import numpy as np
import pytest

from hushmeter_core.lattice import concealing, modular
from hushmeter_core.lattice.evaluation import SlotSum
from hushmeter_core.lattice.rings import ring_for
from support.lifting import parties
from support.phases import is_flooded, is_uniform, noise_of, parts_of

pytest.importorskip("seal")

SLOTS, GROUPS, USED = ring_for(2).slots, 1024, 4096
LAYOUT = np.concatenate([np.arange(USED) % GROUPS, np.full(SLOTS - USED, -1)])
READINGS = np.random.default_rng(0).integers(-1000, 1000, (2, USED))


def opened(both):
    """By output and slot. Each group has four slots in each of two outputs."""
    totals = [SlotSum(both.power(both.lifted(each), 2), LAYOUT) for each in READINGS]
    return np.array([both.key.open(answer) for answer in both.answers(*totals)]).astype(object)


@pytest.fixture(scope="module", params=[0, 1])
def both(request):
    return parties(2, request.param)


@pytest.fixture(scope="module")
def slots(both):
    return opened(both)


def by_member(slots):
    return slots[:, :USED].reshape(8, GROUPS)


def test_whole_groups_add_up(both, slots):
    assert (by_member(slots).sum(0) % both.t == by_member(READINGS**2).sum(0)).all()


def test_single_slots_are_uniform(both, slots):
    for member in by_member(slots):
        assert is_uniform(member, 0, both.t)
    assert is_uniform(slots[:, USED:], 0, both.t)


def test_every_sum_over_part_of_a_group_is_uniform(both, slots):
    members = by_member(slots).astype(np.uint64)
    for choice in range(1, 255):
        part = members[[n for n in range(8) if choice >> n & 1]]
        assert is_uniform(part.sum(0) % both.t, 0, both.t), choice


def test_masks_are_new_for_each_output_and_answer(both, slots):
    assert is_uniform((slots[0] - slots[1]) % both.t, 0, both.t)
    assert is_uniform((slots - opened(both)) % both.t, 0, both.t)


def test_each_modulus_has_masks_of_its_own():
    first, second = parties(2, 0), parties(2, 1)
    assert is_uniform((opened(first) - opened(second)) % first.t, 0, first.t)


def test_masks_carry_what_is_added_to_a_group(both):
    masks = concealing.zero_sum_masks(both.context, [LAYOUT, LAYOUT[::-1]], {3: -5, 4: 2**70})
    sums = modular.group_sums(np.concatenate(masks), np.append(LAYOUT, LAYOUT[::-1]), both.t)
    assert [sums[group] for group in (2, 3, 4)] == [0, both.t - 5, 2**70 % both.t]
    with pytest.raises(ValueError, match="no slot"):
        concealing.zero_sum_masks(both.context, [LAYOUT], {GROUPS: 1})


@pytest.mark.parametrize(("degree", "reading"), [(2, 0), (2, -(10**6)), (4, 10**6)])
def test_an_answers_noise_does_not_depend_on_the_readings(degree, reading):
    """An analyst who guesses the readings can compute the product's noise, and look for it."""
    both = parties(degree)
    product = both.power(both.lifted(np.full(both.ring.slots, reading)), degree)
    (answer,) = both.answers(SlotSum(product, np.zeros(both.ring.slots, np.int64)))
    guessed, seen = (noise_of(both.key, data) for data in (product.to_string(), answer))
    assert abs(np.corrcoef(guessed.astype(float), seen.astype(float))[0, 1]) < 0.09
    assert is_flooded(both.key, answer)
    assert parts_of(answer).shape[:2] == (2, both.ring.answer_primes)


@pytest.mark.parametrize("degree", [2, 4])
def test_the_flood_is_random_in_every_bit_up_to_40_above_the_worst_case(degree):
    both = parties(degree)
    product = both.power(both.lifted(READINGS[0]), degree)
    flooded = both.flooded(product, np.zeros(both.ring.slots, np.uint64))
    before = both.context.evaluator.relinearize(product, both.relinearising)
    added = noise_of(both.key, flooded.to_string()) - noise_of(both.key, before.to_string())
    assert not (added % both.t).any()
    assert min(added.max(), -added.min()) > 0.99 * (both.ring.worst_noise << 40)
    flood = added[:2048] // both.t
    for bit in range(0, both.ring.flood_bits(both.t) - 6, 4):
        assert is_uniform(flood >> bit & 255, 0, 256), bit


def test_the_second_part_is_new(both):
    """Without an encryption of zero it is a function of the a values, and needs no decrypting."""
    product, mask = both.power(both.lifted(READINGS[0]), 2), np.zeros(SLOTS, np.uint64)
    one, other = (parts_of(both.flooded(product, mask).to_string()) for _ in range(2))
    assert len(one) == 2
    for left, right, prime in zip(one[1], other[1], both.ring.primes, strict=False):
        assert is_uniform((left.astype(object) - right.astype(object)) % prime, 0, prime)
