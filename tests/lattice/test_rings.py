"""Parameters and modular arithmetic, which need no SEAL."""

from math import prod

import gmpy2
import numpy as np
import pytest

from hushmeter_core.errors import DegreeError, RangeError
from hushmeter_core.lattice import modular
from hushmeter_core.lattice.rings import HIGHEST_DEGREE, MAX_MODULI, ring_for
from support.phases import is_uniform

DEGREES = range(2, HIGHEST_DEGREE + 1)
MODULI = [65537, ring_for(2).primes[-1], ring_for(2).primes[0], 2**61 - 1]


def edges(modulus):
    near = [2**32, 2**63, modulus, 2**64 // modulus * modulus]
    some = np.random.default_rng(0).integers(0, 2**64, 200, np.uint64).tolist()
    return [0, 1, 2**64 - 1, 2**64 - 2**32, *(n + d for n in near for d in (-1, 0)), *some]


@pytest.mark.parametrize("degree", DEGREES)
def test_a_ring_has_128_bits_of_security_and_sound_primes(degree):
    ring = ring_for(degree)
    assert prod(ring.primes).bit_length() <= {8192: 214, 16384: 430, 32768: 868}[ring.slots]
    every = ring.primes + ring.plain_moduli
    assert len(set(every)) == ring.data_primes + 1 + MAX_MODULI
    assert all(gmpy2.is_prime(prime) and prime % (2 * ring.slots) == 1 for prime in every)


@pytest.mark.parametrize("degree", DEGREES)
def test_the_flood_is_40_bits_above_the_worst_case_and_fits(degree):
    ring = ring_for(degree)
    for t in ring.plain_moduli:
        flood = t << ring.flood_bits(t)
        assert flood >= ring.worst_noise << 40
        assert 8 * (flood + ring.worst_noise) < prod(ring.primes[:-1])


@pytest.mark.parametrize("degree", [0, 1, HIGHEST_DEGREE + 1])
def test_a_degree_without_a_ring_is_an_error(degree):
    with pytest.raises(DegreeError, match="multiplies 2 to 8"):
        ring_for(degree)


def test_moduli_hold_the_sign_and_40_spare_bits_and_an_overflow_is_an_error():
    ring, seen = ring_for(2), set()
    for bits in range(1, MAX_MODULI * ring.plain_bits - 41):
        bound = 2**bits - 1
        seen.add(number := ring.moduli_for(bound))
        assert prod(ring.plain_moduli[:number]) >= 2 * bound + 1 << 40
        assert prod(ring.plain_moduli[: number - 1]) < 2 * bound + 2 << 40
    assert seen == set(range(1, MAX_MODULI + 1))
    with pytest.raises(RangeError, match="could overflow"):
        ring.moduli_for(bound + 1)


@pytest.mark.parametrize("modulus", MODULI)
def test_products_and_reductions_at_the_edges(modulus):
    values = edges(modulus)
    for factor in (0, 1, -1, modulus, modulus // 2, 2**64, -(2**128), *values[-20:]):
        found = modular.times(np.array(values, np.uint64), factor, modulus)
        assert found.tolist() == [value * factor % modulus for value in values]
    for width in (1, 2, 10):
        rows = [[value] * width for value in values] + [values[n : n + width] for n in range(20)]
        for plus in (0, -1, -(2**128)):
            right = [sum(limb << 64 * n for n, limb in enumerate(row)) + plus for row in rows]
            found = modular.of_limbs(np.array(rows, np.uint64), modulus, plus)
            assert found.tolist() == [value % modulus for value in right]


@pytest.mark.parametrize("bits", [1, 63, 64, 65, 128, 191])
def test_random_limbs_use_every_bit_and_no_more(bits):
    used = np.bitwise_or.reduce(modular.random_limbs(64, bits)).tolist()
    assert sum(limb << 64 * n for n, limb in enumerate(used)) == 2**bits - 1


def test_uniform_residues_have_no_bias_where_one_word_would():
    modulus = 2**65 // 17  # a word holds 8.5 of these
    assert is_uniform(modular.uniform(100_000, modulus), 0, modulus)


def test_group_sums_are_exact_past_a_doubles_53_bits():
    modulus, size = 2**61 - 1, 3 << 20
    groups = np.zeros(size + 2, np.int64)
    groups[-2:] = -1, 7
    found = modular.group_sums(np.full(size + 2, modulus - 2, np.uint64), groups, modulus)
    assert found == {-1: modulus - 2, 0: -2 * size % modulus, 7: modulus - 2}


def test_residues_give_back_a_signed_number():
    moduli = ring_for(2).plain_moduli[:3]
    for value in (0, 1, -1, prod(moduli) // 2, -(prod(moduli) // 2)):
        assert modular.signed_from([value % t for t in moduli], moduli) == value
