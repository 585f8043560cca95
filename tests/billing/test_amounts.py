"""Bills against plain Decimal arithmetic."""

import csv
import json
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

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
    prices,
    usage,
)
from hushmeter_cloud import bills
from hushmeter_core.errors import DegreeError, InputError, PolicyError
from support.homes import MARCH, cli, load, shared_file


def test_a_month_imported_whole_is_billed_at_once_even_without_folds(rig):
    rows, tariff = usage(range(2), FEBRUARY), prices(FEBRUARY)
    del rows[5:10]
    load(rig.home, rows, "--lean")
    add_series(rig.home, "tariff", tariff)
    command = ("bill", "--month", "2013-02", "--tariff", "Tariff", "--home", rig.home.path)
    printed = json.loads(cli(*command, "--format", "json").stdout, parse_float=Decimal)
    assert {row["meter"]: (row["kwh"], row["amount"]) for row in printed} == expected(rows, tariff)
    assert list(printed[0])[:3] == ["meter", "kwh", "amount"]
    assert [(row["coverage"], row["status"]) for row in printed] == [
        (Decimal("0.9962"), "issued"),
        (1, "issued"),
    ]


@pytest.mark.parametrize(
    ("zone", "month", "slots"),
    [("Europe/London", 3, 1486), ("Europe/Brussels", 10, 1490), ("Asia/Kathmandu", 12, 1488)],
)
def test_a_month_follows_the_deployments_clock(new_rig, zone, month, slots):
    home = new_rig(zone=zone).home
    first = int(datetime(2013, month, 1, tzinfo=ZoneInfo(zone)).timestamp()) // 1800
    around = range(first - 60, first + 1550)
    inside = {s for s in around if datetime.fromtimestamp(s * 1800, ZoneInfo(zone)).month == month}
    rows, tariff = usage([0], around), prices(around)
    load(home, rows, "--lean")
    add_series(home, "t", tariff)
    result = bill(home, f"2013-{month:02}", "t")
    assert len(inside) == slots
    assert (amounts(result), column(result, "coverage")) == (expected(rows, tariff, inside), [1])


def test_secret_and_public_tariffs_side_by_side_over_several_pages(rig, monkeypatch):
    monkeypatch.setattr(bills, "_READINGS_PER_PAGE", 2 * len(WEEK))
    home, full, lean = rig.home, usage(range(3), WEEK), usage(range(2), WEEK, "oak")
    secret, public = prices(WEEK), prices(WEEK, step=3)
    del full[400]
    load(home, full)
    load(home, lean, "--lean")
    add_week(home)
    add_series(home, "secret", {slot: secret[slot] for slot in WEEK[70:200]}, "--secret")
    add_series(home, "secret", secret, "--secret")
    add_series(home, "public", public, "--decimals", 5)
    assert list(amounts(bill(home, "week", "public", meters="elm-2"))) == ["elm-2"]
    mixed = bill(home, "week", "secret")
    assert column(mixed, "reason") == [None, None, None, "lean", "lean"]
    with pytest.raises(DegreeError, match="public series"):
        bill(home, "week", "secret", cohorts=["oak"])
    result = bill(home, "week", "public")
    assert column(result, "tariff") == ["secret", "secret", "public", "public", "public"]
    on_public = [row for row in full + lean if row[0] not in ("elm-0", "elm-1")]
    assert amounts(result) == expected(full, secret) | expected(on_public, public)
    assert result.arrow()["amount"].to_pylist() == column(result, "amount")


def test_a_reading_without_a_price_withholds_the_bill_even_under_the_open_policy(new_rig):
    home = new_rig(policy="open").home
    rows, tariff = usage([0], WEEK[:4]) + usage([1], WEEK[:3]), prices(WEEK)
    load(home, rows)
    for name, flags in (("public", ()), ("secret", ("--secret",))):
        add_series(home, name, {slot: tariff[slot] for slot in WEEK[:3]}, *flags)
        result = bill(home, "2013-03", name)
        assert amounts(result) == expected(rows[4:], tariff)
        assert "1 bill (elm-0)" in str(result.withheld[0])
        assert "2013-03-01 01:30" in str(result.withheld[0])
        add_series(home, name, {WEEK[3]: tariff[WEEK[3]]}, *flags)
        assert amounts(bill(home, "2013-03", name)) == expected(rows, tariff)


