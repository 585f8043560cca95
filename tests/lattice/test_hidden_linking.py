"""A curious server tries to tell which records, and which requests, are under one key."""

from itertools import combinations

import numpy as np
import pytest
from msgspec.structs import replace

from hushmeter.hidden_keys import Contributor, Requester
from hushmeter_core.hidden_keys.messages import Keys, Record, Request
from hushmeter_core.hidden_keys.parameters import DEGREE, KEY_NOISE, PRIMES
from hushmeter_core.hidden_keys.ring import the_ring
from hushmeter_core.lattice import framing
from support.phases import is_uniform

pytest.importorskip("seal")

EACH = 8  # so that both groups have a fixed byte by chance about 2^-38 of the time


@pytest.fixture(scope="module")
def owners():
    return [Requester.generate(), Requester.generate()]


def records(owner, scenario):
    """One template and one label for all of an owner's, which is the easiest to link."""
    contributor, template = Contributor(owner.public_key), owner.public_key[-128:]
    label = "x" * (template[0] % 33)
    return [contributor.encrypt(template, scenario=scenario, label=label) for _ in range(EACH)]


def requests(owner, scenario):
    return [owner.request(bytes(128), scenario=scenario) for _ in range(EACH)]


@pytest.fixture(scope="module")
def with_keys(owners):
    return [records(owner, 1) for owner in owners]


def fixed_bytes(messages):
    """The value at each place where all agree, and -1 elsewhere."""
    rows = np.array([np.frombuffer(message, np.uint8) for message in messages])
    return np.where((rows == rows[0]).all(axis=0), rows[0].astype(np.int16), -1)


def polynomials(message):
    """Every ciphertext and key in it, as rows mod the first prime."""
    ring = the_ring()
    found = (Record if Record.kind.encode() in message[:64] else Request).from_bytes(message)
    texts = [found.template, found.padding] if isinstance(found, Record) else [found.probe]
    parts = [ring.ciphertext.residues(text) for text in texts]
    if found.keys:
        parts.append(ring.public.residues(found.keys.public))
        parts.append(ring.relinearising.residues(found.keys.relinearising))
    return np.concatenate([part[:, 0] for part in parts])


def fingerprints(message):
    """Coefficients, and their differences and ratios, which lazy re-randomising leaves alone."""
    rows, prime = polynomials(message)[:, :4].tolist(), PRIMES[0]
    found = {value for row in rows for value in row}
    for left, right in combinations(rows, 2):
        for a, b in zip(left, right, strict=True):
            found |= {(a - b) % prime, a * pow(b, -1, prime) % prime}
    return found


def links(first, second):
    """The ways in which messages of one owner are seen to belong together."""
    if len(set(map(len, first + second))) > 1:
        return {"size"}
    ours, theirs = fixed_bytes(first), fixed_bytes(second)
    prints = [fingerprints(message) for message in first + second]
    # An 8-byte word of one, at any place in another.
    words = np.sort(np.concatenate([polynomials(message).ravel() for message in first[:2]]))
    seen = {
        "fixed bytes": ((ours != theirs) & (ours >= 0) & (theirs >= 0)).any(),
        "coefficients": (words[1:] == words[:-1]).sum() > 1,
        "algebra": any(len(a & b) > 1 for a, b in combinations(prints, 2)),
    }
    return {way for way, found in seen.items() if found}


def test_records_with_keys_are_not_linked(with_keys):
    assert links(*with_keys) == set()


@pytest.mark.parametrize(("make", "scenario"), [(records, 2), (requests, 1), (requests, 2)])
def test_other_records_and_requests_are_not_linked(owners, make, scenario):
    assert links(*(make(owner, scenario) for owner in owners)) == set()


def test_a_record_is_a_public_frame_around_uniform_coefficients(with_keys):
    def frame(data):
        found = Record.from_bytes(data)
        fields = [found.template, found.padding, found.keys.public, found.keys.relinearising]
        for field in fields:
            at = data.index(field[:64])
            data = data[:at] + data[at + len(field) :]
        return data[:-8]  # the checksum is of all the rest

    (only,) = {frame(data) for group in with_keys for data in group}
    assert len(only) < 128 and only[7:15] == bytes(8)
    for group in with_keys:
        for row in polynomials(group[0]):
            assert is_uniform(row, 0, PRIMES[0])


def test_no_coefficient_is_repeated_from_a_record_or_a_public_key(owners, with_keys):
    published = Keys.from_bytes(owners[0].public_key)
    fields = [published.public, published.relinearising]
    for found in map(Record.from_bytes, with_keys[0][:3] + with_keys[1][:1]):
        fields += [found.template, found.padding, found.keys.public, found.keys.relinearising]
    words = np.sort(np.frombuffer(b"".join(fields), "<u8"))
    assert (words[1:] == words[:-1]).sum() <= 1  # one by chance, 2^-21 of the time


def with_an_identifier(found, _published, number):
    return replace(found, padding=bytes([number]) + found.padding[1:])


