"""Chains of relaying meters."""

from dataclasses import replace

import pytest

from hushmeter_core.frames import Kind, Status
from hushmeter_gateway.fleet import Fleet
from hushmeter_gateway.forwarder import resend
from hushmeter_gateway.multikey.chains import PATIENCE_SECONDS
from support.homes import MARCH, ask, cli, flip_bit, kwh, load, rejections
from support.keyed import KeyedRig, cloud_blocks, fold_sums, gateway_secret, opened


@pytest.fixture
def rig(new_multikey_home):
    with KeyedRig(new_multikey_home(policy="open")) as rig:
        yield rig


def chain(meters, slot=MARCH):
    """The readings are 1, 10, 100 and so on."""
    token = None
    for place, meter in enumerate(meters):
        token = meter.relay(token, slot, 10**place)
    return token


def test_a_chain_leaves_only_as_its_sum_under_all_its_keys(rig):
    *hops, single = rig.meters(4)
    token = chain(hops)
    assert hops[-1].hand_in(token) == hops[0].hand_in(token) == Status.STORED
    assert [meter.hello().mark for meter in hops] == [MARCH + 1] * 3
    assert single.report(MARCH, 5000) == Status.STORED
    rig.closer.close_due(0)
    resend(rig.store)
    rig.desk.hand_off()
    assert hops[-1].hand_in(token) == Status.STORED
    (total,) = [one for one in fold_sums(rig.store)[MARCH] if one.key.h != single_key(rig, single)]
    assert opened(total, [gateway_secret(rig), *(meter.secret for meter in hops)]) == 111
    assert cloud_blocks(rig) == [single.name]
    assert ask(rig.home, "SELECT sum(meters), sum(kwh) FROM totals").rows == [(4, kwh(5111))]
    readings = ask(rig.home, "SELECT count(*), sum(kwh) FROM readings")
    assert readings.rows == [(1, kwh(5000))]
    assert sum(item.readings for item in readings.withheld) == 3
    assert rejections(rig.home) == {}
    cli("check", "--home", rig.home.path)
    message = load(rig.home, [(hops[1].name, "elm", MARCH, 3)], "--correct", status=1)
    assert "came in a chain" in message


def single_key(rig, meter):
    return meter.key.h * gateway_secret(rig).public.h % meter.group.square


def test_a_chain_that_overlaps_a_stored_reading_is_refused_whole(rig):
    first, second, third, fourth = rig.meters(4)
    assert second.report(MARCH, 7) == Status.STORED
    assert third.hand_in(chain([first, second, third])) == Status.COVERED
    assert second.hand_in(chain([first, second])) == Status.CONFLICT
    assert third.hand_in(chain([first, third])) == Status.STORED
    assert fourth.hand_in(chain([first, fourth])) == Status.COVERED
    assert first.report(MARCH, 1) == Status.CONFLICT
    rig.settle()
    assert ask(rig.home, "SELECT sum(meters), sum(kwh) FROM totals").rows == [(3, kwh(18))]
    assert rejections(rig.home)["chain: overlaps a stored reading"] == 2


def test_an_unsound_chain_stores_nothing(rig):
    first, second, third, revoked, reseeded = rig.meters(5)
    (stranger,) = rig.meters(1, "oak")
    good, retired = chain([first, second]), chain([reseeded, second])
    one, two = good.hops
    Fleet(rig.store).revoke([revoked.name])
    reseeded.reseed()
    assert reseeded.enrol() == Status.STORED
    cases = [
        ("forged hop", replace(good, hops=(one._replace(tag=bytes(16)), two))),
        ("forged hop", replace(good, hops=(two, one))),
        ("forged hop", replace(good, hops=(two,))),
        ("forged hop", replace(good, slot=MARCH + 1)),
        ("not under its hops' keys", replace(good, hops=(one,))),
        ("not under its hops' keys", replace(good, key=chain([first, third]).key)),
        ("malformed", replace(good, hops=())),
        ("malformed", replace(good, key=bytes(len(good.key)))),
        ("undeclared channel", first.relay(None, MARCH, 1, 2, 3)),
        ("a meter twice", chain([first, second, first])),
        ("several cohorts", chain([stranger, second])),
        ("revoked meter", chain([revoked, second])),
        ("retired seed", retired),
    ]
    for cause, token in cases:
        rig.store.db.execute("DELETE FROM rejections")
        assert second.hand_in(token) == Status.INVALID, cause
        assert rejections(rig.home) == {f"chain: {cause}": 1}
    rig.settle()
    assert fold_sums(rig.store) == {}
    assert second.hand_in(good) == Status.STORED


def test_a_chain_waits_a_while_for_a_hops_enrolment(rig):
    (last,), (slow, never) = rig.meters(1), rig.meters(2, start=1, enrol=False)

    def goes_unanswered(token):
        last.post(Kind.CHAIN, token.handed_in(last.seed.id))
        rig.work()
        return Kind.RECEIPT not in dict(last.received())

    early, hopeless = chain([slow, last]), chain([never, last], MARCH + 1)
    assert goes_unanswered(early)
    assert slow.enrol() == last.hand_in(early) == Status.STORED
    for pause in (PATIENCE_SECONDS, PATIENCE_SECONDS - 2):
        rig.wait(pause)
        assert goes_unanswered(hopeless)
    rig.wait()
    assert last.hand_in(hopeless) == last.hand_in(hopeless) == Status.INVALID
    assert rejections(rig.home) == {"frame: a hop has yet to enrol": 3, "chain: unknown seed": 2}
    rig.settle()
    assert ask(rig.home, "SELECT sum(meters), sum(kwh) FROM totals").rows == [(2, kwh(11))]


def test_a_late_chain_waits_whole_for_a_batch(new_multikey_home):
    with KeyedRig(new_multikey_home(min_cohort=3)) as rig:
        meters = rig.meters(7)
        sizes = []
        for hops in (meters[:3], meters[3:5], meters[5:]):
            assert hops[-1].hand_in(chain(hops)) == Status.STORED
            rig.settle()
            sizes += ask(rig.home, "SELECT sum(meters), sum(kwh) FROM totals").rows
        assert sizes == [(3, kwh(111)), (3, kwh(111)), (7, kwh(133))]


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_chain_with_a_damaged_block_is_set_aside_whole(rig, damaged):
    *hops, single = rig.meters(4)
    assert hops[-1].hand_in(chain(hops)) == single.report(MARCH, 5000) == Status.STORED
    own = f"id = (SELECT id FROM blocks WHERE meter = '{hops[damaged].name}')"
    flip_bit(rig.home.gateway / "gateway.db", "ciphertexts", "beta", own)
    rig.settle()
    assert ask(rig.home, "SELECT sum(meters), sum(kwh) FROM totals").rows == [(1, kwh(5000))]
    assert rejections(rig.home) == {"damaged record": 2}
