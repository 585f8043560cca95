"""Products are exact, and their noise keeps within the bounds that the flood is sized by."""

import numpy as np
import pytest

from hushmeter_core.errors import InconsistentError, RangeError
from hushmeter_core.lattice import modular
from hushmeter_core.lattice.evaluation import Products, SlotSum
from hushmeter_core.lattice.rings import BLOCKS_PER_SUM, HIGHEST_DEGREE, ring_for
from support.lifting import parties
from support.phases import noise_of

pytest.importorskip("seal")

READINGS = [0, 1, -1, 2, -7, 12_345, 10**6, -(10**6), 2**63 - 1, -(2**63)]


def summed(both, product, readings, blocks=1):
    """Each reading is a group, with a second slot that holds none."""
    groups = np.full(both.ring.slots, -1)
    groups[: 2 * len(readings)] = [*range(len(readings))] * 2
    (answer,) = both.answers(SlotSum(product, groups, blocks))
    sums = modular.group_sums(both.key.open(answer), groups, both.t)
    return [sums[group] for group in range(len(readings))]


def largest(both, ciphertext):
    return np.abs(noise_of(both.key, ciphertext.to_string())).max()


def repeated(both, product):
    """No sum is noisier than that of one block with itself."""
    for _ in range(BLOCKS_PER_SUM.bit_length() - 1):
        product = both.context.evaluator.add(product, product)
    return product


@pytest.mark.parametrize("degree", range(2, HIGHEST_DEGREE + 1))
def test_powers_are_exact_in_a_sum_of_the_most_blocks(degree):
    both = parties.__wrapped__(degree, 0) if degree > 4 else parties(degree)
    total = repeated(both, both.power(both.lifted(READINGS), degree))
    right = [BLOCKS_PER_SUM * reading**degree % both.t for reading in READINGS]
    assert summed(both, total, READINGS, BLOCKS_PER_SUM) == right
    assert both.key_bytes < 63.5e6


def test_moduli_combine_into_signed_products_of_different_blocks():
    others, residues, ring = READINGS[::-1], [], ring_for(2)
    moduli = ring.plain_moduli[: ring.moduli_for(2**63)]
    for number in range(len(moduli)):
        both = parties(2, number)
        blocks = {"x": both.lifted(READINGS), "y": both.lifted(others)}
        product = Products(both.context, both.relinearising, blocks).of(("x", "y"))
        residues.append(summed(both, product, READINGS))
    found = [modular.signed_from(each, moduli) for each in zip(*residues, strict=True)]
    assert found == [x * y for x, y in zip(READINGS, others, strict=True)]


@pytest.mark.parametrize("degree", [2, 4])
def test_each_step_keeps_within_its_bound(degree):
    both = parties(degree)
    ring, evaluator = both.ring, both.context.evaluator
    block = both.lifted(np.full(ring.slots, -(10**6)))
    assert ring.fresh_noise // 4 < largest(both, block) <= ring.fresh_noise

    product = both.power(block, degree)
    relinearised = evaluator.relinearize(product, both.relinearising)
    before, after = (noise_of(both.key, c.to_string()) for c in (product, relinearised))
    assert ring.switching_noise >> 16 < np.abs(after - before).max() <= ring.switching_noise
    assert np.abs(after).max() <= ring.term_noise(degree)
    assert BLOCKS_PER_SUM * np.abs(after).max() <= ring.worst_noise


def test_a_sum_of_blocks_whose_every_error_is_the_largest_decrypts():
    """No encryption is so unlucky, so the noise is set by hand: to nearly the bound itself."""
    both = parties(2)
    ring, context = both.ring, both.context
    block = both.lifted([3])
    noise = noise_of(both.key, block.to_string())
    raised = 22 * both.t + noise % both.t - noise
    context.evaluator.transform_from_ntt_inplace(block)
    data = block.to_string()
    parts = np.frombuffer(data[-ring.block_bytes :], "<u8").reshape(2, -1, ring.slots).copy()
    for row, prime in zip(parts[0], ring.primes, strict=False):
        row[:] = (row.astype(object) + raised) % prime
    worst = context.native.from_cipher_str(data[: -ring.block_bytes] + parts.tobytes())

    total = repeated(both, both.power(worst, 2))
    assert 0.9 * ring.worst_noise < largest(both, total) <= ring.worst_noise
    assert summed(both, total, [3], BLOCKS_PER_SUM) == [9 * BLOCKS_PER_SUM]


def test_work_past_the_budget_is_refused():
    both = parties(2)
    block = both.lifted([3])
    with pytest.raises(RangeError, match="no room for this product"):
        both.power(block, 3)
    with pytest.raises(RangeError, match="no room for a sum"):
        summed(both, both.power(block, 2), [3], BLOCKS_PER_SUM + 1)


def test_an_exhausted_budget_is_an_error_and_not_a_number():
    both = parties(2)
    evaluator = both.context.evaluator
    square = evaluator.relinearize(both.power(both.lifted([3]), 2), both.relinearising)
    with pytest.raises(InconsistentError, match="budget is exhausted"):
        summed(both, evaluator.square(square), [3])


def test_a_block_under_another_key_is_an_error():
    both, stranger = parties(2), parties.__wrapped__(2, 0)
    with pytest.raises(InconsistentError, match="under another key"):
        summed(both, both.power(stranger.lifted([3]), 2), [3])
