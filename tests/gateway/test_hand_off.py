import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from hushmeter.embedded.broker import free_port
from hushmeter_core.errors import PolicyError, UnavailableError
from hushmeter_core.frames import Status
from hushmeter_gateway import forwarder
from hushmeter_gateway.desk import open_desk
from support.homes import MARCH, ask, cli, kwh, listing, load, street, total, withheld

ROWS = street(range(6), range(60))


def cloud_rows(home, table):
    with closing(sqlite3.connect(home.cloud / "cloud.db")) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_the_backlog_waits_while_the_cloud_is_away(rig):
    for meter in rig.meters(5, lean=False):
        meter.report(MARCH, 3)
    rig.closer.close_due(0)
    with (
        open_desk(rig.store, f"http://127.0.0.1:{free_port()}") as away,
        pytest.raises(UnavailableError),
    ):
        away.hand_off()
    assert listing(rig.home, "backlog") == [
        {"forward": "all", "journalled": 0, "seeds": 5, "ciphertexts": 5, "folds": 1}
    ]
    rig.desk.hand_off()
    assert listing(rig.home, "backlog") == [
        {"forward": "all", "journalled": 0, "seeds": 0, "ciphertexts": 0, "folds": 0}
    ]
    assert ask(rig.home, "SELECT sum(kwh) FROM readings").rows == [(kwh(15),)]


def test_a_backlog_of_many_batches_arrives_whole(new_home, monkeypatch):
    monkeypatch.setattr(forwarder, "BATCH_BYTES", 1500)
    home = new_home()
    load(home, ROWS, "--lean")
    for table in ("readings", "totals"):
        assert ask(home, f"SELECT sum(kwh) FROM {table}").rows == [(total(ROWS),)]


@pytest.mark.parametrize("policy", ["standard", "open"])
def test_with_forward_totals_only_folds_leave(new_home, policy):
    home = new_home(forward="totals", policy=policy)
    load(home, ROWS)
    cli("gateway", "resend", "--home", home.path)
    assert (cloud_rows(home, "blocks"), cloud_rows(home, "betas")) == (0, 0)
    assert ask(home, "SELECT sum(kwh), max(meters) FROM totals").rows == [(total(ROWS), 6)]
    with pytest.raises(PolicyError, match="select from totals"):
        ask(home, "SELECT sum(kwh) FROM readings")


def test_readings_taken_under_totals_never_leave_and_are_reported_missing(rig):
    meters = rig.meters(5)
    for slot, mode in enumerate(("totals", "all")):
        for meter in meters:
            meter.report(MARCH + slot, 10**slot)
        forwarder.set_forward(rig.store, mode)
    for meter in meters:
        meter.report(MARCH + 2, 100)
    forwarder.resend(rig.store)
    rig.settle()
    result = ask(rig.home, "SELECT sum(kwh) FROM readings")
    assert (result.rows, withheld(result)) == ([(kwh(500),)], {"absent": 10})
    assert ask(rig.home, "SELECT sum(kwh) FROM totals").rows == [(kwh(555),)]


@pytest.mark.parametrize("cure", ["resend", "import"])
def test_a_restored_cloud_is_filled_again(new_home, tmp_path, cure):
    home = new_home()
    load(home, [row for row in ROWS if row[2] < MARCH + 10], "--lean")
    shutil.copytree(home.cloud, tmp_path / "backup")
    load(home, ROWS, "--lean")
    shutil.rmtree(home.cloud)
    shutil.copytree(tmp_path / "backup", home.cloud)
    assert ask(home, "SELECT count(*) FROM readings").rows == [(60,)]
    if cure == "resend":
        cli("gateway", "resend", "--home", home.path)
    else:
        load(home, ROWS, "--lean")
    assert ask(home, "SELECT count(*), sum(kwh) FROM readings").rows == [(360, total(ROWS))]


def test_pruning_keeps_labels_and_whatever_still_waits(rig):
    meters = rig.meters(5, lean=False)
    for meter in meters:
        meter.report(MARCH, 1)
    meters[0].report(MARCH + 48, 1)
    rig.settle()
    forwarder.prune(rig.store, time.time() + 10)
    assert rig.store.db.execute("SELECT count(*) FROM ciphertexts").fetchone() == (1,)
    assert meters[1].report(MARCH, 2) == Status.COVERED
    for meter in meters:
        meter.report(MARCH + 1, 10)
    rig.settle()
    assert ask(rig.home, "SELECT sum(kwh) FROM readings").rows == [(kwh(55),)]


def test_listing_needs_no_secret(new_home):
    home = new_home()
    load(home, ROWS, "--lean")
    (home.gateway / "gateway.key").unlink()
    shutil.rmtree(home.analyst)
    overview = cli("gateway", "--home", home.path, "query").stdout
    assert all(
        word in overview for word in ("meters", "cohorts", "rosters", "folds", "backlog", "elm-5")
    )
    assert len(listing(home, "folds")) == 60


def test_with_forward_totals_what_is_in_no_fold_is_still_reported(new_home):
    home = new_home(forward="totals")
    for rows, folded, missing in (
        (street(range(5), [0]) + street(range(3), [1, 99]), 5, {"thin": 6}),
        (street(range(6), [0, 1]), 11, {"late": 1, "thin": 3}),
    ):
        load(home, rows, "--lean")
        result = ask(home, "SELECT sum(meters) FROM totals")
        assert (result.rows, withheld(result)) == ([(folded,)], missing)
