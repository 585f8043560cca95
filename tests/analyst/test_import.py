import shutil
import sys

import pytest

from hushmeter.importer import run as importer
from hushmeter.importer.ledger import OwnSeed, locked_ledger
from hushmeter_core.errors import UnavailableError
from hushmeter_core.seeds import SealedSeed, Seed
from hushmeter_gateway.desk import Desk
from hushmeter_gateway.store import Store
from support.homes import MARCH, ask, cli, flip_bit, kwh, listing, load, street, total

ROWS = street(range(5), range(100))
EARLY = [row for row in ROWS if row[2] < MARCH + 30]
MIDDLE = [row for row in ROWS if row[2] < MARCH + 60]
ALL = [(len(ROWS), total(ROWS))]


def stored(home):
    return ask(home, "SELECT count(*), sum(kwh) FROM readings").rows


def seeds_per_meter(home):
    return [row["seeds"] for row in listing(home, "meters")]


def test_importing_again_changes_nothing_and_a_longer_file_adds_the_rest(new_home):
    home = new_home()
    load(home, EARLY)
    assert "Stored 0 readings" in load(home, EARLY)
    assert "150 were stored already" in load(home, ROWS, "--lean")
    assert (stored(home), seeds_per_meter(home)) == (ALL, [1] * 5)


def test_a_changed_value_is_refused_and_nothing_is_stored(new_home):
    home = new_home()
    load(home, EARLY, "--lean")
    changed = [(*row[:3], row[3] + (row[:3] == ("elm-4", "elm", MARCH + 2))) for row in ROWS]
    message = load(home, changed, "--lean", status=1)
    assert "meter elm-4" in message and "2013-03-01T01:00:00" in message
    assert stored(home) == [(len(EARLY), total(EARLY))]


def test_a_restored_ledger_takes_new_seeds(new_home, tmp_path):
    home = new_home()
    load(home, EARLY, "--lean")
    shutil.copytree(home.importer, tmp_path / "backup")
    load(home, MIDDLE, "--lean")
    shutil.rmtree(home.importer)
    shutil.copytree(tmp_path / "backup", home.importer)
    assert "Skipped 150 readings" in load(home, ROWS, "--lean")
    assert (stored(home), seeds_per_meter(home)) == (ALL, [2] * 5)


def test_a_lost_or_damaged_ledger_takes_new_seeds(new_home):
    home = new_home()
    load(home, EARLY, "--lean")
    shutil.rmtree(home.importer)
    load(home, MIDDLE, "--lean")
    flip_bit(home.importer / "ledger.db", "blocks", "a")
    load(home, ROWS, "--lean")
    assert (stored(home), seeds_per_meter(home)) == (ALL, [3, 2, 2, 2, 2])


@pytest.mark.parametrize(("step", "call"), [("store_and_close", 2), ("hand_off", 1)])
def test_an_import_that_broke_off_finishes_when_run_again(new_home, monkeypatch, step, call):
    home, calls, real = new_home(), [], getattr(Desk, step)

    def fail_once(*arguments):
        calls.append(step)
        if len(calls) == call:
            raise UnavailableError("the power failed")
        real(*arguments)

    monkeypatch.setattr(importer, "_FULL_READINGS_PER_COMMIT", 100)
    monkeypatch.setattr(Desk, step, fail_once)
    load(home, ROWS, status=1)
    load(home, ROWS)
    assert stored(home) == ALL
    assert listing(home, "rejections") == []


def test_a_long_import_hands_off_from_a_second_process(new_home, monkeypatch):
    home = new_home()
    monkeypatch.setattr(importer, "_LEAN_READINGS_PER_COMMIT", 100)
    monkeypatch.setattr(Desk, "hand_off", lambda desk: None)
    load(home, ROWS, "--lean")
    assert stored(home) == ALL


def test_an_import_finishes_alone_if_its_second_process_dies(new_home, monkeypatch):
    home = new_home()
    monkeypatch.setattr(importer, "_LEAN_READINGS_PER_COMMIT", 100)
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    load(home, ROWS, "--lean")
    assert stored(home) == ALL


def test_what_the_second_process_could_not_hand_off_fails_the_import(new_home, monkeypatch):
    home = new_home()
    with Store(home.gateway) as store:
        store.db.execute(
            """CREATE TRIGGER decay AFTER INSERT ON ciphertexts WHEN new.id = 1
               BEGIN UPDATE ciphertexts SET a = x'00' WHERE id = 1; END"""
        )
    monkeypatch.setattr(importer, "_LEAN_READINGS_PER_COMMIT", 100)
    assert "gateway query rejections" in load(home, ROWS, "--lean", status=1)


def test_two_imports_do_not_run_at_once(new_home):
    home = new_home()
    with Store(home.gateway) as store, locked_ledger(home.importer, store.deployment):
        assert "another import" in load(home, ROWS, status=1)


def test_cohorts_come_from_file_flag_or_history(new_home):
    home = new_home(policy="open")
    load(home, [("a", "", MARCH, 1)], "--cohort", "elm")
    load(home, [("a", "", MARCH + 1, 1), ("b", "", MARCH, 1)])
    assert "is in cohort elm" in load(
        home, [("a", "oak", MARCH + 2, 1), ("c", "oak", MARCH, 1)], status=1
    )
    result = ask(home, "SELECT meter, cohort, count(*) FROM readings GROUP BY ALL ORDER BY 1")
    assert result.rows == [("a", "elm", 2), ("b", "all", 1)]


def test_a_value_out_of_range_is_a_counted_gap(new_home):
    home = new_home(policy="open")
    said = load(
        home, [("a", "", MARCH + n, v) for n, v in enumerate((10**6, 10**6 + 1, -(10**6), 5))]
    )
    assert "range" in said
    assert stored(home) == [(3, kwh(5))]


def test_a_declared_channel_keeps_its_scale_and_range(tmp_path):
    home, file = tmp_path / "home", tmp_path / "volts.csv"
    cli(
        "init",
        "--home",
        home,
        "--params",
        "jl2048",
        "--policy",
        "open",
        "--interval",
        "1h",
        "--channel",
        "volts:1:0:400",
    )
    file.write_text("meter,ts,kwh,volts\na,2013-03-01 01:00,1,230.44\na,2013-03-01 02:00,2,401\n")
    cli("import", file, "--home", home)
    answer = cli(
        "query", "SELECT sum(volts) v, max(ts) t FROM readings", "--home", home, "--format", "csv"
    )
    assert answer.stdout == "v,t\n230.4,2013-03-01T02:00:00+00:00\n"
    assert (
        "for good"
        in cli("enroll", "b", "--home", home, "--channel", "volts:2:0:400", status=1).stderr
    )


def test_a_ledger_does_not_go_on_with_a_sealed_seed_of_the_wrong_length(new_home):
    home, seed = new_home(), Seed.generate()
    with Store(home.gateway) as store, locked_ledger(home.importer, store.deployment) as ledger:
        sealed = seed.seal(store.deployment.public)
        short = SealedSeed(seed.id, sealed.data[:-1])
        own = {"whole": sealed, "short": short}
        ledger.add_seeds({name: OwnSeed(seed, each, store.key_id) for name, each in own.items()})
        found = [ledger.history(name) for name in own]
    assert [(len(history.seeds), history.doubtful) for history in found] == [(1, False), (0, True)]
