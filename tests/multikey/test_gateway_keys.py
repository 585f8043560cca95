"""Enrolment, product keys and keyed readings at the gateway."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import gmpy2
import pytest

from hushmeter_core.errors import InputError
from hushmeter_core.frames import Enrol, Kind, Receipt, Status
from hushmeter_core.multikey.bcp import PublicKey, SecretKey, product_key
from hushmeter_core.multikey.enrolment import enrolment_of, key_of, pack_member
from hushmeter_core.multikey.frames import MemberReply, MemberRequest
from hushmeter_core.multikey.possession import prove
from hushmeter_core.seeds import SealedSeed, Seed
from hushmeter_gateway.carrying import Carrier
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.fleet import Fleet
from hushmeter_gateway.forwarder import set_forward
from hushmeter_gateway.multikey import reception
from hushmeter_gateway.multikey.publisher import BRISK_VERSIONS, QUIET_SECONDS
from hushmeter_gateway.store import Store
from support.homes import MARCH, ask, cli, flip_bit, kwh, listing, rejections
from support.keyed import KeyedRig, cloud_blocks, fold_sums, gateway_secret, opened


@pytest.fixture
def rig(new_multikey_home):
    with KeyedRig(new_multikey_home(policy="open")) as rig:
        yield rig


def current(rig):
    rows = listing(rig.home, "products")
    return {row["cohort"]: row["keys"] for row in rows if row["state"] == "current"}


def test_a_rogue_key_is_refused_counted_and_named(rig):
    *honest, rogue = rig.meters(3, enrol=False)
    assert [meter.enrol() for meter in honest] == [Status.STORED] * 2
    group, others = rogue.group, [gateway_secret(rig).public, *(m.key for m in honest)]
    cancelling = rogue.key.h * gmpy2.invert(product_key(others).h, group.square) % group.square
    forged = replace(prove(rogue.seed.id.hex(), rogue.secret), key=PublicKey(group, cancelling))
    assert rogue.enrol(pack_member(forged)) == Status.INVALID
    assert rogue.enrol(enrolment_of(honest[0].seed, group).data) == Status.INVALID
    assert rogue.enrol(b"short") == Status.INVALID
    counted = {row["cause"]: row for row in listing(rig.home, "rejections")}
    assert counted["rogue key"]["count"] == 2
    assert rogue.name in counted["rogue key"]["detail"]
    with pytest.raises(InputError, match="key not proven"):
        sealed = SealedSeed(rogue.seed.id, pack_member(forged))
        rig.desk.enrol([], [("imported", "elm", sealed)], rig.store.key_id)
    rig.wait(QUIET_SECONDS)
    honest[0].adopt()
    assert honest[0].key == product_key(others)


def test_an_enrolled_seed_keeps_its_key(rig):
    (meter,) = rig.meters(1)
    assert meter.enrol() == Status.STORED
    other = pack_member(prove(meter.seed.id.hex(), SecretKey.generate(meter.group)))
    assert meter.enrol(other) == Status.DUPLICATE


def test_no_meter_can_enrol_the_gateways_key(rig):
    honest, thief = meters = rig.meters(2)
    request = MemberRequest(rig.adopt(meters)[0], 0).pack()
    own = MemberReply.unpack(thief.exchange(Kind.MEMBER_REQUEST, request, Kind.MEMBER))
    for member in (own.member[:-9] + bytes(9), own.member):
        enrol = Enrol(thief.hello().generation, own.seed, 1800, member)
        assert thief.status(Kind.ENROL, enrol.pack()) == Status.DUPLICATE
        flip_bit(rig.home.gateway / "gateway.db", "own_keys", "record")
    rig.restart()
    assert rig.adopt([honest]) == [1]


def test_the_product_follows_the_roster_once_it_has_settled(rig):
    meters, (absent,) = rig.meters(3), rig.meters(1, start=3, enrol=False)
    rig.wait()
    assert current(rig) == {}
    rig.wait(QUIET_SECONDS)
    assert [meter.adopt() for meter in meters] == [1] * 3
    assert absent.received() == []
    assert absent.enrol() == Status.STORED
    assert rig.adopt([*meters, absent]) == [2] * 4

    meters[0].reseed()
    assert meters[0].enrol() == Status.STORED
    assert rig.adopt(meters) == [3] * 3
    Fleet(rig.store).revoke([absent.name])
    assert (rig.adopt(meters), current(rig)) == ([4] * 3, {"elm": 4})

    page = int(rig.utc) // 1800 // 48 + 1
    Fleet(rig.store).move(rig.desk.uplink, [meters[2].name], "oak", page)
    rig.wait()
    assert current(rig) == {"elm": 4}
    rig.utc += 86_400
    rig.adopt(meters)
    assert current(rig) == {"elm": 3, "oak": 2}
    assert meters[2].key == product_key([meters[2].secret.public, gateway_secret(rig).public])

    rig.restart()
    rig.wait()
    assert len(listing(rig.home, "products")) == 6
    meters[0].announced = None
    meters[0].hello()
    newest, meters[0].announced = meters[0].announced, None
    meters[0].exchange(Kind.MEMBER_REQUEST, MemberRequest(1, 0).pack(), Kind.PRODUCT)
    assert meters[0].announced == newest
    meters[0].post(Kind.MEMBER_REQUEST, MemberRequest(newest.version, newest.count).pack())
    assert (meters[0].received(), rejections(rig.home)) == ([], {"frame: no such member": 1})


def test_a_meter_that_moves_hears_of_a_product_that_was_published_before(rig):
    (meter,) = rig.meters(1)
    Fleet(rig.store).move(rig.desk.uplink, [meter.name], "oak", int(rig.utc) // 1800 // 48 + 1)
    rig.desk.product_key("oak")
    assert rig.adopt([meter]) == [2]
    rig.utc += 86_400
    assert rig.adopt([meter]) == [1]


def test_a_restless_meter_cannot_keep_its_neighbours_checking(rig):
    steady, restless = rig.meters(2)
    for _ in range(BRISK_VERSIONS + 2):
        restless.reseed()
        assert restless.enrol() == Status.STORED
        rig.wait()
    assert steady.adopt() == BRISK_VERSIONS
    rig.wait(QUIET_SECONDS)
    assert steady.adopt() == restless.adopt() == BRISK_VERSIONS + 1


def test_damage_to_a_product_or_to_the_gateways_proof_is_mended(rig):
    (meter,) = rig.meters(1)
    key = rig.desk.product_key("elm")
    for table, column in (("own_keys", "record"), ("products", "key")):
        flip_bit(rig.home.gateway / "gateway.db", table, column)
    assert (rig.adopt([meter]), meter.key) == ([2], key)


@pytest.mark.parametrize("forward", ["all", "totals"])
def test_a_slot_under_the_product_folds_to_one_ciphertext_with_no_helper(rig, forward):
    shutil.rmtree(rig.home.helper)
    set_forward(rig.store, forward)
    meters, values = rig.meters(3), [250, -1200, 0]
    rig.adopt(meters)
    assert [m.report(MARCH, v) for m, v in zip(meters, values, strict=True)] == [Status.STORED] * 3
    rig.closer.close_due(0)
    rig.desk.hand_off()
    (total,) = fold_sums(rig.store)[MARCH]
    assert opened(total, [gateway_secret(rig), *(m.secret for m in meters)]) == -950
    assert [row["ciphertexts"] for row in listing(rig.home, "folds")] == [1]
    assert len(cloud_blocks(rig)) == (3 if forward == "all" else 0)


def test_a_roster_change_loses_no_reading(rig):
    first, second = meters = rig.meters(2)
    under_own_key = first.reading(MARCH, 1)
    rig.adopt(meters)
    assert first.report(MARCH + 1, 20) == Status.STORED  # and still in the gateway's journal
    journalled, in_flight = second.reading(MARCH, 300), second.reading(MARCH + 1, 4000)
    first.post(Kind.KEYED_READING, under_own_key.pack())

    (newcomer,) = rig.meters(1, start=2)
    rig.wait()
    assert [Receipt.unpack(b).status for k, b in first.received() if k == Kind.RECEIPT] == [0]
    assert first.report(MARCH + 2, 50_000) == Status.STORED  # from its old pool
    assert [meter.adopt() for meter in (first, second, newcomer)] == [2] * 3
    assert second.report(MARCH + 2, 600_000) == newcomer.report(MARCH + 2, 7) == Status.STORED
    assert second.send(journalled) == second.send(in_flight) == Status.STORED
    rig.settle()
    assert rejections(rig.home) == {}
    for table, count in (("readings", "count(*)"), ("totals", "sum(meters)")):
        assert ask(rig.home, f"SELECT {count}, sum(kwh) FROM {table}").rows == [(7, kwh(654_328))]


def test_the_gateway_adds_its_key_and_a_resend_stays_a_repeat(rig):
    (meter,) = rig.meters(1)
    reading, first_key = meter.reading(MARCH, 77), gateway_secret(rig)
    assert meter.send(reading) == meter.send(reading) == Status.STORED
    rig.settle()
    Fleet(rig.store).rotate([meter.name], force=False, new_root=True)
    rig.wait()
    assert gateway_secret(rig).public != first_key.public
    assert meter.send(reading) == meter.report(MARCH + 1, 78) == Status.STORED
    assert meter.report(MARCH, 77) == Status.CONFLICT
    rig.settle()
    (old,), (new,) = fold_sums(rig.store).values()
    assert opened(old, [meter.secret, first_key]) == 77
    assert opened(new, [meter.secret, gateway_secret(rig)]) == 78
    assert old.a != meter.key.unpack(reading.entries[0].mask).a
    meter.adopt()
    assert meter.key == new.key
    cli("check", "--home", rig.home.path)


def test_a_resend_stays_a_repeat_once_a_lost_product_is_published_again(rig):
    (meter,) = rig.meters(1)
    rig.adopt([meter])
    rig.store.db.execute("DELETE FROM products")
    reading = meter.reading(MARCH, 77)
    assert meter.send(reading) == Status.STORED
    assert rig.desk.product_key("elm") == meter.key
    assert meter.send(reading) == Status.STORED
    assert meter.report(MARCH, 77) == Status.CONFLICT


def test_a_key_that_would_cancel_the_gateways_gets_another(rig):
    (meter,) = rig.meters(1)
    square = meter.group.square
    h = meter.key.h * gmpy2.invert(gateway_secret(rig).public.h, square) % square
    meter.key = PublicKey(meter.group, h)
    assert meter.report(MARCH, 5) == Status.STORED
    rig.settle()
    (stored,) = fold_sums(rig.store)[MARCH]
    assert stored.key not in (meter.key, meter.secret.public)
    assert ask(rig.home, "SELECT sum(kwh) FROM totals").rows == [(kwh(5),)]


def test_unusable_readings_are_refused(rig):
    (meter,) = rig.meters(1)
    good, width = meter.reading(MARCH, 1), meter.group.width
    (entry,) = good.entries
    for bad in (
        replace(good, key=bytes(width)),
        replace(good, entries=()),
        replace(good, entries=(entry, entry)),
        replace(good, entries=(replace(entry, channel=9),)),
        replace(good, entries=(replace(entry, mask=b"\xff" * 2 * width),)),
        replace(good, entries=(replace(entry, mask=entry.mask[1:]),)),
    ):
        assert meter.send(bad) == Status.INVALID
    assert meter.send(replace(good, seed=bytes(8))) == Status.UNKNOWN_SEED
    meter.post(Kind.LEAN_READING, good.pack()[:12] + bytes(18))
    assert meter.received() == []
    assert meter.send(good) == Status.STORED


def test_powers_hold_up_no_other_receipt(rig, monkeypatch):
    monkeypatch.setattr(reception, "_WORK_SECONDS", 0)
    quick, slow, revoked = rig.meters(3)
    rig.adopt([quick])
    backlog = [slow.reading(MARCH + n, n).pack() for n in range(3)]
    for body in backlog * 2:
        slow.post(Kind.KEYED_READING, body)
    revoked.post(Kind.KEYED_READING, revoked.reading(MARCH, 1).pack())
    quick.post(Kind.KEYED_READING, quick.reading(MARCH, 1).pack())

    def receipts(meter):
        return [Receipt.unpack(b).slot - MARCH for k, b in meter.received() if k == Kind.RECEIPT]

    assert (receipts(quick), receipts(slow)) == ([0], [])
    rig.deliver(rig.reception.step(rig.now))
    assert receipts(slow) == [0]
    Fleet(rig.store).revoke([revoked.name])
    rig.work()
    assert (receipts(slow), receipts(revoked)) == ([1, 2], [])


def test_an_import_gets_a_product_that_leaves_the_fleets_alone(rig):
    (meter,) = rig.meters(1)
    rig.adopt([meter])
    seed, group = Seed.generate(), meter.group
    rig.desk.enrol(
        [], [(meter.name, "elm", enrolment_of(Seed.generate(), group))], rig.store.key_id
    )
    assert rig.desk.product_key("elm") == meter.key
    rig.desk.enrol([], [("imported", "elm", enrolment_of(seed, group))], rig.store.key_id)
    assert rig.desk.product_key("elm") == product_key([meter.key, key_of(seed, group).public])
    with pytest.raises(InputError, match="no meter of cohort oak has a key"):
        rig.desk.product_key("oak")


def test_a_restore_keeps_the_products_and_the_gateways_key(rig, tmp_path):
    (meter,) = rig.meters(1)
    old = shutil.copytree(
        rig.home.gateway, tmp_path / "old", ignore=shutil.ignore_patterns("*.db*")
    )
    with closing(sqlite3.connect(old / "gateway.db")) as copy:
        rig.store.db.backup(copy)
    rig.adopt([meter])
    with Store(old) as restored:
        Carrier(restored, rig.store.db).run()
        rows = restored.db.execute("SELECT version, key FROM products").fetchall()
    assert rows == [(1, meter.group.pack(meter.key.h))]
    seed = Credentials(old, rig.store.key_id).own_seed(0)
    assert key_of(seed, meter.group).public == gateway_secret(rig).public
