"""meter-multikey, over Mosquitto, against what hushmeter_core.multikey computes."""

import secrets
import subprocess
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from gmpy2 import invert, mpz

from hushmeter.embedded.boards import HOST, find_firmware
from hushmeter.embedded.broker import run_broker
from hushmeter_core.channels import Channel
from hushmeter_core.frames import Kind
from hushmeter_core.multikey import chains
from hushmeter_core.multikey.bcp import PublicKey, SecretKey, product_key
from hushmeter_core.multikey.enrolment import key_of, member_bytes, unpack_member
from hushmeter_core.multikey.frames import ConsentStatus
from hushmeter_core.multikey.possession import is_proven
from hushmeter_core.seeds import Seed
from support.multikey import small_helper
from support.scripted_gateway import CHANNELS, HostMeter

SLOT = 900_000
VAULT_SEED = slice(32, 64)


@pytest.fixture(scope="module")
def broker():
    with run_broker() as address:
        yield address


@pytest.fixture
def new_meter(broker, tmp_path):
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            closing(HostMeter(small_helper(), broker, tmp_path, *flags, **options))
        )


@pytest.fixture
def meter(new_meter):
    return new_meter()


def secret_of(meter):
    return key_of(Seed(meter.flash.read_bytes()[VAULT_SEED]), meter.gateway.group)


