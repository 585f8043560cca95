"""What a requester can compute from an answer's bytes: noise, places, and foreign paddings."""

import os
from fractions import Fraction
from math import prod

import numpy as np
import pytest

from bench.examples.hidden_keys import foreign_paddings, is_plausible, short_paddings
from hushmeter.hidden_keys import Contributor, Requester, answer
from hushmeter_core.hidden_keys import encoding, parameters, results, server
from hushmeter_core.hidden_keys.messages import Answer, Request
from hushmeter_core.hidden_keys.parameters import (
    DATA_PRIMES,
    DEGREE,
    DISTANCE,
    FLOOD_BITS,
    LABEL,
    PADDING,
    PLAIN_MODULUS,
    PRIMES,
    ROUNDING_NOISE,
    WORST_NOISE,
)
from hushmeter_core.hidden_keys.ring import coefficients_of, plaintext, the_ring
from support.phases import is_uniform

pytest.importorskip("seal")

SHOWN = DISTANCE + LABEL + PADDING
ONES = b"\xff" * 128
Q, LAST = prod(DATA_PRIMES), PRIMES[0]


@pytest.fixture(scope="module")
def door():
    return Requester.generate()


def record(requester, scenario, label=""):
    return Contributor(requester.public_key).encrypt(ONES, scenario=scenario, label=label)


def secret_of(requester):
    """(1, q / t) decrypts to the ternary secret."""
    parts = np.zeros((2, DEGREE), "<u8")
    parts[:, 0] = 1, LAST // PLAIN_MODULUS
    plain = requester._decryptor.decrypt(the_ring().result.load(parts.tobytes()))
    return ((coefficients_of(plain).astype(np.int64) + 1) % PLAIN_MODULUS - 1).astype(object)


