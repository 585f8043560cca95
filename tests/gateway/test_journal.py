"""Readings between their commit and their blocks."""

import sqlite3

import pytest

from hushmeter_core.frames import Kind, Receipt, Status
from hushmeter_gateway import senders, upkeep
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.reception import Reception
from support.homes import MARCH, ask, flip_bit, kwh, listing, load, rejections

COUNT_AND_SUM = "SELECT count(*), sum(kwh) FROM readings"


@pytest.fixture
def rig(new_rig):
    return new_rig(policy="open")


def stored(rig):
    rig.desk.hand_off()
    return ask(rig.home, COUNT_AND_SUM)[0]


def journalled(rig):
    return listing(rig.home, "backlog")[0]["journalled"]


def restart(rig):
    rig.reception = Reception(rig.store, Credentials(rig.home.gateway, rig.store.key_id))


def test_a_restart_in_the_middle_of_filing_keeps_each_reading_once(rig, monkeypatch):
    monkeypatch.setattr(senders, "_METERS_PER_STEP", 1)
    meters = rig.meters(2) + rig.meters(1, lean=False, start=2)
    for meter in meters:
        for slot in (46, 47, 48):
            meter.report(MARCH + slot, 10)
    assert rig.reception.senders.file_some()
    assert journalled(rig) == 9
    restart(rig)
    assert [meter.hello().mark for meter in meters] == [MARCH + 49] * 3
    assert meters[0].report(MARCH + 47, 11) == Status.CONFLICT
    assert (journalled(rig), stored(rig)) == (0, (9, kwh(90)))


def test_what_arrives_during_a_sweep_stays_journalled(rig, monkeypatch):
    monkeypatch.setattr(senders, "_METERS_PER_STEP", 1)
    meters = rig.meters(2)
    for meter in meters:
        meter.report(MARCH, 1)
    assert rig.reception.senders.file_some()
    for meter in meters:
        meter.report(MARCH + 1, 10)
    assert not rig.reception.senders.file_some()
    restart(rig)
    assert stored(rig) == (4, kwh(22))


def test_two_values_in_one_commit_clash(rig):
    (meter,) = rig.meters(1)
    bodies = [meter.reading(MARCH, value).pack() for value in (1, 2, 1)]
    answers = rig.reception.handle(
        (meter.link.topic("up"), meter.link.seal(Kind.LEAN_READING, body)) for body in bodies
    )
    receipts = [Receipt.unpack(meter.link.open(frame, downlink=True)[1]) for _, frame in answers]
    assert [r.status for r in receipts] == [Status.STORED, Status.CONFLICT, Status.STORED]
    assert stored(rig) == (1, kwh(1))


def test_a_commit_that_fails_leaves_no_trace_in_memory(rig):
    (meter,) = rig.meters(1)
    rig.store.db.execute(
        "CREATE TEMP TRIGGER full BEFORE INSERT ON journal BEGIN SELECT raise(FAIL, 'full'); END"
    )
    with pytest.raises(sqlite3.Error):
        meter.report(MARCH, 1)
    rig.store.db.execute("DROP TRIGGER full")
    assert meter.report(MARCH, 1) == Status.STORED
    restart(rig)
    assert stored(rig) == (1, kwh(1))


def test_an_import_and_a_running_gateway_see_each_others_readings(rig):
    (meter,) = rig.meters(1)
    meter.report(MARCH, 1)
    said = load(rig.home, [("elm-0", "elm", MARCH + slot, 20) for slot in (0, 1)], "--lean")
    assert "Skipped 1 reading" in said
    assert meter.report(MARCH + 1, 300) == Status.COVERED
    assert stored(rig) == (2, kwh(21))


def test_a_damaged_row_is_counted_and_spoils_no_other(rig):
    (meter,) = rig.meters(1)
    meter.report(MARCH, 1)
    meter.report(MARCH + 1, 20)
    flip_bit(rig.home.gateway / "gateway.db", "journal", "record")
    assert (stored(rig), rejections(rig.home)) == ((1, kwh(20)), {"damaged record": 1})


def test_reading_stops_at_the_memory_limit_and_filing_waits_for_no_lull(rig, monkeypatch):
    monkeypatch.setattr(upkeep, "UNFILED_BYTES", 2000)
    keeper, (meter,) = upkeep.Upkeep(rig.reception.senders, rig.closer), rig.meters(1)
    keeper.step(lull=True)
    for slot in range(10):
        meter.report(MARCH + slot, 1)
    assert keeper.is_behind
    keeper.step(lull=False)
    assert (keeper.is_behind, journalled(rig), stored(rig)) == (False, 0, (10, kwh(10)))
