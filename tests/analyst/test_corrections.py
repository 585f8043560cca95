"""`import --correct` and `--product`, from the ledger to the answer."""

import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from hushmeter.importer import survey
from hushmeter_core.errors import UnavailableError
from hushmeter_core.frames import Status
from hushmeter_gateway import forwarder
from hushmeter_gateway.desk import Desk
from hushmeter_gateway.store import Store
from support.homes import (
    MARCH,
    ask,
    cli,
    flip_bit,
    kwh,
    listing,
    load,
    rejections,
    street,
    total,
    withheld,
)

LEAN, FULL = ["--lean"], []
BOTH = ("kwh", "kwh_export")
SUMS = "SELECT count(*), sum(kwh) FROM readings"
TOTALS = "SELECT sum(meters), sum(kwh) FROM totals"
SQUARES = "SELECT sum(kwh), sum(kwh * kwh) FROM readings"
CROSS = "SELECT sum(kwh * kwh_export) FROM readings"


def shifted(rows, meters, by=1000, column=3):
    """The rows, with other values for these meters."""
    names = {f"elm-{number}" for number in meters}
    return [
        (*row[:column], row[column] + by, *row[column + 1 :]) if row[0] in names else row
        for row in rows
    ]


def sums(rows):
    return [(len(rows), total(rows))]


def squares(rows):
    return [(total(rows), sum(kwh(row[3]) ** 2 for row in rows))]


def cross(rows):
    return [(sum(kwh(row[3]) * kwh(row[4]) for row in rows),)]


def assert_counts(home, rows):
    for sql, expected in ((SUMS, sums(rows)), (TOTALS, sums(rows)), (SQUARES, squares(rows))):
        result = ask(home, sql)
        assert (result.rows, result.withheld) == (expected, []), sql
    assert rejections(home) == {}


def prune(home):
    with Store(home.gateway) as store:
        forwarder.prune(store, time.time() + 10)


@pytest.fixture
def sent(monkeypatch):
    """Fails the test if two ciphertexts under one label ever leave the importer."""
    labels, real = {}, Desk.store_and_close

    def watch(desk, blocks):
        for block in blocks:
            for at in range(48):
                if block.present >> at & 1:
                    label = (block.seed, block.channel, block.revision, block.page, at)
                    assert label not in labels
                    labels[label] = block.only(1 << at).a
        real(desk, blocks)

    monkeypatch.setattr(Desk, "store_and_close", watch)
    return labels


@pytest.mark.parametrize(
    ("first", "then"), [(LEAN, LEAN), (FULL, FULL), (LEAN, FULL), (FULL, LEAN)]
)
def test_under_the_open_policy_a_correction_counts_at_once(new_home, sent, first, then):
    home, rows = new_home(policy="open"), street(range(3), range(46, 50))
    mended = [(*row[:3], -7) if row[0] == "elm-1" and row[2] > MARCH + 46 else row for row in rows]
    load(home, rows, *first)
    assert "add --correct" in load(home, mended, *then, status=1)
    said = load(home, mended, *then, "--correct")
    assert "Corrected 3 values." in said and "9 were stored already" in said
    assert_counts(home, mended)
    before = len(sent)
    assert "Corrected" not in load(home, mended, *first, "--correct")
    assert "12 were stored already" in load(home, mended, *then)
    assert len(sent) == before
    load(home, rows, *then, status=1)
    load(home, rows, *first, "--correct")
    assert_counts(home, rows)
    assert {label[2] for label in sent} == {0, 1, 2}


@pytest.mark.parametrize("flags", [LEAN, FULL])
def test_corrections_join_each_statistic_in_batches_of_its_own_minimum(new_home, flags):
    home, rows = new_home(), street(range(17), [0])
    load(home, rows, *flags)
    # meters corrected so far, then how many of those a sum covers, and how many a square does
    for done, linear, quadratic in ((1, 0, 0), (5, 5, 0), (9, 5, 0), (15, 15, 15), (16, 15, 15)):
        said = load(home, shifted(rows, range(done)), *flags, "--correct")
        assert "once 5 meters" in said and "once 15 have" in said
        assert (f"batch: {done - linear} correction" in said) == (done > linear)
        for sql, expected, joined in (
            (SUMS, sums, linear),
            (TOTALS, sums, linear),
            (SQUARES, squares, quadratic),
        ):
            result = ask(home, sql)
            assert result.rows == expected(shifted(rows, range(joined)))
            if sql != TOTALS or done > joined:
                assert withheld(result) == ({"corrected": done - joined} if done > joined else {})


