"""Once betas are dropped, a moment is the only copy of a day's products."""

import pytest

import hushmeter
from hushmeter_cloud import compaction, digests, retention
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.policy import POLICY_FILE, Policy
from hushmeter_cloud.store import STORE_FILE
from hushmeter_core.errors import DegreeError
from support.homes import MARCH, ask, cli, flip_bit, kwh, load, street, total

ROWS = street(range(2), range(0, 144, 7))
SQUARES = "SELECT sum(kwh * kwh) FROM readings WHERE cohort = 'elm'"
EXPECTED = [(sum(kwh(row[3]) ** 2 for row in ROWS),)]


@pytest.fixture
def home(new_home):
    home = new_home(policy="open")
    load(home, ROWS)
    return home


def store(home, *arguments, status=0):
    return cli("store", *arguments, "--home", home.path, status=status).stderr


def drop_betas(home, status=0):
    return store(home, "retain", "--betas", "2013-03-03", "--yes", status=status)


def test_a_new_channel_and_a_passing_policy_leave_them_alone(home):
    drop_betas(home)
    load(home, [("oak-1", "oak", MARCH + 500, 5, 6)], channels=("kwh", "volts"))
    for minimum in (2, 1):
        (home.cloud / POLICY_FILE).write_bytes(Policy("open", minimum).to_json())
        store(home, "compact")
    assert ask(home, SQUARES).rows == EXPECTED
    assert ask(home, "SELECT sum(kwh * kwh), sum(kwh * volts) FROM readings").rows == [
        (EXPECTED[0][0] + kwh(5) ** 2, kwh(5) * kwh(6))
    ]


def test_betas_stay_until_their_moments_are_built(home):
    cloud, stops = Cloud(home.cloud), iter([True])
    with cloud.open_store() as opened:
        due = retention.Cutoffs(MARCH // 48 + 2, 0)
        assert not compaction.enforce(cloud, opened, due, lambda: next(stops, False), moments=True)
    flip_bit(home.cloud / STORE_FILE, "blocks", "a", f"page = {MARCH // 48 + 2}")
    assert "no beta was dropped" in drop_betas(home, status=1)
    cli("gateway", "resend", "--home", home.path)
    assert ask(home, SQUARES).rows == EXPECTED


def test_a_lean_reading_on_another_day_spoils_no_product(new_home):
    home, channels = new_home(policy="open"), ("kwh", "volts")
    load(home, [(*row, 1000) for row in ROWS], channels=channels)
    load(home, [(*row, 5) for row in street(range(2), [240])], "--lean", channels=channels)
    drop_betas(home)
    products = "SELECT sum(kwh * volts) FROM readings"
    assert ask(home, f"{products} WHERE day(ts) < 5").rows == [(total(ROWS),)]
    with hushmeter.connect(home.path) as connection, pytest.raises(DegreeError, match="--product"):
        connection.query(f"{products} WHERE day(ts) > 2", evaluator="joye-libert")


def test_the_lattice_answers_what_dropped_betas_no_longer_can(new_home):
    pytest.importorskip("seal")
    home = new_home(policy="open")
    load(home, [(*row, 1000) for row in ROWS], channels=("kwh", "volts"))
    drop_betas(home)
    sql = "SELECT sum(kwh * volts) FROM readings WHERE minute(ts) = 0"
    assert ask(home, sql).rows == [(total([row for row in ROWS if row[2] % 2 == 0]),)]
    assert "lattice: Joye-Libert cannot answer" in str(ask(home, f"EXPLAIN {sql}").rows)


def test_dropped_days_and_erased_meters_are_not_taken_for_a_restored_cloud(home):
    store(home, "retain", "--days", "2013-03-02", "--yes")
    store(home, "erase", "elm-1", "--yes")
    assert "resending" not in load(home, ROWS + street([0], [200]))


def test_an_erasure_gives_up_only_damage_that_is_in_its_way(home):
    others = street(range(3), range(1920, 1968, 7), "oak")
    store(home, "compact")
    load(home, others)
    digests.build(Cloud(home.cloud), moments=False)
    flip_bit(home.cloud / STORE_FILE, "blocks", "a", "cohort = 'oak'")
    store(home, "erase", "elm-0", "--yes", "--discard-damaged")
    with Cloud(home.cloud).open_store() as opened:
        assert len(opened.holdings([f"oak-{n}" for n in range(3)])) == 3
