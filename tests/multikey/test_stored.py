"""Files go into a multi-key home, and stay right through all that is done to the store."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from fleet.acts import move
from hushmeter import bulk_encryption
from hushmeter.bulk_encryption import BulkEncryption
from hushmeter.embedded.home import Home
from hushmeter_cloud import retention, store_admin
from hushmeter_cloud.folder import Cloud
from hushmeter_core.errors import InputError, UnavailableError
from hushmeter_core.multikey.enrolment import is_enrolment, key_of
from hushmeter_core.multikey.slot_sums import ciphertexts_of, unpack_sums
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.seeds import Seed
from support.at_rest import assert_holds, opened, records
from support.homes import MARCH, ask, cli, flip_bit, load, make_home, street, total
from support.multikey import small_helper

ROWS = street(range(3), [0, 1, 47, 48]) + street(range(2), [0], "oak")


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("stored") / "home", small_helper(), policy="open")
    assert "Stored 14 readings of 5 meters" in load(home, ROWS)
    return home


@pytest.fixture
def home(imported, tmp_path):
    """Its ledger is a copy, so the next import makes new keys."""
    return Home(shutil.copytree(imported.path, tmp_path / "home"))


def store(home, *arguments, status=0):
    return cli("store", *arguments, "--home", home.path, status=status).stderr


def check(home, status=0):
    return cli("check", "--home", home.path, status=status).output


def keys_of(blocks):
    return {item.key for b in blocks for _, item in ciphertexts_of(small_helper().public, b)}


def test_a_file_is_stored_under_each_cohorts_product_key(imported):
    assert_holds(imported, ROWS)
    blocks, folds = records(imported)
    assert len({block.seed for block in blocks}) == 5
    assert len(keys_of(blocks)) == 2
    sums = [unpack_sums(small_helper().public, fold.beta) for fold in folds]
    assert {len(of_slot) for each in sums for of_slot in each.values()} == {1}
    assert "14 were stored already" in load(imported, ROWS)
    changed = [(*ROWS[0][:3], 999)]
    assert "add --correct" in load(imported, changed, status=1)


def test_there_is_no_lean_profile(imported):
    for flags in (["--lean"], ["--lean", "--product", "kwh*kwh"]):
        assert "multi-key engine has no lean profile" in load(imported, ROWS, *flags, status=1)
    assert "multi-key engine answer" in load(imported, ROWS, "--product", "kwh*kwh", status=2)


def test_late_readings_and_corrections_under_new_keys_join_compacted_days(home):
    assert "Wrote 1 segment" in store(home, "compact")
    assert_holds(home, ROWS)
    newer = [(*ROWS[0][:3], -4321), *ROWS[1:], *street([3], [0, 48])]
    assert "Corrected 1 value" in load(home, newer, "--correct")
    assert len(keys_of(b for b in records(home)[0] if b.cohort == "elm")) == 2
    assert_holds(home, newer)
    store(home, "compact")
    cli("gateway", "resend", "--home", home.path)
    assert_holds(home, newer)
    check(home)
    for table in ("readings", "totals"):
        assert ask(home, f"SELECT sum(kwh) FROM {table}").rows == [(total(newer),)]
    with closing(sqlite3.connect(home.cloud / "cloud.db")) as db:
        for table in ("blocks", "folds", "rollups", "moments"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)


def test_a_moved_meter_is_stored_under_its_new_cohorts_key(home):
    move(home, "elm-0", "oak", MARCH + 96)
    later = [("elm-0", "oak", MARCH + 96, 77), ("oak-0", "oak", MARCH + 96, 5)]
    load(home, [(meter, "", *rest) for meter, _, *rest in later])
    assert_holds(home, ROWS + later)
    assert len(keys_of(b for b in records(home)[0] if b.page * PAGE_SLOTS == MARCH + 96)) == 1


def test_days_can_be_dropped_and_betas_cannot(home):
    for age in ("1d", "2013-03-02"):
        assert "would destroy it" in store(home, "retain", "--betas", age, "--yes", status=1)
    with pytest.raises(InputError, match="would destroy it"):
        store_admin.retain(Cloud(home.cloud), 86_400, None, retention.Cutoffs(0, 0))
    store(home, "compact")
    assert_holds(home, ROWS)
    store(home, "retain", "--days", "2013-03-02", "--yes")
    assert_holds(home, [row for row in ROWS if row[2] >= MARCH + 48])
    check(home)


def test_an_erased_meter_stays_only_in_the_totals_wherever_the_segments_are(home, tmp_path):
    store(home, "move", tmp_path / "elsewhere")
    store(home, "erase", "elm-1", "--yes")
    assert_holds(home, [row for row in ROWS if row[0] != "elm-1"], in_totals=ROWS)
    check(home)


def test_a_damaged_ciphertext_is_found_and_a_resend_mends_it(home):
    flip_bit(home.cloud / "cloud.db", "betas", "beta")
    assert "a block of readings" in check(home, status=1)
    cli("gateway", "resend", "--home", home.path)
    assert_holds(home, ROWS)


def test_work_is_shared_among_processes_in_order_and_a_dead_one_is_an_error(monkeypatch):
    monkeypatch.setattr(bulk_encryption, "usable_cores", lambda: 2)
    monkeypatch.setattr(bulk_encryption, "_REFERENCE_WIDTH", 1)
    public, seeds = small_helper().public, [Seed.generate() for _ in range(3)]
    key, values = key_of(seeds[0], public.group).public, [3, -1, 0, 3, 9]
    with BulkEncryption(public) as bulk:
        assert [is_enrolment(public, each) for each in bulk.enrolments(seeds)] == [True] * 3
        data = bulk.encrypt(key, values)
        items = [data[at : at + public.width] for at in range(0, len(data), public.width)]
        assert [opened(public.unpack(item)) for item in items] == values
        assert len(set(items)) == len(values)
        (worker,) = bulk._workers
        worker._process.kill()
        worker._process.wait()
        with pytest.raises(UnavailableError, match="run this again"):
            bulk.encrypt(key, values)
