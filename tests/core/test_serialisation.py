import pytest

from hushmeter_core import envelope, labhe
from hushmeter_core.errors import FormatError, InputError, WrongKeyError

KEY_ID = b"12345678"
WRAPPED = envelope.wrap("note", KEY_ID, b"hello")


def test_the_layout_is_fixed():
    assert WRAPPED[:-8] == b"HMOB\1\0\4" + KEY_ID + b"\5" + bytes(7) + b"notehello"
    assert envelope.unwrap("note", WRAPPED, KEY_ID) == (KEY_ID, b"hello")


def test_every_truncation_is_named():
    for length in range(len(WRAPPED)):
        with pytest.raises(FormatError, match="truncated"):
            envelope.unwrap("note", WRAPPED[:length])


def test_every_flipped_bit_is_refused():
    for bit in range(8 * len(WRAPPED)):
        damaged = bytearray(WRAPPED)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(FormatError):
            envelope.unwrap("note", damaged, KEY_ID)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"meter,ts,kwh\n" * 9, "not a hushmeter note"),
        (b"HMOB\2" + WRAPPED[5:], "newer format 2"),
        (WRAPPED + b"\0", "damaged"),
        (envelope.wrap("other", KEY_ID, b""), "found 'other'"),
    ],
)
def test_refusals_name_their_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        envelope.unwrap("note", data)


def test_another_key_is_refused():
    with pytest.raises(WrongKeyError, match=KEY_ID.hex()):
        envelope.unwrap("note", WRAPPED, bytes(8))


@pytest.mark.parametrize(("kind", "key_id"), [("", KEY_ID), ("k" * 33, KEY_ID), ("note", b"1")])
def test_a_bad_kind_or_key_id_is_not_written(kind, key_id):
    with pytest.raises(InputError):
        envelope.wrap(kind, key_id, b"")


@pytest.mark.parametrize("head", [b"", b"HMOB", WRAPPED, b"x" * 23 + b"master-key"])
def test_other_files_hold_no_master_secret(head):
    assert not envelope.holds_master_secret(head)


@pytest.mark.parametrize(
    ("kind", "reader"), [("public-key", labhe.PublicKey), ("master-key", labhe.MasterKey)]
)
@pytest.mark.parametrize("payload", [b"", b"\1", b"\xff" * 512])
def test_an_intact_envelope_does_not_make_a_key(kind, reader, payload):
    with pytest.raises(FormatError):
        reader.from_bytes(envelope.wrap(kind, KEY_ID, payload))