def test_the_open_policy_freezes_nothing_and_prices_on_any_tariff(new_rig):
    home, rows = new_rig(policy="open").home, usage([0], WEEK[:3])
    first, second = prices(WEEK), prices(WEEK, step=2)
    add_series(home, "first", first)
    add_series(home, "second", second)
    load(home, rows[:1], "--lean")
    assert amounts(bill(home, "2013-03", "first")) == expected(rows[:1], first)
    load(home, rows, "--lean")
    result = bill(home, "2013-03", "second")
    assert (amounts(result), column(result, "status")) == (expected(rows, second), ["provisional"])
    assert amounts(bill(home, "2013-03")) == expected(rows, first)


@pytest.mark.parametrize("meters", [2, 5], ids=["tallied", "folded"])
def test_totals_alone_give_no_bill(new_rig, meters):
    home = new_rig(forward="totals").home
    load(home, usage(range(meters), WEEK[:3]), "--lean")
    add_series(home, "t", prices(WEEK))
    with pytest.raises(PolicyError, match="--forward all"):
        bill(home, "2013-03", "t")


def test_a_meter_that_sends_nonsense_spoils_its_own_bill_alone(new_rig):
    rig = new_rig(policy="open")
    for meter, value in zip(rig.meters(2), (2**100, 1500), strict=True):
        meter.report(MARCH, value)
    rig.settle()
    add_series(rig.home, "t", {MARCH: 2})
    result = bill(rig.home, "2013-03", "t")
    assert column(result, "reason") == ["inconsistent", None]
    assert amounts(result) == {"elm-1": (Decimal("1.5"), 3)}


def test_mistakes_are_named(rig):
    home = rig.home
    command = ("bill", "--home", home.path)
    assert "no meter to bill" in cli(*command, "--month", "2013-03", status=1).stderr
    load(home, usage([0], WEEK[:1]), "--lean")
    add_series(home, "t", prices(WEEK))
    for arguments, status, said in (
        ((), 2, "--month"),
        (("--month", "2013-13"), 1, "like 2013-03"),
        (("--month", "2013-03"), 1, "--tariff"),
        (("--month", "2013-03", "--tariff", "x"), 1, "no series x, only t"),
        (("--month", "2014-03", "--tariff", "t"), 1, "no kwh reading in 2014-03"),
        (("--month", "2013-03", "--meter", "x"), 1, "no meter x"),
        (("--month", "2013-03", "--cohort", "x"), 1, "no cohort x"),
    ):
        assert said in cli(*command, *arguments, status=status).stderr
    for nobody in ([], iter(())):
        with pytest.raises(InputError, match="names no meter"):
            bill(home, "2013-03", "t", meters=nobody)


def test_the_london_fortnight_on_its_dynamic_tariff(new_rig):
    home = new_rig(policy="open").home
    cli("import", shared_file("data/london/fortnight.csv"), "--lean", "--home", home.path)
    cli("series", "add", "tariff", shared_file("data/london/tariff.csv"), "--home", home.path)
    result = bill(home, "2013-03", "tariff")
    assert (len(result), sum(column(result, "kwh"))) == (184, Decimal("29227.629"))
    assert sum(column(result, "amount")) == Decimal("364238.67648")


def test_three_london_households_on_the_secret_tariff(new_rig):
    home = new_rig(policy="open").home

    def read(name):
        with shared_file(f"data/london/{name}.csv").open() as file:
            for row in csv.DictReader(file):
                yield int(datetime.fromisoformat(row["ts"]).timestamp()) // 1800, row

    rows = [
        (row["meter"], row["cohort"], slot, int(Decimal(row["kwh"]) * 1000))
        for slot, row in read("fortnight")
        if row["meter"] <= "MAC000004"
    ]
    tariff = {s: Decimal(row["value"]) for s, row in read("tariff") if 0 <= s - MARCH < 14 * 48}
    load(home, rows)
    add_series(home, "tariff", tariff, "--secret")
    found = amounts(bill(home, "2013-03", "tariff"))
    assert len(found) == 3 and found == expected(rows, tariff)
