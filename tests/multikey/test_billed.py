"""Series and bills on a multi-key home equal plain arithmetic, and keep the same rules."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from billing.books import add_series, add_week, amounts, bill, column, expected, prices, usage
from hushmeter.analyst import Analyst
from hushmeter.embedded.create import create_home
from hushmeter.embedded.home import Home
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.helper_link import RemoteHelper
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.series import ALL_PAGES, secret_blocks
from hushmeter_core.billing import BillRequest
from hushmeter_core.errors import InputError, UnavailableError
from hushmeter_core.multikey.bcp import PublicKey
from hushmeter_core.multikey.slot_sums import ciphertexts_of
from support.at_rest import records, values_of
from support.homes import MARCH, cli, load
from support.multikey import small_helper

_HALF_HOURS = 12  # in a slot, so that a week has only 28
WEEK = range(MARCH, MARCH + 7 * 48, _HALF_HOURS)
ROWS = [row for row in usage(range(2), WEEK) if row[:3] != ("elm-1", "elm", WEEK[5])]
PUBLIC, SECRET = prices(WEEK), prices(WEEK, step=3) | {WEEK[0]: Decimal("-4.99")}


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    """Each meter's week is under two keys, and so is the secret tariff's."""
    path, policy = tmp_path_factory.mktemp("billed") / "home", Policy("standard", 5)
    home = create_home(
        path, small_helper(), interval=1800 * _HALF_HOURS, zone=ZoneInfo("UTC"), policy=policy
    )
    load(home, [row for row in ROWS if row[2] < WEEK[9]])
    load(home, ROWS + usage([2], WEEK[-3:]))
    add_series(home, "plain", PUBLIC)
    add_series(home, "hidden", dict(list(SECRET.items())[:20]), "--secret")
    add_series(home, "hidden", SECRET, "--secret")
    add_week(home)
    return home


@pytest.fixture
def home(stocked, tmp_path):
    return Home(shutil.copytree(stocked.path, tmp_path / "home"))


def stored_rows(home):
    with closing(sqlite3.connect(home.cloud / "cloud.db")) as db:
        return [len(db.execute(f"SELECT * FROM {t}").fetchall()) for t in ("bills", "assignments")]


def test_each_addition_to_a_secret_series_is_under_a_key_of_its_own(stocked):
    with Cloud(stocked.cloud).open_store() as store:
        blocks = secret_blocks(store, "hidden", ALL_PAGES, with_beta=True)
    stored = {s * _HALF_HOURS: v for block in blocks for s, v in values_of(block).items()}
    assert stored == {slot: price * 1000 for slot, price in SECRET.items()}
    assert len({x.key for b in blocks for _, x in ciphertexts_of(small_helper().public, b)}) == 2
    assert not any(b"".join(block.a for block in blocks))
    changed = {WEEK[0]: Decimal(1), WEEK[1]: SECRET[WEEK[1]]}
    assert "another value" in add_series(stocked, "hidden", changed, "--secret", status=1)


@pytest.mark.parametrize(("name", "tariff"), [("plain", PUBLIC), ("hidden", SECRET)])
def test_a_bill_is_exact_and_outlives_its_readings_and_the_analysts_key(home, name, tariff):
    cli("store", "compact", "--home", home.path)
    own = [block for block in records(home)[0] if block.meter == "elm-0"]
    assert len({x.key for b in own for _, x in ciphertexts_of(small_helper().public, b)}) == 2
    first = bill(home, "week", name)
    assert amounts(first) == expected(ROWS, tariff)
    assert column(first, "status") == ["issued", "issued", "withheld"]
    assert column(first, "reason")[2] == "too few readings"
    load(home, usage([1], [WEEK[5]]))
    (home.analyst / "recipient.key").unlink()
    assert amounts(bill(home, "week", "plain")) == amounts(first)
    cli("store", "retain", "--days", "2013-04-01", "--yes", "--home", home.path)
    assert amounts(bill(home, "week")) == amounts(first)
    cli("check", "--home", home.path)


def test_one_page_has_both_kinds_of_tariff_and_the_newest_revision(home):
    mended = [(*ROWS[3][:3], -777)]
    load(home, mended, "--correct")
    cli("policy", "set", "--guard-bills", "--home", home.path)
    cli("series", "assign", "hidden", "--meter", "elm-0", "--home", home.path)
    rows = [*ROWS[:3], *mended, *ROWS[4:]]
    assert amounts(bill(home, "week", "plain")) == {
        "elm-0": expected(rows, SECRET)["elm-0"],
        "elm-1": expected(rows, PUBLIC)["elm-1"],
    }


@pytest.mark.parametrize("failing_trip", [1, 2])
def test_a_helper_that_goes_away_issues_nothing_and_never_holds_the_lock(
    home, monkeypatch, failing_trip
):
    answer, trips = RemoteHelper.answer, []

    def fitful(link, tasks):
        with closing(sqlite3.connect(home.cloud / "cloud.db", timeout=0)) as db:
            db.execute("BEGIN IMMEDIATE")
        trips.append(tasks)
        if len(trips) == failing_trip:
            raise UnavailableError("the helper is away")
        return answer(link, tasks)

    monkeypatch.setattr(RemoteHelper, "answer", fitful)
    assert column(bill(home, "week", "hidden", dry_run=True), "status")[0] == "ready"
    assert not trips
    with pytest.raises(UnavailableError, match="the helper is away"):
        bill(home, "week", "hidden")
    assert stored_rows(home) == [0, 0]
    assert amounts(bill(home, "week", "hidden")) == expected(ROWS, SECRET)
    assert (len(trips), stored_rows(home)) == (failing_trip + 2, [2, 2])


@pytest.mark.parametrize(("name", "tariff"), [("plain", PUBLIC), ("hidden", SECRET)])
def test_a_reading_that_is_garbage_spoils_its_own_bill_alone(home, monkeypatch, name, tariff):
    encrypt = PublicKey.encrypt
    with monkeypatch.context() as patch:
        patch.setattr(PublicKey, "encrypt", lambda key, _: encrypt(key, key.group.blind()))
        load(home, usage([1], [WEEK[5]]))
    result = bill(home, "week", name)
    assert column(result, "reason")[:2] == [None, "inconsistent"]
    assert amounts(result) == {"elm-0": expected(ROWS, tariff)["elm-0"]}


def test_a_request_must_name_a_key_to_deliver_to(stocked):
    with (
        stocked.cloud_url() as url,
        Analyst(stocked.analyst, url) as analyst,
        pytest.raises(InputError, match="no `recipient`"),
    ):
        next(analyst.billing_cloud.bills(BillRequest("week", "plain")))