def decrypt(ciphertext):
    n = int(ciphertext.key.group.n)
    return (small_helper().trapdoor.decrypt(ciphertext) + n // 2) % n - n // 2


def record(meter, slot, *values):
    assert meter.say(" ".join(map(str, [slot, *values])), "stored") == f"stored {slot}"
    return meter.gateway.ciphertexts(slot)


def test_the_key_comes_from_the_seed_and_its_proof_holds(meter):
    seed, data = meter.gateway.member
    member = unpack_member(meter.gateway.parameters, seed.hex(), data)
    assert member.key == secret_of(meter).public
    assert is_proven(member)
    assert member.response.bit_length() > 8 * meter.gateway.group.width + 224


def test_readings_open_with_the_meters_key_and_with_the_trapdoor(meter):
    secret, seen = secret_of(meter), set()
    for slot, values in enumerate([(0, 1), (-(10**6), 10**6), (0, 1), (77, "-")], SLOT):
        ciphertexts = record(meter, slot, *values)
        expected = [value for value in values if value != "-"]
        assert [*map(secret.decrypt, ciphertexts)] == [*map(decrypt, ciphertexts)] == expected
        seen |= {ciphertext.a for ciphertext in ciphertexts}
    assert len(seen) == 7


def test_roster_changes_in_mid_stream_lose_no_reading(meter):
    gateway, keys, slot = meter.gateway, [meter.gateway.key], SLOT
    record(meter, slot, slot % 1000, 0)
    for others in (2, 3):
        members, product = gateway.honest_roster(others)
        version = gateway.announce(members, product)
        keys.append(product)
        while gateway.ciphertexts(slot)[0].key != product:
            assert slot < SLOT + 500, f"version {version} is not adopted"
            record(meter, slot := slot + 1, slot % 1000, 0)
    stored = [gateway.ciphertexts(each)[0] for each in range(SLOT, slot + 1)]
    assert [*map(decrypt, stored)] == [each % 1000 for each in range(SLOT, slot + 1)]
    order = [keys.index(ciphertext.key) for ciphertext in stored]
    assert order == sorted(order) and set(order) == {0, 1, 2}


def test_a_rogue_key_is_refused_and_the_meter_keeps_its_product(meter):
    gateway, group = meter.gateway, meter.gateway.group
    members, product = gateway.honest_roster()
    assert gateway.announce(members, product) == 1 and meter.wait_for("key") == "key 1"

    thief = SecretKey.generate(group).public
    rogue = thief.h * invert(product.h, group.square) % group.square
    seed, honest = gateway.honest_roster(1)[0][0]
    strangers = [members[0], members[2]]
    for roster, announced, cause in [
        ([*members, (seed, group.pack(rogue) + honest[group.width :])], thief, "proof"),
        ([*members, (bytes(8), honest)], thief, "proof"),
        ([*members, (seed, group.pack(group.n) + honest[group.width :])], thief, "proof"),
        (members, thief, "product"),
        (
            strangers,
            PublicKey(group, product.h * invert(gateway.key.h, group.square) % group.square),
            "absent",
        ),
        ([], PublicKey(group, mpz(1)), "absent"),
    ]:
        version = gateway.announce(roster, announced)
        assert meter.wait_for("key") == f"key refused {version} {cause}"
    assert record(meter, SLOT, 5, 6)[0].key == product


@pytest.mark.parametrize(
    ("flags", "approved"),
    [
        ((), ()),
        (("--consent", "homes"), ("joint",)),
        (("--consent", "approve"), ("joint", "disclose")),
    ],
)
def test_a_share_follows_the_setting_which_outlives_a_restart(new_meter, flags, approved):
    meter = new_meter(*flags)
    meter.kill()
    meter.start()
    meter.wait_for("ready")
    group = meter.gateway.group
    for opening in ("joint", "disclose"):
        request = meter.gateway.signed_request(opening, "Σ kwh?\nstored 1\x9b")
        answer, allowed = meter.gateway.ask(request), opening in approved
        share = group.pack(secret_of(meter).share(group.unpack(request.a))) if allowed else b""
        assert (answer.id, answer.seed, answer.share) == (request.id, request.seed, share)
        assert answer.status == (ConsentStatus.APPROVED if allowed else ConsentStatus.REFUSED)
        word = "approved" if allowed else "refused"
        assert meter.wait_for("asked") == f"asked {word} Σ kwh??stored 1??"


def test_no_share_is_given_for_what_the_helper_did_not_sign(meter):
    assert meter.say("consent approve", "consent") == "consent approve"
    gateway = meter.gateway
    stored = gateway.group.pack(record(meter, SLOT, 1, 2)[0].a)
    request = gateway.signed_request("disclose", "q" * 400)
    assert gateway.ask(request).status == ConsentStatus.APPROVED
    for change in [
        {"a": stored},
        {"key": stored},
        {"opening": "joint"},
        {"question": "q" * 399},
        {"signature": bytes(64)},
        {"signature": secrets.token_bytes(64)},
    ]:
        answer = gateway.ask(replace(request, **change))
        assert (answer.status, answer.share) == (ConsentStatus.NOT_SIGNED, b"")
    assert gateway.ask(replace(request, seed=bytes(8))).status == ConsentStatus.OTHER_SEED
    assert meter.say("consent refuse", "consent") == "consent refuse"
    assert gateway.ask(request).status == ConsentStatus.REFUSED


def test_open_gives_a_plaintext_or_nothing_and_needs_no_link(meter):
    key, group = meter.gateway.key, meter.gateway.group
    meter.kill()
    messages = [0, 1, -1, 2, int(group.n) // 2, group.blind()]
    good = [key.encrypt(message) for message in messages]
    good.append(replace(good[-1], b=group.square - good[-1].b))
    bad = [
        SecretKey.generate(group).public.encrypt(1).pack(),
        replace(good[0], b=mpz(1)).pack(),
        replace(good[0], a=group.n).pack(),
        replace(good[0], b=group.n).pack(),
        replace(good[0], a=mpz(0)).pack(),
        replace(good[0], b=group.square).pack(),
        good[0].pack()[:-1],
    ]
    lines = "".join(f"open {data.hex()}\n" for data in [*(c.pack() for c in good), *bad])
    meter.gateway.close()
    said = subprocess.check_output(meter.command, input=lines, text=True, timeout=120)
    opened = [
        f"opened {int(m % group.n).to_bytes(group.width // 2, 'little').hex()}"
        for m in [*messages, messages[-1]]
    ]
    assert said.splitlines() == opened + ["unopened"] * len(bad)


def relay(meter, slot, token, *values):
    line = " ".join(map(str, ["relay", slot, token.hex() or "-", *values]))
    word, _, rest = meter.say(line, "token", "unrelayed", "skipped").partition(" ")
    return bytes.fromhex(rest) if word == "token" else f"{word} {rest}"


def bare(token, group):
    return chains.Token.unpack(token[: -token[5] * member_bytes(group)], group.width)


def test_a_chain_sums_under_the_product_of_its_hops(new_meter):
    meters, token = [new_meter() for _ in range(3)], b""
    group, values = meters[0].gateway.group, [(5, -(10**6)), (-7, 0), (1000, -1)]
    firsts = set()
    for meter, pair in zip(meters, values, strict=True):
        token = relay(meter, SLOT, token, *pair)
        firsts.add(bare(token, group).sums[0][1][: group.width])
    assert len(firsts) == 3

    found, key = bare(token, group), product_key([meter.gateway.key for meter in meters])
    assert found.key == group.pack(key.h)
    assert [decrypt(key.unpack(data)) for _, data in found.sums] == [998, -(10**6) - 1]
    assert token.endswith(b"".join(meter.gateway.member[1] for meter in meters))
    for index, (hop, meter) in enumerate(zip(found.hops, meters, strict=True)):
        link, seed = meter.gateway.link, meter.gateway.member[0]
        tag = chains.hop_tag(link, seed, SLOT, found.channels, found.hops[:index])
        assert hop == (link.meter_id, seed, tag)

    first, _, last = meters
    record(last, SLOT + 1, 1, 1)
    assert last.say(f"hand-in {token.hex()}", "stored") == f"stored {SLOT}"
    assert last.gateway.chains == {SLOT: found.handed_in(last.gateway.member[0])}
    assert last.say(f"hand-in {token.hex()}00", "refused") == "refused 0 invalid"
    for meter, used in ((first, SLOT), (last, SLOT + 1)):
        meter.kill()
        meter.start()
        assert meter.say(f"{used} 1 1", "skipped", "stored") == f"skipped {used}"
        assert meter.say("sync now", "synced") == "synced now"
        assert len(meter.gateway.enrolments) == 1 and Kind.HOP not in meter.gateway.kinds


def test_a_relay_refuses_a_key_that_would_cancel_its_own(new_meter):
    sender, meter = new_meter(), new_meter()
    group = meter.gateway.group
    token, width = relay(sender, SLOT, b"", 1, 2), group.width
    rogue = group.pack(invert(meter.gateway.key.h, group.square))
    keyed = token[:6] + rogue + token[6 + width :]
    tail = len(token) - member_bytes(group)
    for forged in (keyed, keyed[:tail] + rogue + keyed[tail + width :], token[:tail], token[:3]):
        assert "not that of proven hops" in relay(meter, SLOT, forged, 3, 4)
    for slot, values in ((SLOT + 1, (3, 4)), (SLOT, (3, "-")), (SLOT, (3, 10**7))):
        assert "does not suit" in relay(meter, slot, token, *values)
    passed = relay(meter, SLOT, token, 3, 4)
    assert len(bare(passed, group).hops) == 2
    assert relay(meter, SLOT, token, 3, 4) == f"skipped {SLOT}"


def test_a_chain_starts_without_a_value_out_of_range_and_says_so(meter):
    assert meter.say(f"relay {SLOT} - {10**7} 4", "gap", "token") == f"gap {SLOT} 0"
    token = bytes.fromhex(meter.wait_for("token").split()[1])
    assert bare(token, meter.gateway.group).channels == [1]


def test_the_longest_chain_is_handed_in_and_takes_no_further_hop(new_meter):
    meter = new_meter()
    group, (seed, member) = meter.gateway.group, meter.gateway.member
    start = bare(relay(meter, SLOT, b"", 1, 2), group)
    full = replace(start, slot=SLOT + 1, hops=(chains.Hop(bytes(8), seed, bytes(16)),) * 32)
    assert "is full" in relay(meter, SLOT + 1, full.pack() + member * 32, 1, 2)
    assert meter.say(f"hand-in {full.pack().hex()}", "stored") == f"stored {SLOT + 1}"


def test_four_channels_fit(new_meter):
    channels = [*CHANNELS, *(Channel(n, f"c{n}", 3, -9, 9) for n in (5, 9))]
    meter = new_meter(channels=channels)
    assert [*map(decrypt, record(meter, SLOT, 1, 2, 3, 4))] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("flags", "line", "status", "cure"),
    [
        (("--consent", "yes"), "", 2, "refuse, homes or approve"),
        ((), "consent yes", 1, "refuse, homes or approve"),
        ((), "open 0g", 1, "whole bytes in hex"),
        ((), "relay 5", 1, "a slot, a token"),
        ((), "5 1", 1, "too few values. Give a slot and 2 value(s)"),
    ],
)
def test_a_mistake_is_named(meter, flags, line, status, cure):
    meter.kill()
    done = subprocess.run([*meter.command, *flags], input=line, text=True, capture_output=True)
    assert done.returncode == status and cure in done.stderr
    assert ("Give a slot" in done.stderr) == ("Give a slot" in cure)


def test_the_labhe_firmware_refuses_a_multikey_blob(meter):
    command = [find_firmware(HOST, lean=False), *meter.command[1:]]
    done = subprocess.run(command, input="", text=True, capture_output=True)
    assert done.returncode == 1 and "needs the multi-key firmware" in done.stderr
    assert "Run meter-multikey" in done.stderr


def test_a_hex_file_is_no_blob(tmp_path):
    blob = tmp_path / "house-1.hex"
    blob.write_text(":02000004000BEF\n:00000001FF\n")
    command = [find_firmware(HOST, lean=False), "--blob", blob, "--flash", tmp_path / "flash"]
    done = subprocess.run(command, input="", text=True, capture_output=True)
    assert done.returncode == 1 and "Give the .bin file" in done.stderr
