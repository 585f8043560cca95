"""The standard policy's cohort rules."""

from decimal import Decimal

import pytest

from hushmeter_core.errors import PolicyError
from support.homes import MARCH, ask, kwh, load, street, total, withheld

SUM = "SELECT count(*), sum(kwh) FROM readings"
SQUARES = "SELECT count(*), sum(kwh * kwh) FROM readings"


def squares(rows):
    return sum(kwh(row[3]) ** 2 for row in rows)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(kwh) FROM readings WHERE meter = 'elm-1'",
        "SELECT sum(kwh) FROM readings WHERE meter != 'elm-1'",
        "SELECT sum(kwh) FROM readings WHERE meter = 'nobody'",
        "SELECT sum(kwh) FROM readings WHERE meter.upper() = 'ELM-1'",
        "SELECT meter, avg(kwh) FROM readings GROUP BY ALL",
        "SELECT right(meter, 1) AS m, sum(kwh) FROM readings GROUP BY m",
        "SELECT sum(kwh) FILTER (WHERE meter < 'elm-2') FROM readings",
    ],
)
def test_chosen_meters_are_refused(new_home, sql):
    home = new_home()
    load(home, street(range(6), [0]), "--lean")
    with pytest.raises(PolicyError, match="whole cohorts"):
        ask(home, sql)


def test_counting_meters_in_a_subquery_chooses_none(new_home):
    home, complete = new_home(), street(range(6), [0])
    load(home, complete + street(range(5), [1]), "--lean")
    slots = "SELECT ts FROM readings GROUP BY ts HAVING count(DISTINCT meter) = 6"
    assert ask(home, f"{SUM} WHERE ts IN ({slots})").rows == [(6, total(complete))]


def test_a_thin_slot_is_withheld_and_reported(new_home):
    home, enough = new_home(), street(range(5), [0])
    load(home, enough + street(range(4), [1]) + street(range(4), [0], "oak"), "--lean")
    result = ask(home, SUM)
    assert (result.rows, withheld(result)) == ([(5, total(enough))], {"thin": 8})
    assert "fewer than 5 meters" in str(result.withheld[0])
    assert ask(home, "SELECT cohort, meters, kwh FROM totals").rows == [("elm", 5, total(enough))]
    assert not ask(home, SUM + " WHERE cohort = 'elm' AND minute(ts) = 0").withheld


@pytest.mark.parametrize("flags", [[], ["--lean"]])
def test_squares_need_three_times_the_minimum(new_home, flags):
    home, enough = new_home(), street(range(15), [0])
    load(home, enough + street(range(14), [1]), *flags)
    result = ask(home, SQUARES)
    assert (result.rows, withheld(result)) == ([(15, squares(enough))], {"thin": 14})
    assert ask(home, SUM)[0][0] == 29


def test_a_slot_counts_only_once_it_has_closed(rig):
    for meter in rig.meters(7)[:6]:
        meter.report(MARCH, 1)
    rig.desk.hand_off()
    result = ask(rig.home, SUM)
    assert (result.rows, withheld(result)) == ([(0, None)], {"open": 6})
    rig.settle()
    assert ask(rig.home, SUM).rows == [(6, kwh(6))]


def test_late_readings_join_each_statistic_in_batches_of_its_own_minimum(new_home):
    home = new_home()
    # meters so far, then how many a sum covers, and how many a square does
    for arrived, linear, quadratic in (
        (15, 15, 15),
        (16, 15, 15),
        (20, 20, 15),
        (29, 29, 15),
        (34, 34, 34),
    ):
        load(home, street(range(arrived), [0]), "--lean")
        sums, products = ask(home, SUM), ask(home, SQUARES)
        assert sums.rows == [(linear, total(street(range(linear), [0])))]
        assert products.rows == [(quadratic, squares(street(range(quadratic), [0])))]
        assert withheld(sums).get("late", 0) == arrived - linear
        assert withheld(products).get("late", 0) == arrived - quadratic
        assert ask(home, "SELECT meters, kwh FROM totals").rows == sums.rows


def test_a_second_channel_cannot_filter_the_first(new_home):
    home = new_home()
    rows = [
        (*row, None if row[0] == "elm-0" and row[2] == MARCH else 0)
        for row in street(range(6), [0, 1])
    ]
    load(home, rows, "--lean", channels=("kwh", "kwh_export"))
    result = ask(home, "SELECT sum(kwh + 0 * kwh_export), sum(kwh) FROM readings")
    assert result.rows == [(total(street(range(6), [1])), total(rows))]
    assert withheld(result) == {"uneven": 5}


def test_the_open_policy_lifts_it_all(new_rig):
    rig = new_rig(policy="open")
    meter, _ = rig.meters(2)
    meter.report(MARCH, 1234)
    rig.desk.hand_off()
    result = ask(rig.home, "SELECT meter, sum(kwh), var_pop(kwh) FROM readings GROUP BY meter")
    assert (result.rows, result.withheld) == ([("elm-0", Decimal("1.234"), 0.0)], [])


def test_readings_cannot_be_joined_with_readings(new_home):
    home = new_home()
    load(home, street(range(15), [0, 1]), "--lean")
    with pytest.raises(PolicyError, match="lagged products"):
        ask(home, "SELECT corr(a.kwh, b.kwh) FROM readings a JOIN readings b USING (cohort)")


def test_a_missing_channel_cannot_pick_out_a_meter(new_home):
    home = new_home()
    rows = [(*row, None if row[0] == "elm-0" else 1) for row in street(range(6), [0])]
    load(home, rows, "--lean", channels=("kwh", "kwh_export"))
    for call in ("sum(kwh) FILTER (kwh_export IS NULL)", "sum(coalesce(kwh_export, kwh))"):
        with pytest.raises(PolicyError, match="pick out"):
            ask(home, f"SELECT {call} FROM readings")
    result = ask(home, f"{SUM} WHERE kwh_export IS NOT NULL")
    assert result.rows == [(5, None)]
    assert withheld(result) == {"uneven": 5}
