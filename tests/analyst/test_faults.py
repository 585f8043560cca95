"""A wrong key or a damaged record gives an error, never a number, and can be mended."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from hushmeter_core.errors import FormatError, InconsistentError, WrongKeyError
from hushmeter_core.frames import Enrol, Kind
from hushmeter_core.seeds import Seed
from support.homes import MARCH, ask, cli, flip_bit, load, make_home, street, total

ROWS = street(range(15), range(3)) + street(range(15), range(3), "oak")
EVERYTHING = "SELECT sum(kwh), var_pop(kwh) FROM readings"


@pytest.fixture
def home(new_home):
    made = new_home()
    load(made, ROWS)
    return made


def test_a_wrong_master_key_is_named(home, other_master):
    right = (home.analyst / "master.key").read_bytes()
    (home.analyst / "master.key").write_bytes(other_master.to_bytes())
    with pytest.raises(WrongKeyError, match="wrong master key"):
        ask(home, EVERYTHING)
    (home.analyst / "master.key").write_bytes(right[:-1])
    with pytest.raises(FormatError, match=r"master\.key"):
        ask(home, EVERYTHING)
    (home.analyst / "master.key").write_bytes(right)
    assert ask(home, EVERYTHING)[0][0] == total(ROWS)


def test_another_deployments_store_is_refused(home, other_master, tmp_path):
    other = make_home(tmp_path / "other", other_master)
    (other.cloud / "cloud.db").replace(home.cloud / "cloud.db")
    with pytest.raises(WrongKeyError, match="belongs to master key"):
        ask(home, EVERYTHING)


@pytest.mark.parametrize(
    ("table", "column"),
    [("blocks", "a"), ("betas", "beta"), ("folds", "record"), ("seeds", "record")],
)
def test_a_flipped_bit_is_an_error_until_the_gateway_resends(home, table, column):
    flip_bit(home.cloud / "cloud.db", table, column)
    with pytest.raises(FormatError, match=r"fails its checksum.*gateway resend"):
        ask(home, EVERYTHING)
    assert ask(home, EVERYTHING + " WHERE cohort = 'oak'")[0][0] == total(ROWS) / 2
    cli("gateway", "resend", "--home", home.path)
    result = ask(home, EVERYTHING)
    assert (result[0][0], result.withheld) == (total(ROWS), [])


def test_a_sum_never_reads_beta(home):
    flip_bit(home.cloud / "cloud.db", "betas", "beta")
    assert ask(home, "SELECT sum(kwh) FROM readings").rows == [(total(ROWS),)]


def test_a_damaged_seed_cache_mends_itself(home):
    before = ask(home, EVERYTHING).rows
    with closing(sqlite3.connect(home.analyst / "seeds.db")) as db, db:
        db.execute("UPDATE seeds SET secret = zeroblob(32)")
    assert ask(home, EVERYTHING).rows == before


def test_a_newer_or_ruined_store_is_refused_by_name(home):
    with closing(sqlite3.connect(home.cloud / "cloud.db")) as db, db:
        db.execute("UPDATE store SET format = 2")
    assert "format 2" in cli("query", EVERYTHING, "--home", home.path, status=1).stderr
    (home.cloud / "cloud.db").write_bytes(b"junk" * 2000)
    with pytest.raises(FormatError, match=r"cloud\.db"):
        ask(home, EVERYTHING)


@pytest.mark.parametrize("part", ["a", "beta"])
def test_a_ciphertext_under_the_wrong_label_is_inconsistent(new_rig, part):
    rig = new_rig(policy="open")
    (meter,) = rig.meters(1, lean=False)
    right, wrong = meter.reading(MARCH, 5), meter.entry(0, MARCH + 1, 5)
    meter.send(replace(right, entries=(replace(right.entries[0], **{part: getattr(wrong, part)}),)))
    rig.desk.hand_off()
    with pytest.raises(InconsistentError, match="inconsistent"):
        ask(rig.home, EVERYTHING)


def test_a_square_that_does_not_fit_its_reading_is_inconsistent(new_rig):
    rig = new_rig(policy="open")
    (meter,) = rig.meters(1)
    entries = (meter.reading(MARCH, 9).entries[0], meter.reading(MARCH, 2).entries[1])
    meter.send(replace(meter.reading(MARCH, 9), entries=entries))
    rig.desk.hand_off()
    with pytest.raises(InconsistentError, match="variance is negative"):
        ask(rig.home, EVERYTHING)


def test_a_sealed_seed_that_is_not_its_ids_names_the_meter(new_rig, master):
    rig = new_rig(policy="open")
    (meter,) = rig.meters(1)
    meter.seed = Seed.generate()
    meter.exchange(
        Kind.ENROL, Enrol(1, meter.seed.id, 1800, Seed.generate().seal(master.public).data).pack()
    )
    meter.report(MARCH, 1)
    rig.desk.hand_off()
    with pytest.raises(InconsistentError, match="meter elm-0"):
        ask(rig.home, EVERYTHING)
