"""The C firmware and the Python agree on masks, AES-SIV, frames and encryption."""

import json
import random

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from hushmeter.embedded.boards import HOST, find_firmware
from hushmeter_core.channels import default_channel
from hushmeter_core.deployment import Deployment, checked_zone
from hushmeter_core.frames import FrameError, Kind, Link
from hushmeter_core.provisioning import build_blob
from hushmeter_core.seeds import Seed
from support.homes import run, shared_file

# RFC 5297, appendix A: key, associated data, plaintext, output.
RFC_5297 = [
    (
        "fffefdfcfbfaf9f8f7f6f5f4f3f2f1f0f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff",
        ["101112131415161718191a1b1c1d1e1f2021222324252627"],
        "112233445566778899aabbccddee",
        "85632d07c6e8f37f950acd320a2ecc9340c02b9690c4dc04daef7f6afe5c",
    ),
    (
        "7f7e7d7c7b7a79787776757473727170404142434445464748494a4b4c4d4e4f",
        [
            "00112233445566778899aabbccddeeffdeaddadadeaddadaffeeddccbbaa99887766554433221100",
            "102030405060708090a0",
            "09f911029d74e35bd84156c5635688c0",
        ],
        b"this is some plaintext to encrypt using SIV-AES".hex(),
        "7bdb6e3b432667eb06f4d14bff2fbd0fcb900f2fddbe404326601965c889bf17"
        "dba77ceb094fa663b7a3f748ba8af829ea64ad544a272e9c485b62a3fd5c0d",
    ),
]


def probe(*arguments, status=0):
    result = run(find_firmware(HOST, lean=False).with_name("probe"), *arguments)
    assert result.returncode == status, result.stderr
    return result.stdout.split()


@pytest.fixture
def link(master):
    chance = random.Random(1)
    return Link(
        master.public.key_id, chance.randbytes(8), chance.randbytes(32), chance.randbytes(32)
    )


@pytest.fixture
def blob(tmp_path, master, link):
    deployment = Deployment(master.public, 1800, checked_zone("UTC"))
    path = tmp_path / "blob"
    path.write_bytes(build_blob(deployment, link, [default_channel("kwh", [])], ("127.0.0.1", 1)))
    return path


def python_mask(seed, channel, revision, slot, value):
    mask = seed.mask(channel, revision, slot)
    return [seed.pad(channel, revision, slot), mask, (value - mask) % 2**128]


def c_mask(seed, *label_and_value):
    return [int(number, 16) for number in probe("mask", seed.secret.hex(), *label_and_value)]


def test_both_match_the_known_masks():
    vectors = json.loads(shared_file("vectors/masks.json").read_text())
    assert vectors
    for vector in vectors:
        given = [vector[key] for key in ("channel", "revision", "slot", "value")]
        seed = Seed(bytes.fromhex(vector["seed"]))
        expected = [int(vector[key], 16) for key in ("pad", "mask", "a")]
        assert c_mask(seed, *given) == python_mask(seed, *given) == expected


def test_both_agree_on_random_masks_and_seed_ids():
    chance = random.Random(2)
    for _ in range(40):
        seed = Seed(chance.randbytes(32))
        given = [*map(chance.getrandbits, (16, 16, 32)), chance.randint(-(2**31), 2**31 - 1)]
        assert c_mask(seed, *given) == python_mask(seed, *given)
        assert probe("seed-id", seed.secret.hex()) == [seed.id.hex()]


@pytest.mark.parametrize(("key", "associated", "plain", "sealed"), RFC_5297)
def test_both_match_rfc_5297(key, associated, plain, sealed):
    assert probe("siv-seal", key, plain, *associated) == [sealed]
    assert probe("siv-open", key, sealed, *associated) == [plain]
    cipher, data = AESSIV(bytes.fromhex(key)), [bytes.fromhex(item) for item in associated]
    assert cipher.encrypt(bytes.fromhex(plain), data).hex() == sealed
    assert cipher.decrypt(bytes.fromhex(sealed), data).hex() == plain


@pytest.mark.parametrize("size", [1, 15, 16, 17, 29, 34, 48])
def test_each_opens_the_others_frames(link, blob, size):
    body = random.Random(size).randbytes(size)
    (up,) = probe("seal", blob, int(Kind.LEAN_READING), body.hex())
    assert link.open(bytes.fromhex(up)) == (Kind.LEAN_READING, body)
    assert probe("open", blob, link.seal(Kind.RECEIPT, body).hex()) == ["130", body.hex()]


def test_neither_opens_a_changed_cut_or_reflected_frame(link, blob):
    down, up = link.seal(Kind.RECEIPT, bytes(29)), link.seal(Kind.HELLO, bytes(29))
    for position in range(len(down)):
        for spoil in (
            lambda frame, at=position: frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :],
            lambda frame, at=position: frame[: max(at, 1)],
        ):
            probe("open", blob, spoil(down).hex(), status=1)
            with pytest.raises(FrameError):
                link.open(spoil(up))
    probe("open", blob, up.hex(), status=1)
    with pytest.raises(FrameError):
        link.open(down)


@pytest.mark.parametrize("message", [0, 1, 2**127, 2**128 - 1, 0x0123456789ABCDEFFEDCBA9876543210])
def test_python_decrypts_what_the_ladder_encrypts(master, blob, message):
    betas = {probe("encrypt", blob, message.to_bytes(16, "little").hex())[0] for _ in range(2)}
    assert [master.decrypt(master.public.unpack(bytes.fromhex(b))) for b in betas] == [message] * 2
