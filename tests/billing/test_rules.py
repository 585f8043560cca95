"""The standard policy's rules for bills, which the cloud keeps whatever its client sends."""

from contextlib import closing
from datetime import date

import pytest

from billing.books import (
    FEBRUARY,
    WEEK,
    add_series,
    add_week,
    amounts,
    bill,
    column,
    expected,
    period,
    prices,
    usage,
)
from hushmeter.analyst import Analyst
from hushmeter.client import CloudClient
from hushmeter_cloud import bill_engines
from hushmeter_cloud.folder import Cloud, Role
from hushmeter_core.billing import (
    Assignment,
    BillRequest,
    Customers,
    DefinePeriod,
    Obstacle,
    PeriodChange,
)
from hushmeter_core.errors import FormatError, InputError, PolicyError
from hushmeter_core.plan import Plan, Term
from hushmeter_core.series import Series, SeriesAddition, SeriesContent
from support.homes import MARCH, cli, flip_bit, load

DAY, NIGHT = prices(range(FEBRUARY[0], WEEK.stop + 48)), prices(WEEK, step=2)


@pytest.fixture
def home(rig):
    add_series(rig.home, "day", DAY)
    add_series(rig.home, "night", NIGHT)
    add_week(rig.home)
    return rig.home


@pytest.fixture
def raw_bills(rig):
    """The cloud's own answer to a request."""
    cloud = rig.enter_context(Analyst(rig.home.analyst, rig.url)).billing_cloud
    return lambda *fields, **named: next(cloud.bills(BillRequest(*fields, **named))).bills


def test_an_issued_bill_never_changes(home, raw_bills):
    rows = usage([0], WEEK)
    early = rows[:7] + rows[8:]
    load(home, early, "--lean")
    first, sent = bill(home, "week", "day"), raw_bills("week", "day")
    assert amounts(first) == expected(early, DAY)
    load(home, rows, "--lean")
    load(home, [(*rows[0][:3], 999)], "--lean", "--correct")
    add_series(home, "day", prices([WEEK.stop + 100]))
    cli("series", "assign", "night", "--all", "--home", home.path)
    period(home, "close", "week", "--min-coverage", 100)
    assert bill(home, "week", "night") == bill(home, "week") == first
    assert raw_bills("week", "night") == sent
    assert "stays for good" in period(home, "remove", "week", status=1)


@pytest.mark.parametrize(("profile", "kind"), [(["--lean"], []), ([], ["--secret"])])
def test_a_correction_counts_until_the_bill_is_issued(home, profile, kind):
    rows = usage([0], WEEK)
    add_series(home, "t", NIGHT, *kind)
    load(home, rows, *profile)
    for value in (999, -5):
        rows[3] = (*rows[3][:3], value)
        load(home, rows[3:4], *profile, "--correct")
    assert amounts(bill(home, "week", "t")) == expected(rows, NIGHT)


def test_a_secret_bill_leaves_as_a_fresh_ciphertext_of_the_same_amount(home, raw_bills):
    load(home, usage([0], WEEK))
    add_series(home, "secret", NIGHT, "--secret")
    assert len({raw_bills("week", "secret")[0].sums.cost for _ in "123"}) == 3
    assert amounts(bill(home, "week")) == expected(usage([0], WEEK), NIGHT)


def test_a_tariff_is_assigned_with_a_bill_and_only_the_operator_replaces_it(home):
    rows = usage(range(2), range(FEBRUARY[0], WEEK.stop))
    load(home, rows, "--lean")
    assert column(bill(home, "2013-02", "night"), "reason") == ["unpriced"] * 2
    trial = bill(home, "week", "night", dry_run=True)
    assert (amounts(trial), column(trial, "status")) == ({}, ["ready"] * 2)
    assert column(bill(home, "week"), "reason") == ["no tariff"] * 2
    assert amounts(bill(home, "2013-02", "day")) == expected(rows, DAY, FEBRUARY)
    moved = cli("series", "assign", "night", "--meter", "elm-1", "--home", home.path)
    assert "1 had another tariff" in moved.stderr
    printed = cli("bill", "--period", "week", "--tariff", "night", "--home", home.path)
    assert "1 bill issued on day (assigned earlier" in printed.stderr
    assert amounts(bill(home, "week")) == {
        "elm-0": expected(rows, DAY, WEEK)["elm-0"],
        "elm-1": expected(rows, NIGHT, WEEK)["elm-1"],
    }


def test_two_requests_at_once_issue_one_bill(home, raw_bills, monkeypatch):
    load(home, usage([0], WEEK), "--lean")
    work_out, overtaking = bill_engines.bill_sums, []

    def overtaken(*arguments):
        monkeypatch.setattr(bill_engines, "bill_sums", work_out)
        overtaking.extend(raw_bills("week", "night"))
        return work_out(*arguments)

    monkeypatch.setattr(bill_engines, "bill_sums", overtaken)
    assert raw_bills("week", "day") == overtaking
    assert overtaking[0].tariff == "night"