def test_correcting_the_same_meters_again_fills_no_batch(new_home):
    home, rows = new_home(), street(range(15), [0])
    load(home, rows, "--lean")
    for by in range(1, 4):
        load(home, shifted(rows, range(4), by), "--lean", "--correct")
    result = ask(home, SUMS)
    assert (result.rows, withheld(result)) == (sums(rows), {"corrected": 4})
    for by in range(4, 7):
        load(home, shifted(rows, range(5), by), "--lean", "--correct")
    assert ask(home, SUMS).rows == sums(shifted(rows, range(5), 6))
    result = ask(home, SQUARES)
    assert (result.rows, withheld(result)) == (squares(rows), {"corrected": 5})


def test_a_correction_that_is_undone_fills_no_batch_unless_vouched_for(new_home):
    home, rows = new_home(), street(range(5), [0])
    load(home, rows, "--lean")
    load(home, shifted(rows, range(4)), "--lean", "--correct")
    # Four go back while they wait, so the batch would show the change of the fifth alone.
    one_change = shifted(rows, [4])
    said = load(home, one_change, "--lean", "--correct", status=1)
    assert "goes back to a value" in said and "--vouch" in said
    result = ask(home, SUMS)
    assert (result.rows, withheld(result)) == (sums(rows), {"corrected": 4})
    # So would the answers before one batch and after the next, if that undid most of the first.
    load(home, shifted(rows, range(5)), "--lean", "--correct")
    load(home, shifted(rows, [4], 7), "--lean", "--correct", status=1)
    load(home, rows, "--lean", "--vouch", status=2)
    load(home, rows, "--lean", "--correct", "--vouch")
    assert ask(home, SUMS).rows == sums(rows)


def test_a_firmware_value_fills_no_batch_unless_vouched_for(rig):
    rows = street(range(5), [0])
    for meter, row in zip(rig.meters(5), rows, strict=True):
        meter.report(MARCH, row[3])
    rig.settle()
    said = load(rig.home, shifted(rows, [0]), "--lean", "--correct", status=1)
    assert "cannot be compared" in said and "--vouch" in said
    assert ask(rig.home, SUMS).rows == sums(rows)
    load(rig.home, shifted(rows, range(5)), "--lean", "--correct", "--vouch")
    assert ask(rig.home, SUMS).rows == sums(shifted(rows, range(5)))
    # The importer knows the value that counts now, and still not the one before it.
    load(rig.home, shifted(rows, [0]), "--lean", "--correct", status=1)


def test_corrections_and_late_readings_do_not_fill_each_others_batch(new_home):
    home, rows = new_home(), street(range(5), [0])
    load(home, rows, "--lean")
    load(home, shifted(street(range(6), [0]), range(4)), "--lean", "--correct")
    result = ask(home, SUMS)
    assert (result.rows, withheld(result)) == (sums(rows), {"corrected": 4, "late": 1})
    # A late reading that is corrected while it waits joins as a late one, in its newest value.
    load(home, shifted(street(range(10), [0]), [0, 1, 2, 3, 5]), "--lean", "--correct")
    result, joined = ask(home, SUMS), shifted(street(range(10), [0]), [5])
    assert (result.rows, withheld(result)) == (sums(joined), {"corrected": 4})
    assert ask(home, TOTALS).rows == sums(joined)


@pytest.mark.parametrize("seed", range(2))
def test_any_two_answers_differ_by_a_whole_batch_or_not_at_all(new_home, seed):
    """Each value is a bit of its own, so a sum shows exactly which revisions it covers."""
    home, chance = new_home(min_cohort=2), random.Random(seed)
    values, meter_of, seen = {}, {}, {1: {0}, 2: {0}}
    for step in range(5):
        for meter in chance.sample(range(9), chance.choice([1, 2, 3]) if step else 6):
            values[meter] = 1 << len(meter_of)
            meter_of[values[meter]] = meter
        load(home, [(f"m{m}", "", MARCH, v) for m, v in values.items()], "--lean", "--correct")
        for sql, degree in (
            (SUMS, 1),
            (TOTALS, 1),
            ("SELECT var_pop(kwh), sum(kwh) FROM readings", 2),
        ):
            seen[degree].add(int(ask(home, sql)[0][1] * 1000))
    assert len(seen[1]) > 2
    for answers, minimum in ((seen[1] | seen[2], 2), (seen[2], 6)):
        for one, other in ((a, b) for a in answers for b in answers if a != b):
            assert len({m for bit, m in meter_of.items() if bit & (one ^ other)}) >= minimum


