"""Queries, bills and imports on a compacted store, with real ciphertexts."""

import json

import pytest

from billing.books import WEEK, add_series, add_week, amounts, bill, expected, prices, usage
from hushmeter_cloud.compaction import compact
from hushmeter_cloud.folder import Cloud
from hushmeter_core.answer import Reason
from hushmeter_core.errors import DegreeError, InputError
from support.homes import MARCH, ask, cli, kwh, load, rejections, street, total, withheld

SLOTS = [0, 1, 48, 49]
SUM = "SELECT sum(kwh) FROM readings"
SQUARES = "SELECT sum(kwh * kwh) FROM readings"


def store(home, *arguments):
    return cli("store", *arguments, "--home", home.path)


def squares(rows):
    return sum(kwh(row[3]) ** 2 for row in rows)


@pytest.mark.parametrize("flags", [(), ("--lean",)])
def test_imports_corrections_and_resends_meet_compacted_days(new_rig, flags):
    home, rows = new_rig(policy="open").home, street(range(3), SLOTS)
    load(home, rows[:-1], *flags)
    store(home, "compact")
    rows[0] = (*rows[0][:3], 999)
    load(home, rows, "--correct", *flags)
    for _ in range(2):
        cli("gateway", "resend", "--home", home.path)
        answer = ask(home, "SELECT sum(kwh), sum(kwh * kwh) FROM readings")
        assert answer.rows == [(total(rows), squares(rows))]
        assert ask(home, "SELECT sum(kwh) FROM totals").rows == [(total(rows),)]
        compact(Cloud(home.cloud))
    assert rejections(home) == {}
    (status,) = json.loads(store(home, "status", "--format", "json").stdout)
    assert (status["meters"], status["fresh_blocks"], status["segments"]) == (3, 0, 1)


def test_after_betas_are_dropped_moments_answer_or_the_query_fails(rig):
    home, rows = rig.home, street(range(15), SLOTS)
    load(home, rows)
    store(home, "retain", "--betas", "1d", "--yes")
    assert ask(home, SQUARES).rows == [(squares(rows),)]
    assert ask(home, SUM + " WHERE minute(ts) = 0").rows == [(total(rows[::2]),)]
    halves = SQUARES + " WHERE minute(ts) = 0"
    refused = cli("query", halves, "--evaluator", "joye-libert", "--home", home.path, status=1)
    assert "retention has dropped" in refused.stderr
    store(home, "retain", "--days", "2013-03-02", "--yes")
    cli("gateway", "resend", "--home", home.path, status=1)
    assert list(rejections(home)) == ["cloud: day dropped by retention"]
    assert ask(home, SUM).rows == [(total([r for r in rows if r[2] >= MARCH + 48]),)]
    assert "2013-03-02" in store(home, "status").stdout


def test_asking_before_and_after_an_erasure_gives_nothing(rig):
    shared, others = street(range(16), [0, 1]), street(range(1, 16), [48])
    home, totals = rig.home, "SELECT ts, meters, kwh FROM totals ORDER BY ts"
    load(home, shared + others, "--lean")
    store(home, "compact")
    before = ask(home, totals).rows
    assert ask(home, SUM).rows == [(total(shared + others),)]
    store(home, "erase", "elm-0", "--yes")
    cli("gateway", "resend", "--home", home.path, status=1)
    assert list(rejections(home)) == ["cloud: erased meter"]
    for _ in range(2):
        for query, right in ((SUM, total(others)), (SQUARES, squares(others))):
            answer = ask(home, query)
            assert (answer.rows, withheld(answer)) == ([(right,)], {Reason.ABSENT: 32})
        assert ask(home, totals).rows == before
        store(home, "compact")


def test_bills_come_from_segments_and_never_from_part_of_a_period(new_rig):
    home = new_rig(policy="open").home
    slots = WEEK[::24]
    rows, tariff = usage(range(2), slots) + usage([0], slots, "oak"), prices(slots)
    load(home, rows)
    add_week(home)
    add_series(home, "public", tariff)
    add_series(home, "secret", tariff, "--secret")
    compact(Cloud(home.cloud))
    assert amounts(bill(home, "week", "secret")) == expected(rows, tariff)
    store(home, "retain", "--betas", "2d", "--yes")
    assert amounts(bill(home, "week", "public")) == expected(rows, tariff)
    with pytest.raises(DegreeError, match="retention has dropped"):
        bill(home, "week", "secret")
    store(home, "retain", "--days", "6d", "--yes")
    with pytest.raises(InputError, match="cannot be billed"):
        bill(home, "week", "public")


@pytest.mark.parametrize("meters", [2, 5])
def test_a_compacted_period_has_ended_and_its_issued_bills_outlive_it(rig, meters):
    home, rows, tariff = rig.home, usage(range(meters), WEEK), prices(WEEK)
    add_week(home)
    add_series(home, "t", tariff)
    load(home, [row for row in rows if row[2] != WEEK[-1]], "--lean")
    compact(Cloud(home.cloud))
    assert amounts(bill(home, "week", "t")) == {}
    load(home, rows, "--lean")
    compact(Cloud(home.cloud))
    right = expected(rows, tariff)
    assert amounts(bill(home, "week", "t")) == right
    store(home, "erase", "elm-0", "--yes")
    store(home, "retain", "--days", "1d", "--yes")
    del right["elm-0"]
    assert amounts(bill(home, "week", "t")) == right
