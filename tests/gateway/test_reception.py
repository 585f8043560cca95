import sqlite3
import time
from dataclasses import replace

import pytest

from hushmeter_core.frames import Entry, Kind, Reading, SeedState, Status
from hushmeter_core.seeds import Seed
from hushmeter_gateway.journal import catch_up
from support.homes import MARCH, ask, cli, flip_bit, kwh, listing, rejections

COUNT_AND_SUM = "SELECT count(*), sum(kwh) FROM readings"


@pytest.fixture
def rig(new_rig):
    return new_rig(policy="open")


def stored(rig):
    rig.desk.hand_off()
    return ask(rig.home, COUNT_AND_SUM)[0]


@pytest.mark.parametrize("lean", [True, False])
def test_a_repeat_counts_once_and_a_second_value_is_refused(rig, lean):
    (meter,) = rig.meters(1, lean=lean)
    reading = meter.reading(MARCH, 250)
    assert [meter.send(reading), meter.send(reading)] == [Status.STORED] * 2
    assert meter.report(MARCH, 251) == Status.CONFLICT
    assert meter.report(MARCH + 1, 5) == Status.STORED
    assert rejections(rig.home) == {"label used twice": 1}
    assert stored(rig) == (2, kwh(255))


def test_readings_may_come_in_any_order(rig):
    (meter,) = rig.meters(1, lean=False)
    order = [5, 2, 47, 48, 3, 0]
    for offset in order:
        meter.report(MARCH + offset, offset)
        rig.desk.hand_off()
    result = ask(rig.home, "SELECT sum(kwh), sum(kwh * kwh) FROM readings GROUP BY ts ORDER BY ts")
    assert result.rows == [(kwh(n), kwh(n) ** 2) for n in sorted(order)]


def test_bad_frames_are_counted_and_spoil_no_other(rig):
    meter, neighbour = rig.meters(2)
    topic, good = (
        meter.link.topic("up"),
        meter.link.seal(Kind.LEAN_READING, meter.reading(MARCH, 7).pack()),
    )
    answers = rig.reception.handle(
        [
            (topic, b""),
            (topic, good[:20]),
            (topic, good[:-1]),
            (topic, good[:-1] + bytes([good[-1] ^ 1])),
            (neighbour.link.topic("up"), good),
            (topic, b"\x02" + good[1:]),
            (topic, replace(meter.link, key_id=bytes(8)).seal(Kind.HELLO, bytes(36))),
            (topic, good + bytes(9000)),
            (topic, meter.link.seal(0x7F, b"new")),
            (topic, meter.link.seal(Kind.HELLO, b"short")),
            (f"hushmeter/001122334455{meter.link.meter_id[6:].hex()}/up", good),
            (topic.replace("hushmeter", "other"), good),
            ("hushmeter/not hex/up", good),
            (topic, good),
        ]
    )
    assert len(answers) == 1
    assert rejections(rig.home) == {
        "frame: truncated": 2,
        "frame: forged or damaged": 3,
        "frame: unknown format": 1,
        "frame: wrong master key": 1,
        "frame: too large": 1,
        "frame: unknown kind": 1,
        "frame: malformed": 1,
        "frame: unknown meter": 3,
    }
    assert stored(rig) == (1, kwh(7))


def test_authentic_nonsense_is_refused_for_good(rig):
    (lean,), (full,) = rig.meters(1), rig.meters(1, lean=False, start=1)
    value, square = lean.reading(MARCH, 1).entries
    for entries in ((), (square,), (square, value), (value, value), (Entry(9, bytes(16)),)):
        assert lean.send(Reading(lean.seed.id, MARCH, entries)) == Status.INVALID
    assert lean.report(2**32 - 1, 1) == Status.INVALID
    assert (
        full.send(Reading(full.seed.id, MARCH, (Entry(0, bytes(16), bytes(256)),)))
        == Status.INVALID
    )
    assert lean.enrol(Seed.generate(), interval=900) == Status.INVALID
    assert stored(rig) == (0, None)


def test_a_new_seed_retires_the_old_and_a_slot_still_counts_once(rig):
    (meter,) = rig.meters(1)
    old, first, unsent = meter.seed, meter.reading(MARCH, 10), meter.reading(MARCH + 5, 99)
    meter.send(first)
    assert (meter.hello().seed_state, meter.hello().mark) == (SeedState.CURRENT, MARCH + 1)
    meter.seed = Seed.generate()
    assert meter.hello().seed_state == SeedState.UNKNOWN
    assert meter.report(MARCH + 1, 20) == Status.UNKNOWN_SEED
    assert meter.enrol(generation=0) == Status.STALE
    assert [meter.enrol(), meter.enrol()] == [Status.STORED] * 2
    assert meter.hello(old).seed_state == SeedState.RETIRED
    assert [meter.enrol(old), meter.send(unsent), meter.send(first)] == [
        Status.RETIRED,
        Status.RETIRED,
        Status.STORED,
    ]
    assert [meter.report(MARCH, 11), meter.report(MARCH + 1, 20)] == [Status.COVERED, Status.STORED]
    assert stored(rig) == (2, kwh(30))
    roster = [(row["version"], row["state"]) for row in listing(rig.home, "rosters")]
    assert roster == [(1, "retired"), (2, "current")]


def test_a_meter_cannot_use_anothers_seed(rig):
    meter, neighbour = rig.meters(2)
    assert neighbour.enrol(meter.seed) == Status.DUPLICATE
    assert neighbour.send(meter.reading(MARCH, 1)) == Status.UNKNOWN_SEED


def test_no_receipt_leaves_unless_the_commit_does(rig):
    (meter,) = rig.meters(1)
    rig.store.db.execute("PRAGMA query_only = ON")
    with pytest.raises(sqlite3.Error):
        meter.report(MARCH, 1)
    rig.store.db.execute("PRAGMA query_only = OFF")
    assert meter.report(MARCH, 1) == Status.STORED
    assert stored(rig) == (1, kwh(1))


def test_a_clock_jump_carries_the_operators_word_only_once_given(rig):
    (meter,) = rig.meters(1)
    before, welcome = time.time(), meter.hello()
    assert int(before) <= welcome.utc_ms / 1000 <= time.time()
    assert not welcome.confirmed
    cli("gateway", "confirm-clock", "--home", rig.home.path)
    assert meter.hello().confirmed


def test_a_damaged_block_is_set_aside_and_the_rest_goes_on(rig):
    meter, neighbour = rig.meters(2, lean=False)
    meter.report(MARCH, 1)
    neighbour.report(MARCH, 20)
    catch_up(rig.store)
    flip_bit(rig.home.gateway / "gateway.db", "ciphertexts", "a")
    assert meter.report(MARCH + 1, 300) == Status.STORED
    rig.closer.close_due(0)
    assert rejections(rig.home) == {"damaged record": 1}
    assert stored(rig) == (2, kwh(320))