@pytest.mark.parametrize("flags", [LEAN, FULL])
def test_with_forward_totals_the_gateway_corrects_the_folds(new_home, flags):
    home, rows = new_home(forward="totals"), street(range(6), [0, 1])
    load(home, rows, *flags)
    load(home, shifted(rows, range(2)), *flags, "--correct")
    result = ask(home, TOTALS)
    assert (result.rows, withheld(result)) == (sums(rows), {"corrected": 4})
    load(home, shifted(rows, range(5)), *flags, "--correct")
    result = ask(home, TOTALS)
    assert (result.rows, result.withheld) == (sums(shifted(rows, range(5))), [])
    with closing(sqlite3.connect(home.cloud / "cloud.db")) as db:
        assert db.execute("SELECT count(*) FROM blocks").fetchone() == (0,)


def test_a_reading_whose_correction_never_left_the_gateway_is_not_served_stale(new_home):
    home, rows = new_home(policy="open"), street(range(2), [0])
    load(home, rows, "--lean")
    with Store(home.gateway) as store:
        forwarder.set_forward(store, "totals")
    load(home, shifted(rows, [1]), "--lean", "--correct")
    result = ask(home, SUMS)
    assert (result.rows, withheld(result)) == (sums(rows[:1]), {"absent": 1})
    assert ask(home, TOTALS).rows == sums(shifted(rows, [1]))


@pytest.mark.parametrize("flags", [LEAN, FULL])
def test_the_cloud_takes_out_what_the_gateway_has_pruned(new_home, flags):
    home, rows = new_home(policy="open"), street(range(3), [0, 1])
    load(home, rows, *flags)
    prune(home)
    load(home, shifted(rows, [0]), *flags, "--correct")
    load(home, shifted(rows, range(3), 5), *flags, "--correct")
    cli("gateway", "resend", "--home", home.path)
    assert_counts(home, shifted(rows, range(3), 5))


def test_under_forward_totals_a_pruned_reading_cannot_be_corrected(new_home):
    home, rows = new_home(forward="totals", min_cohort=2), street(range(3), [0])
    load(home, rows, "--lean")
    load(home, shifted(rows, [0]), "--lean", "--correct")
    prune(home)
    said = load(
        home, shifted(rows, [0, 1]) + street(range(3), [1]), "--lean", "--correct", status=1
    )
    assert "elm-1 at 2013-03-01T00:00:00+00:00 cannot be corrected" in said and "35 days" in said
    assert ask(home, TOTALS).rows == sums(rows)
    # The ciphertext that a waiting correction replaces was spared.
    assert "Corrected 1 value." in load(home, shifted(rows, [0], 5), "--lean", "--correct")


def test_a_resend_fills_a_restored_cloud_and_mends_any_fold_of_a_chain(new_home, tmp_path):
    home, rows = new_home(policy="open"), street(range(2), [0])
    load(home, rows, "--lean")
    shutil.copytree(home.cloud, tmp_path / "backup")
    for by in (1, 2):
        load(home, shifted(rows, [0], by), "--lean", "--correct")
    shutil.rmtree(home.cloud)
    shutil.copytree(tmp_path / "backup", home.cloud)
    load(home, shifted(rows, [0], 3), "--lean", "--correct")
    assert_counts(home, shifted(rows, [0], 3))
    for skipped in (0, 1, 2):
        chosen = f"id = (SELECT id FROM folds WHERE channel = 0 ORDER BY id LIMIT {skipped}, 1)"
        flip_bit(home.cloud / "cloud.db", "folds", "record", chosen)
    flip_bit(home.cloud / "cloud.db", "blocks", "a", "revision = 1")
    cli("gateway", "resend", "--home", home.path)
    assert_counts(home, shifted(rows, [0], 3))


def test_a_file_replaces_what_firmware_sent_and_its_resend_stays_a_repeat(new_rig):
    rig = new_rig(policy="open")
    meters = rig.meters(1) + rig.meters(1, lean=False, start=1)
    readings = [meter.reading(MARCH, 10) for meter in meters]
    for meter, reading in zip(meters, readings, strict=True):
        meter.send(reading)
    rig.settle()
    rows = [("elm-0", "elm", MARCH, 10), ("elm-1", "elm", MARCH, 25)]
    assert "`--correct` would replace them all" in load(rig.home, rows, "--lean")
    assert "Replaced 2 values that came from firmware" in load(
        rig.home, rows, "--lean", "--correct"
    )
    for meter, reading in zip(meters, readings, strict=True):
        assert meter.send(reading) == meter.report(MARCH + 1, 1) == Status.STORED
    rig.settle()
    assert_counts(rig.home, rows + [(*row[:2], MARCH + 1, 1) for row in rows])
    assert "Replaced" not in load(rig.home, rows, "--lean", "--correct")


