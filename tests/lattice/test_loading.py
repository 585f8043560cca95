"""Only the one header that the noise bounds assume is loaded."""

import struct
import sys

import numpy as np
import pytest

from hushmeter_core.errors import FormatError, UnavailableError
from hushmeter_core.lattice import library
from hushmeter_core.lattice.evaluation import SlotSum
from support.lifting import parties

pytest.importorskip("seal")

FORM_AT, FACTOR_AT, MINOR_VERSIONS_AT = 48, 81, (4, 93)


def edited(data, at, piece):
    return data[:at] + piece + data[at + len(piece) :]


@pytest.fixture(scope="module")
def saved():
    both = parties(2)
    block, context = both.lifted([3]), both.context
    (answer,) = both.answers(SlotSum(both.power(block, 2), np.zeros(both.ring.slots, np.int64)))
    public, relinearising = both.key.public_keys()
    return {
        "block": (context.load, block.to_string()),
        "product": (lambda data: context.load(data, parts=3), both.power(block, 2).to_string()),
        "answer": (lambda data: context.load(data, answer=True), answer),
        "public": (context.load_public, public),
        "relinearising": (context.load_relinearising, relinearising),
        "secret": (context.load_secret, both.key.secret),
    }


def test_each_loader_takes_its_own_kind_whole_and_nothing_else(saved):
    for name, (load, data) in saved.items():
        assert load(data).to_string() == data
        others = [other for kind, (_, other) in saved.items() if kind != name]
        for wrong in (*others, b"", data[:-1], data + b"\0", data[:-8] + b"\xff" * 8):
            with pytest.raises(FormatError, match="damaged, or not of this query's parameters"):
                load(wrong)


@pytest.mark.parametrize("kind", ["block", "answer"])
@pytest.mark.parametrize(("at", "piece"), [(FACTOR_AT, struct.pack("<Q", 2)), (FORM_AT, b"\0")])
def test_a_header_that_seal_would_take_is_refused(saved, kind, at, piece):
    """Adding under unequal correction factors multiplies the noise, out from under the flood."""
    load, data = saved[kind]
    parties(2).context.native.from_cipher_str(edited(data, at, piece))
    with pytest.raises(FormatError):
        load(edited(data, at, piece))


@pytest.mark.parametrize("kind", ["block", "public"])
def test_every_byte_of_the_header_counts(saved, kind):
    load, data = saved[kind]
    for at in set(range(113)) - set(MINOR_VERSIONS_AT):
        with pytest.raises(FormatError):
            load(edited(data, at, bytes([data[at] ^ 2])))


def test_a_block_of_another_modulus_or_with_no_second_part_is_refused(saved):
    load, data = saved["block"]
    half = parties(2).ring.block_bytes // 2
    for wrong in (parties(2, 1).lifted([3]).to_string(), data[:-half] + bytes(half)):
        with pytest.raises(FormatError):
            load(wrong)


def test_a_seal_that_does_not_load_says_how_to_mend_it(monkeypatch):
    monkeypatch.setattr(library, "is_installed", lambda: True)
    monkeypatch.setitem(sys.modules, "seal", None)
    with pytest.raises(UnavailableError, match="force-reinstall"):
        library.seal()
