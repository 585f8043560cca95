"""What an answer of `hushmeter.datasets` shows its owner, and which answers the owner refuses."""

import msgspec
import numpy as np
import pytest

from hushmeter.datasets import Contributor, Owner, Parameters, Server
from hushmeter_core.errors import FormatError, InconsistentError, InputError, WrongKeyError
from hushmeter_core.lattice_data import encoding, messages, packing

seal = pytest.importorskip("seal")

PARAMETERS = Parameters(4, bits=33)


@pytest.fixture(scope="module")
def owner():
    return Owner.generate(PARAMETERS)


@pytest.fixture(scope="module")
def stranger():
    return Owner.generate(PARAMETERS)


@pytest.fixture(scope="module")
def rows(owner):
    return Contributor(owner.public_key).encrypt([1, 1, 5])


@pytest.fixture(scope="module")
def server(owner, rows):
    made = Server(owner.public_key)
    made.add(rows)
    return made


def pack_of(answer):
    return messages.unpack(messages.Sums, answer)[1].packs[0]


def test_digit_sums_are_concealed(owner, server, monkeypatch):
    first, second = (owner._polynomials(pack_of(server.mean()))[0] for _ in range(2))
    assert encoding.value_of(first) == encoding.value_of(second) == 7
    assert all(a != b for a, b in zip(first, second, strict=True))
    assert np.median(np.abs(first)) > PARAMETERS.coefficient_bound << 38
    monkeypatch.setattr(encoding, "random_zero", lambda parameters: [0] * parameters.width)
    assert owner._polynomials(pack_of(server.mean()))[0][:4] == [3, 0, 1, 0]


def test_all_other_coefficients_are_uniform(owner, server):
    pack = pack_of(server.variance())
    results = packing.places(pack.results, pack.step * PARAMETERS.width, PARAMETERS.width)
    for at, modulus in enumerate(PARAMETERS.moduli):
        others = np.delete(owner._decrypted(at, pack.encrypted[at]), results.ravel())
        counts, _ = np.histogram(others, 8, (0, modulus))
        assert np.abs(counts - len(others) / 8).max() < 220  # 7 standard deviations
        assert np.minimum(others, modulus - others)[: 2 * PARAMETERS.width].mean() > modulus / 8


def test_the_noise_is_within_its_bound_and_then_flooded(owner, server, monkeypatch):
    context, ring = owner._contexts[0], PARAMETERS.ring
    decryptor = seal.Decryptor(context.native, owner._secrets[0])
    room = sum(prime.bit_length() for prime in ring.primes[:-1]) - 1

    def noise_bits(ciphertext):
        return room - decryptor.invariant_noise_budget(ciphertext)

    assert noise_bits(server._evaluations[0].batches[0].columns[0]) <= ring.fresh_noise.bit_length()
    assert noise_bits(server._evaluations[0].squares(0)) <= ring.worst_noise.bit_length()
    monkeypatch.setattr(context, "answer_level", context.native.first_parms_id())
    flooded = context.load(pack_of(server.variance()).encrypted[0])
    assert ring.worst_noise.bit_length() + 40 <= noise_bits(flooded) < room


def test_a_wrong_key_is_refused(owner, stranger, rows, server):
    with pytest.raises(WrongKeyError, match="the same key"):
        Server(stranger.public_key).add(rows)
    with pytest.raises(WrongKeyError):
        stranger.statistics(server.mean())
    with pytest.raises(WrongKeyError):
        server.scores(Contributor(stranger.public_key).encrypt_model([1]))


def test_a_foreign_ciphertext_under_the_right_id_exhausts_the_noise_budget(stranger, rows):
    _, contribution = messages.unpack(messages.Contribution, rows)
    server = Server(stranger.public_key)
    server.add(messages.pack(stranger._key_id, contribution))
    with pytest.raises(InconsistentError, match="noise budget is exhausted"):
        stranger.statistics(server.mean())


def test_a_polynomial_past_its_bounds_is_inconsistent(owner):
    polynomial = np.zeros(PARAMETERS.ring.slots, np.int64)
    polynomial[PARAMETERS.width - 1] = 1000
    batch = messages.Batch(1, [Contributor(owner.public_key)._encrypted(polynomial)], [])
    server = Server(owner.public_key)
    server.add(messages.pack(owner._key_id, messages.Contribution([batch])))
    with pytest.raises(InconsistentError, match="no rows within"):
        owner.statistics(server.mean())
    with pytest.raises(InconsistentError, match="no rows within"):
        owner.predictions(server.scores([1]))


def test_a_result_read_from_the_wrong_lane_is_inconsistent(owner, server):
    _, sums = messages.unpack(messages.Sums, server.variance())
    sums.packs[0].step += 1
    with pytest.raises(InconsistentError, match="no rows within"):
        owner.statistics(messages.pack(owner._key_id, sums))


def test_a_damaged_or_mistaken_message_is_refused(owner, rows, server):
    answer = server.mean()
    flipped = answer[:999] + bytes([answer[999] ^ 1]) + answer[1000:]
    for data, text in [(flipped, "checksum"), (answer[:-1], "truncated"), (rows, "the kind")]:
        with pytest.raises(FormatError, match=text):
            owner.statistics(data)
    with pytest.raises(FormatError, match="dataset-secret-key"):
        Server(owner.to_bytes())
    with pytest.raises(InputError, match="is bytes"):
        Server(owner)
    _, contribution = messages.unpack(messages.Contribution, rows)
    contribution.batches[0].rows = 1
    with pytest.raises(FormatError, match="does not fit its key"):
        server.add(messages.pack(owner._key_id, contribution))


def test_a_secret_key_is_bound_to_its_parameters(owner):
    key = msgspec.structs.replace(owner._key, parameters=Parameters(4, bits=33, decimals=1))
    with pytest.raises(FormatError, match="malformed"):
        Owner.from_bytes(messages.pack(owner._key_id, key))