def with_the_published_key(found, published, _number):
    return replace(found, keys=replace(found.keys, relinearising=published.relinearising))


def with_the_published_a(found, published, _number):
    half = len(published.public) // 2
    public = found.keys.public[:half] + published.public[half:]
    return replace(found, keys=replace(found.keys, public=public))


def with_one_zero_for_both_parts(found, published, _number):
    form = the_ring().relinearising
    sums = form.residues(published.relinearising) + form.residues(found.keys.public * 2)
    return replace(found, keys=replace(found.keys, relinearising=(sums % form.moduli).tobytes()))


def with_a_zero_that_has_no_error(found, published, _number):
    form = the_ring().public
    factor = form.residues(found.keys.public)[0].astype(object)
    product = form.residues(published.public).astype(object) * factor % form.moduli.astype(object)
    return replace(found, keys=replace(found.keys, public=product.astype("<u8").tobytes()))


@pytest.mark.parametrize(
    ("flaw", "ways"),
    [
        (with_an_identifier, {"fixed bytes"}),
        (with_the_published_key, {"fixed bytes", "coefficients", "algebra"}),
        (with_the_published_a, {"fixed bytes", "coefficients", "algebra"}),
        (with_one_zero_for_both_parts, {"algebra"}),
        (with_a_zero_that_has_no_error, {"algebra"}),
    ],
)
def test_the_distinguisher_catches_a_planted_flaw(owners, with_keys, flaw, ways):
    groups = []
    for number, (owner, group) in enumerate(zip(owners, with_keys, strict=True)):
        published = Keys.from_bytes(owner.public_key)
        groups.append([flaw(Record.from_bytes(r), published, number).to_bytes() for r in group])
    assert links(*groups) == ways


def key_rows(keys):
    """The b and a of the public key, then of each relinearising part, mod the first prime."""
    ring = the_ring()
    parts = [ring.public.residues(keys.public), ring.relinearising.residues(keys.relinearising)]
    return np.concatenate(parts)[:, 0].astype(object)


def untransformed(row):
    """Signed coefficients. A short polynomial looks uniform in the form that keys are kept in."""
    ring, prime = the_ring(), PRIMES[0]
    frame = framing.ciphertext(ring.native.last_parms_id(), 2, DEGREE, 1)
    like = ring.result.load(np.ones(2 * DEGREE, "<u8").tobytes()).to_string()
    parts = np.concatenate([row % prime, np.ones(DEGREE, int)]).astype("<u8")
    carrier = ring.native.from_cipher_str(frame.around(parts.tobytes(), like))
    ring.evaluator.transform_from_ntt_inplace(carrier)
    found = np.frombuffer(ring.result.save(carrier), "<i8", DEGREE)
    return (found + prime // 2) % prime - prime // 2


def zeros_in(data, published):
    """What re-randomising added: three pairs, for a server that guesses the published key."""
    rows = key_rows(Record.from_bytes(data).keys)
    rows[2:] -= published[2:]
    return rows


def are_near_the_published(zeros, inverses):
    """A zero that lacks u is short, one that lacks an error is a short multiple of b or a, and
    two with one u have a short difference."""
    suspects = [*zeros, *(row * inverses[n % 2] for n, row in enumerate(zeros))]
    suspects += [left - right for left, right in combinations(zeros, 2)]
    return any(np.abs(untransformed(row)).max() < 2**50 for row in suspects)


def test_a_server_with_the_published_keys_finds_nothing_short(owners, with_keys):
    published, prime = key_rows(Keys.from_bytes(owners[0].public_key)), PRIMES[0]
    inverses = np.array([[pow(value, -1, prime) for value in row] for row in published[:2]], object)
    zeros = np.concatenate([zeros_in(data, published) for data in with_keys[0][:2]])
    assert not are_near_the_published(zeros, inverses)
    short = the_ring().secret.residues(Requester.generate()._secret)[0, 0].astype(object)
    for flawed in (short, short * published[1], zeros[1] + short):
        assert are_near_the_published([*zeros[:3], flawed], inverses)


def test_each_added_zero_has_the_noise_of_a_fresh_encryption(owners, with_keys):
    """u e + e0 + e1 s, where u and s have a variance of 2/3, and SEAL's errors of 21/2."""
    secret = the_ring().secret.residues(owners[0]._secret)[0, 0].astype(object)
    zeros = zeros_in(with_keys[0][0], key_rows(Keys.from_bytes(owners[0].public_key)))
    for first, second in zeros.reshape(-1, 2, DEGREE):
        noise = untransformed(first + second * secret)
        assert np.abs(noise).max() < KEY_NOISE
        assert noise.var() == pytest.approx(2 * DEGREE * 2 / 3 * 21 / 2, rel=0.2)


def test_the_distinguisher_catches_a_size(owners, with_keys):
    assert links(with_keys[0], records(owners[1], 2)) == {"size"}