def noise_of(result, secret, shown):
    """Of each shown coefficient, by the schoolbook product."""
    words = np.frombuffer(result, "<u8").astype(object)
    first, second = words[: len(shown)], words[len(shown) :]
    found = []
    for place, value in zip(shown, first, strict=True):
        row = np.concatenate([second[place::-1], -second[:place:-1]])
        scaled = (value + row.dot(secret)) * PLAIN_MODULUS
        found.append(((scaled + LAST // 2) % LAST - LAST // 2) // PLAIN_MODULUS)
    return found


def test_the_worst_noise_and_the_flood_stay_inside_what_decrypts():
    switched = Fraction(WORST_NOISE + 2**FLOOD_BITS, DATA_PRIMES[1]) + ROUNDING_NOISE
    assert switched < Fraction(LAST, 2 * PLAIN_MODULUS) * Fraction(51, 100)
    assert len(SHOWN) * Fraction(WORST_NOISE, 2 ** (FLOOD_BITS + 1)) < Fraction(1, 2**50)
    assert prod(PRIMES).bit_length() <= 214


def test_the_stated_false_positive_bound():
    assert (Fraction(1, PLAIN_MODULUS) + Fraction(3, LAST)) ** len(PADDING) < Fraction(1, 2**131)


def test_real_noise_is_within_the_bounds_with_rerandomised_keys(door):
    def noise_bits(ciphertext):
        budget = door._decryptor.invariant_noise_budget(ciphertext)
        return (Q // PLAIN_MODULUS).bit_length() - budget

    loaded = server.load_record(record(door, 1, "é" * 16))
    probe = the_ring().ciphertext.load(Request.from_bytes(door.request(ONES, scenario=1)).probe)
    for fresh in (loaded.template, loaded.padding, probe, loaded.tools.encryptor.encrypt_zero()):
        assert 2 ** noise_bits(fresh) <= parameters.FRESH_NOISE
    assert 2**20 < 2 ** noise_bits(server.compare(loaded, probe, loaded.tools)) <= WORST_NOISE


@pytest.mark.parametrize("end", [0, 2 ** (FLOOD_BITS + 1) - 1])
def test_an_own_record_is_found_at_either_end_of_the_flood(door, monkeypatch, end):
    limbs = np.array([end % 2**64, end >> 64], np.uint64)
    monkeypatch.setattr(results.modular, "random_limbs", lambda rows, _: np.tile(limbs, (rows, 1)))
    request = door.request(ONES, scenario=1)
    assert door.open(answer(request, [record(door, 1, "a")]), request) == [(0, "a")]


@pytest.mark.parametrize("scenario", range(3))
def test_an_answer_has_only_the_shown_coefficients_flooded_and_fresh(door, scenario):
    request, stored = door.request(ONES, scenario=scenario), record(door, scenario)
    found, secret = Answer.from_bytes(answer(request, [stored] * 6)), secret_of(door)
    shown = SHOWN if scenario else DISTANCE + LABEL
    assert {len(result) for result in found.results} == {8 * (len(shown) + DEGREE)}
    noise = [noise_of(result, secret, shown) for result in found.results]
    width = 2**FLOOD_BITS // DATA_PRIMES[1]
    assert is_uniform(noise, -width, width)
    first, second = (
        np.frombuffer(r[-8 * DEGREE :], "<u8").astype(object) for r in found.results[:2]
    )
    assert is_uniform((first - second) % LAST, 0, LAST)
    if scenario == 0:
        assert max(map(abs, noise_of(found.verification, secret, PADDING))) > width >> 8


def test_results_do_not_come_in_the_order_of_the_store(door):
    records = [record(door, 2, chr(65 + n)) for n in range(14)]
    request, orders = door.request(ONES, scenario=2), {tuple(range(65, 79))}
    for _ in range(2):
        found = Answer.from_bytes(answer(request, records)).results
        orders.add(tuple(door._decrypt(result, SHOWN)[1] for result in found))
    assert len(orders) == 3 and len({frozenset(order) for order in orders}) == 1


@pytest.mark.parametrize("scenario", range(3))
def test_short_paddings_pass_as_often_as_the_formula_says(scenario):
    paddings = foreign_paddings(scenario, 40)
    assert is_uniform(paddings, 0, PLAIN_MODULUS)
    for name, trials, passed, rate in short_paddings(paddings):
        assert is_plausible(trials, passed, rate), name
    assert not all(is_plausible(*row[1:]) for row in short_paddings(paddings | 1))


@pytest.mark.parametrize("place", PADDING)
def test_every_zero_of_the_padding_is_checked(door, monkeypatch, place):
    monkeypatch.setattr(encoding, "padding", lambda _: plaintext({place: 2048}))
    request = door.request(ONES, scenario=2)
    assert door.open(answer(request, [record(door, 2)]), request) == []


def test_three_malformed_probes_give_an_own_template_and_no_foreign_one(door, monkeypatch):
    """The limit that the docs state. Each of 43 coefficients gets 11 signs, weighted by 2^k."""
    template, width = os.urandom(128), len(PADDING + LABEL)
    bits = np.unpackbits(np.frombuffer(template, np.uint8))

    def recovered(owner):
        stored, found = Contributor(owner.public_key).encrypt(template, scenario=2), []
        for start in range(0, 3 * 11 * width, 11 * width):
            rows = [k for k in range(11) if start + k * width < len(bits)]
            probe = plaintext({PADDING[0] - start - k * width: 1 << k for k in rows})
            monkeypatch.setattr(encoding, "probe", lambda _, probe=probe: probe)
            (result,) = Answer.from_bytes(answer(door.request(ONES, scenario=2), [stored])).results
            values = np.array(door._decrypt(result, SHOWN)[1:])
            sums = np.concatenate([values[len(LABEL) :], values[: len(LABEL)]])
            # The last row runs past the template, where a sign is 0.
            full = [sum(1 << k for k in rows if start + k * width + n < 1024) for n in range(width)]
            found += [(full - sums) % PLAIN_MODULUS >> 1 + k & 1 for k in rows]
        return np.concatenate(found)[: len(bits)]

    assert (recovered(door) == bits).all()
    assert abs((recovered(Requester.generate()) == bits).sum() - 512) < 128