def test_a_period_must_have_ended_and_be_covered(home, raw_bills):
    short = usage([0], FEBRUARY[:-1]) + usage([1], FEBRUARY[-700:]) + usage([2], FEBRUARY[-302:])
    load(home, short, "--lean")
    assert [(b.obstacle, b.sums) for b in raw_bills("2013-02", "day")] == [
        (Obstacle.UNFINISHED, None),
        (Obstacle.TOO_FEW, None),
        (Obstacle.TOO_FEW, None),
    ]
    refused = cli("bill", "--month", "2013-02", "--tariff", "day", "--home", home.path, status=1)
    assert "hushmeter period close 2013-02" in refused.stderr
    assert "needs 1,210 of the 1,344" in refused.stderr
    period(home, "close", "2013-02")
    assert list(amounts(bill(home, "2013-02", "day"))) == ["elm-0"]
    period(home, "close", "2013-02", "--min-coverage", 1)
    result = bill(home, "2013-02", "day")
    assert amounts(result) == expected(short[:-302], DAY)
    assert [(w.reason, w.meters) for w in result.withheld] == [("too few readings", ("elm-2",))]


def test_a_closed_cohort_ends_the_period_for_a_silent_member(home):
    rows = usage(range(6), WEEK)[:-3]
    load(home, rows, "--lean")
    assert amounts(bill(home, "week", "day")) == expected(rows, DAY)


def test_periods_are_long_and_never_overlap(home, raw_bills):
    load(home, usage([0], FEBRUARY), "--lean")
    bill(home, "2013-02", "day")
    for name, first, last, said in (
        ("short", "2013-03-08", "2013-03-13", "7 days or more"),
        ("shifted", "2013-03-07", "2013-03-14", "overlaps week"),
        ("back", "2013-02-22", "2013-02-28", "overlaps 2013-02"),
        ("week", "2013-04-01", "2013-04-07", "already"),
        ("2013-04", "2013-04-01", "2013-04-07", "calendar month"),
        ("reversed", "2013-04-09", "2013-04-01", "cannot run"),
    ):
        assert said in period(home, "add", name, "--from", first, "--to", last, status=1)
    with pytest.raises(PolicyError, match="overlaps week"):
        raw_bills("2013-03", "day")
    with pytest.raises(InputError, match="no period"):
        raw_bills("2013-03-01", "day")
    period(home, "remove", "week")
    assert raw_bills("2013-03", "day")[0].obstacle == Obstacle.NO_READINGS
    listed = cli("period", "list", "--home", home.path, "--format", "csv").stdout.splitlines()
    assert len(listed) == 2 and listed[1].endswith("2013-02-01,2013-02-28,1344,false,90,1")


def test_a_series_that_marks_one_slot_is_no_tariff(home, raw_bills):
    load(home, usage([0], WEEK), "--lean")
    flat = dict.fromkeys(WEEK, 12)
    add_series(home, "spiked", flat | {MARCH + 9: 13})
    add_series(home, "packed", flat | {MARCH + 8: 1000, MARCH + 9: 10**6})
    for name in ("spiked", "packed"):
        (found,) = raw_bills("week", name)
        assert (found.obstacle, found.slot, found.sums) == (Obstacle.SPIKED, MARCH + 9, None)
    for name, tariff in (("flat", flat), ("peak", flat | {MARCH + 8: 67, MARCH + 9: 67})):
        add_series(home, name, tariff)
        assert column(bill(home, "week", name, dry_run=True), "status") == ["ready"]


@pytest.mark.parametrize("table", ["bills", "assignments", "periods"])
def test_a_damaged_record_is_never_taken_for_a_missing_one(home, raw_bills, table):
    load(home, usage([0], WEEK), "--lean")
    raw_bills("week", "day")
    with Cloud(home.cloud).open_store() as store:
        (record,) = store.db.execute(f"SELECT record FROM {table}").fetchone()
        store.db.execute(f"UPDATE {table} SET record = ?", (record[:-1] + b"\xfe",))
    with pytest.raises(FormatError, match="checksum"):
        raw_bills("week", "night")


def test_a_damaged_reading_issues_nothing(home, raw_bills):
    load(home, usage([0], WEEK), "--lean")
    flip_bit(home.cloud / "cloud.db", "blocks", "a", "channel = 0")
    with pytest.raises(FormatError, match="gateway resend"):
        raw_bills("week", "day")
    cli("gateway", "resend", "--home", home.path)
    load(home, usage([0], WEEK), "--lean")
    assert amounts(bill(home, "week", "night")) == expected(usage([0], WEEK), NIGHT)


def test_each_role_keeps_to_its_own_routes(rig, home):
    addition = SeriesAddition(Series("t", False, 0, 1), SeriesContent(bytes(4), bytes(8)))
    april = PeriodChange(DefinePeriod("april", date(2013, 4, 1), date(2013, 4, 30)))
    calls = [
        (Role.BILLING, lambda cloud: list(cloud.bills(BillRequest("week")))),
        (Role.STATISTICS, lambda cloud: list(cloud.answer(Plan("readings", 0, [Term()], [])))),
        (Role.STATISTICS, lambda cloud: cloud.catalogue()),
        (Role.OPERATOR, lambda cloud: cloud.add_series(addition)),
        (Role.OPERATOR, lambda cloud: cloud.change_period(april)),
        (Role.OPERATOR, lambda cloud: cloud.assign(Assignment("day", Customers()))),
    ]
    for role in Role:
        token = Cloud(home.cloud).issue_token(role)
        with closing(CloudClient(rig.url, token, rig.store.key_id)) as cloud:
            for owner, call in calls:
                if owner is role:
                    call(cloud)
                else:
                    with pytest.raises(PolicyError, match=f"not for the {role} role"):
                        call(cloud)


def test_billing_needs_no_statistics_token(home):
    load(home, usage([0], WEEK), "--lean")
    (home.analyst / "cloud.token").unlink()
    assert amounts(bill(home, "week", "day")) == expected(usage([0], WEEK), DAY)
