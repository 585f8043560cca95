"""`hushmeter.hidden_keys` against plaintext distances, and what it refuses."""

import random
import re
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from hushmeter.hidden_keys import Contributor, ForeignRecordError, Requester, answer, has_keys
from hushmeter_core.envelope import unwrap, wrap
from hushmeter_core.errors import FormatError, InconsistentError, InputError, WrongKeyError
from hushmeter_core.hidden_keys import encoding
from hushmeter_core.hidden_keys.messages import Answer, Record, Request
from hushmeter_core.hidden_keys.parameters import LABEL
from hushmeter_core.hidden_keys.ring import plaintext, the_ring
from support.homes import ROOT, run

pytest.importorskip("seal")

PROBE = random.Random(0).randbytes(128)


@pytest.fixture(scope="module")
def door():
    return Requester.generate()


@pytest.fixture(scope="module")
def other():
    return Requester.generate()


def record(requester, scenario, template=PROBE, label=""):
    return Contributor(requester.public_key).encrypt(template, scenario=scenario, label=label)


def ask(requester, scenario, records):
    request = requester.request(PROBE, scenario=scenario)
    return requester.open(answer(request, records), request)


def differing(left, right):
    return sum(bin(a ^ b).count("1") for a, b in zip(left, right, strict=True))


@pytest.mark.parametrize("scenario", range(3))
def test_distances_and_labels_are_exact_at_the_edges(door, scenario):
    templates = {
        "": PROBE,
        "é" * 16: bytes(byte ^ 0xFF for byte in PROBE),
        "first bit": bytes([PROBE[0] ^ 0x80]) + PROBE[1:],
        "last bit": PROBE[:-1] + bytes([PROBE[-1] ^ 1]),
        "zeros": bytes(128),
        "ones": b"\xff" * 128,
    }
    records = (record(door, scenario, bits, label) for label, bits in templates.items())
    found = ask(Requester.from_bytes(door.to_bytes()), scenario, records)
    assert found == sorted((differing(bits, PROBE), label) for label, bits in templates.items())
    assert (found[0].distance, found[-1].distance) == (0, 1024)


@pytest.mark.parametrize("scenario", [1, 2])
def test_each_requester_finds_its_own_in_one_store(door, other, scenario):
    owners = {"a": door, "b": other, "c": other, "d": door}
    records = [record(owner, scenario, label=label) for label, owner in owners.items()]
    assert ask(door, scenario, records) == [(0, "a"), (0, "d")]
    assert ask(other, scenario, records) == [(0, "b"), (0, "c")]
    assert ask(Requester.generate(), scenario, records) == []


@pytest.mark.parametrize("place", range(3))
def test_scenario_0_detects_one_foreign_record_anywhere(door, other, place):
    records = [record(other if n == place else door, 0) for n in range(3)]
    with pytest.raises(ForeignRecordError, match="scenario 2"):
        ask(door, 0, records)


def test_the_scenarios_differ_in_where_the_keys_and_the_padding_are(door):
    for scenario, stored, verified in [(0, False, True), (1, True, False), (2, False, False)]:
        made, request = record(door, scenario), door.request(PROBE, scenario=scenario)
        assert has_keys(made) == stored == (Request.from_bytes(request).keys is None)
        assert (Answer.from_bytes(answer(request, [made])).verification is not None) == verified


def test_scenario_1_works_with_the_records_own_keys(door, other):
    own, foreign = (Record.from_bytes(record(owner, 1)) for owner in (door, other))
    wrong = replace(own.keys, relinearising=foreign.keys.relinearising)
    assert ask(door, 1, [own.to_bytes(), replace(own, keys=wrong).to_bytes()]) == [(0, "")]


@pytest.mark.parametrize(("asked", "stored"), [(1, [1, 2]), (2, [2, 1]), (0, [1])])
def test_a_record_of_the_other_kind_is_refused(door, asked, stored):
    with pytest.raises(InputError, match="one kind of record"):
        ask(door, asked, [record(door, scenario) for scenario in stored])


def test_the_wrong_key_or_request_is_an_error_and_not_an_empty_list(door, other):
    request = door.request(PROBE, scenario=1)
    reply = answer(request, [record(other, 1)])
    with pytest.raises(WrongKeyError, match="the key that asked"):
        other.open(reply, request)
    with pytest.raises(InputError, match="another request"):
        door.open(reply, door.request(PROBE, scenario=1))


def test_bad_arguments(door):
    for template in (bytes(127), bytes(1024), "0" * 128, [0] * 128):
        with pytest.raises(InputError, match="128 bytes"):
            door.request(template, scenario=1)
    for label in ("x" * 33, "é" * 17, "a\0", "\x1b[0m", 7):
        with pytest.raises(InputError, match="32 bytes"):
            record(door, 2, label=label)
    with pytest.raises(InputError, match="no scenario 3"):
        record(door, 3)
    with pytest.raises(InputError, match="no records"):
        ask(door, 2, [])


def test_malformed_messages(door):
    valid = Record.from_bytes(record(door, 2))
    size = len(valid.template)
    for template in (b"", valid.template[:-8], bytes(size), b"\xff" * size):
        with pytest.raises(FormatError, match="ciphertext is malformed"):
            has_keys(replace(valid, template=template).to_bytes())
    with pytest.raises(FormatError, match="names a key"):
        has_keys(wrap(Record.kind, b"whose id", unwrap(Record.kind, valid.to_bytes())[1]))
    request = Request.from_bytes(door.request(PROBE, scenario=2))
    with pytest.raises(FormatError, match="do not fit"):
        answer(replace(request, keys=None).to_bytes(), [valid.to_bytes()])
    form = the_ring().ciphertext
    opposite = replace(valid, padding=(form.moduli - form.residues(valid.padding)).tobytes())
    with pytest.raises(FormatError, match="no real encryption"):
        ask(door, 0, [valid.to_bytes(), opposite.to_bytes()])


@pytest.mark.parametrize("terms", [{0: 1}, {0: 2}, {LABEL[0]: 256}, {LABEL[0]: 27}])
def test_an_impossible_value_in_an_own_record_is_refused(door, monkeypatch, terms):
    monkeypatch.setattr(encoding, "padding", lambda _: plaintext(terms))
    with pytest.raises(InconsistentError, match="impossible"):
        ask(door, 2, [record(door, 2)])


def test_a_frame_gives_back_what_seal_saved(door):
    form = the_ring().ciphertext
    words = np.arange(1, 4 * 8192 + 1, dtype="<u8").tobytes()
    saved = form.load(words).to_string()
    assert form.frame.fits(saved) and form.frame.around(words, saved) == saved
    assert form.frame.coefficients(saved) == words


def test_the_server_loads_no_secret_key():
    script = "import sys, hushmeter_core.hidden_keys.server; print(*sys.modules)"
    loaded = run(sys.executable, "-c", script).stdout.split()
    assert "hushmeter_core.hidden_keys.server" in loaded
    assert "hushmeter_core.hidden_keys.requester" not in loaded


def test_the_docs_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/hidden-keys.md").read_text(), re.S)
    assert len(blocks) >= 2
    exec("\n".join(blocks), {})