def test_a_correction_that_broke_off_is_not_encrypted_under_its_label_again(new_home, monkeypatch):
    home, rows = new_home(policy="open"), street(range(2), [0])
    load(home, rows, "--lean")

    def fail(*_):
        raise UnavailableError("the power failed")

    with monkeypatch.context() as patch:
        patch.setattr(Desk, "store_and_close", fail)
        load(home, shifted(rows, [0], 1), "--lean", "--correct", status=1)
    assert "2 were stored already" in load(home, rows, "--lean")
    load(home, shifted(rows, [0], 2), "--lean", "--correct")
    assert_counts(home, shifted(rows, [0], 2))
    with closing(sqlite3.connect(home.importer / "ledger.db")) as db:
        seeds = db.execute("SELECT seed FROM blocks WHERE revision = 1").fetchall()
    assert len(seeds) == len(set(seeds)) == 2


def test_an_old_copy_of_the_ledger_takes_a_new_seed_and_the_next_revision(new_home, sent, tmp_path):
    home, rows = new_home(policy="open"), street(range(2), [0])
    load(home, rows, "--lean")
    shutil.copytree(home.importer, tmp_path / "backup")
    load(home, shifted(rows, [0]), "--lean", "--correct")
    shutil.rmtree(home.importer)
    shutil.copytree(tmp_path / "backup", home.importer)
    assert "Skipped 1 reading" in load(home, rows, "--lean")
    assert "Replaced 1 value " in load(home, rows, "--lean", "--correct")
    assert_counts(home, rows)
    assert [row["seeds"] for row in listing(home, "meters")] == [2, 1]
    assert max(label[2] for label in sent) == 2


def test_a_gateway_older_than_the_cloud_refuses_to_correct(new_home, tmp_path):
    home, rows = new_home(policy="open"), street(range(2), [0])
    shutil.copytree(home.gateway, tmp_path / "backup")
    load(home, rows, "--lean")
    shutil.rmtree(home.gateway)
    shutil.copytree(tmp_path / "backup", home.gateway)
    assert "older than the cloud" in load(home, shifted(rows, [0]), "--lean", "--correct", status=1)
    assert ask(home, TOTALS).rows == sums(rows)


def test_the_last_revision_is_refused_by_name(new_home, monkeypatch):
    monkeypatch.setattr(survey, "MAX_CORRECTIONS", 1)
    home, rows = new_home(policy="open"), street(range(1), [0])
    for by in (0, 1):
        load(home, shifted(rows, [0], by), "--lean", "--correct")
    assert "which is the limit" in load(home, rows, "--lean", "--correct", status=1)


def two_channels(meters):
    return [(*row, 3 * row[3] % 89 - 40) for row in street(meters, [0, 1])]


def test_a_cross_product_is_sent_when_declared_at_once_or_later(new_home, sent):
    home, rows = new_home(policy="open"), two_channels(range(3))
    flags = ["--lean", "--product", "kwh_export * kwh"]
    load(home, rows[:2], *flags, channels=BOTH)
    assert ask(home, CROSS).rows == cross(rows[:2])
    load(home, rows, "--lean", channels=BOTH)
    refused = cli("query", CROSS, "--evaluator", "joye-libert", "--home", home.path, status=1)
    assert "kwh*kwh_export" in refused.stderr
    assert "Stored 4 products" in load(home, rows, *flags, channels=BOTH)
    assert "product" not in load(home, rows, *flags, channels=BOTH)
    assert ask(home, CROSS).rows == cross(rows)


def test_a_cross_product_follows_each_channels_corrections_as_they_join(new_home, sent):
    home, rows = new_home(min_cohort=1), two_channels(range(4))
    load(home, rows, "--lean", "--product", "kwh*kwh_export", channels=BOTH)
    joined = shifted(rows, range(3), column=4)
    load(home, shifted(joined, [0]), "--lean", "--correct", channels=BOTH)
    assert ask(home, CROSS).rows == cross(joined)
    # A file with one channel takes the other from the ledger.
    joined = shifted(joined, range(3))
    load(home, [row[:4] for row in joined], "--correct")
    assert (ask(home, CROSS).rows, rejections(home)) == (cross(joined), {})


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--product", "kwh*kwh_export"], 2, "is for --lean"),
        (["--lean", "--product", "kwh"], 2, "not two channels"),
        (["--lean", "--product", "kwh*kwh*kwh"], 2, "not two channels"),
        (["--lean", "--product", "kwh*volts"], 1, "choose from kwh, kwh_export"),
    ],
)
def test_a_product_that_cannot_be_sent_is_refused(new_home, flags, status, message):
    home = new_home(policy="open")
    assert message in load(home, two_channels([0]), *flags, channels=BOTH, status=status)
    assert listing(home, "meters") == []
