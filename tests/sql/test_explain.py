"""EXPLAIN tells what a query would do, and decrypts nothing that it need not."""

import pytest

from hushmeter import answers
from support.homes import ask, load, street


def details(result, about):
    return [detail for _, name, detail in result if name == about]


def test_it_says_what_is_computed_learnt_and_withheld(new_home, monkeypatch):
    home = new_home()
    load(home, street(range(15), [0, 2]) + street(range(14), [1]), "--lean")
    monkeypatch.setattr(answers, "decrypt", lambda *_: pytest.fail("it decrypted"))
    result = ask(home, "-- why\nexplain SELECT hour(ts), stddev(kwh) FROM readings GROUP BY 1")
    assert details(result, "reads") == ["readings: 30 readings of 1 cohort"]
    assert details(result, "groups") == ["2, by hour(ts); the smallest sum covers 15 readings"]
    computed = [text.partition(",")[0] for text in details(result, "cloud computes")]
    assert computed == ["sum(kwh)", "sum(kwh * kwh)"]
    assert details(result, "analyst learns") == ["2 sums for each group, and who reported when"]
    assert "at least 15 meters" in details(result, "policy")[0]
    assert details(result, "withheld")[0].startswith("14 kwh readings (elm): fewer than 15")


def test_a_cohort_that_is_withheld_is_not_counted_as_read(new_home):
    home = new_home()
    load(home, street(range(5), [0]) + street(range(2), [0], "pond"), "--lean")
    result = ask(home, "EXPLAIN SELECT sum(kwh) FROM readings")
    assert details(result, "reads") == ["readings: 5 readings of 1 cohort"]


def test_a_step_is_evaluated_only_if_a_later_plan_depends_on_it(twins):
    sql = """WITH high AS (SELECT ts FROM totals WHERE kwh > 1)
             SELECT count(*), sum(kwh) FROM readings WHERE ts IN (FROM high)"""
    ((count, _),) = twins["duckdb"].sql(sql).fetchall()
    result = twins["full"].query(f"EXPLAIN {sql}")
    assert details(result, "reads")[1] == f"readings: {count} readings of 3 cohorts"
    assert [step for step, about, _ in result if about == "note"] == [1]


def test_a_secret_series_is_multiplied_in_the_cloud_and_splits_no_group_by_its_value(twins):
    sql = "EXPLAIN SELECT sum(kwh * value) FROM readings JOIN secret_price USING (ts)"
    result = twins["full"].query(sql)
    assert details(result, "cloud computes") == [
        "sum(kwh * secret_price.value), by multiplying ciphertexts"
    ]
    assert details(result, "groups")[0].startswith("1, ")
