"""Which evaluator a query gets, what EXPLAIN says of it, and each refusal's cure."""

import json
import re
import sys
from collections import defaultdict
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

import hushmeter
from hushmeter.client import CloudClient
from hushmeter.report.survey import Scope, take_survey
from hushmeter.sql import evaluators
from hushmeter_core.answer import Forecast
from hushmeter_core.errors import DegreeError, InputError, PolicyError, UnavailableError
from support.homes import ask, cli, kwh, load, make_home, run, street

pytest.importorskip("seal")

ROWS = [(*row, 7 * row[3] % 89 - 40) for row in street(range(3), range(4))]
FULL = [(*row, 5) for row in street(range(2), range(4), "oak")]
CROSS = "SELECT sum(kwh * kwh_export) FROM readings WHERE cohort = 'elm'"
SQUARES = "SELECT sum(kwh * kwh) FROM readings WHERE cohort = '{}'"
EXPECTED_CROSS = sum(kwh(row[3]) * kwh(row[4]) for row in ROWS)


@pytest.fixture(scope="module")
def home(tmp_path_factory, master):
    home = make_home(tmp_path_factory.mktemp("planner") / "home", master, policy="open")
    load(home, ROWS, "--lean", channels=("kwh", "kwh_export"))
    load(home, FULL, channels=("kwh", "kwh_export"))
    return home


@pytest.fixture(scope="module")
def connection(home):
    with hushmeter.connect(home.path) as connection:
        yield connection


def explained(connection, sql, **options):
    found = defaultdict(str)
    for _, about, detail in connection.query(f"EXPLAIN {sql}", **options):
        found[about] += detail
    return found


def foresee(monkeypatch, powers):
    monkeypatch.setattr(evaluators, "FEW_PRODUCTS", 0)
    monkeypatch.setattr(CloudClient, "forecast", lambda *_: Forecast(powers))


@pytest.mark.parametrize(
    ("sql", "evaluator", "said"),
    [
        ("SELECT kurtosis(kwh) FROM readings", "auto", "lattice: the query multiplies 4"),
        (CROSS, "auto", "lattice: Joye-Libert cannot answer: cohort elm has lean readings"),
        (SQUARES.format("oak"), "auto", "Joye-Libert: the query is too small"),
        (SQUARES.format("oak"), "lattice", "lattice: it was asked for"),
        (SQUARES.format("oak"), "joye-libert", "Joye-Libert: it was asked for"),
    ],
)
def test_explain_says_which_evaluator_and_why_and_uploads_nothing(connection, sql, evaluator, said):
    before = connection._analyst.uploaded
    assert explained(connection, sql, evaluator=evaluator)["evaluator"].startswith(said)
    assert connection._analyst.uploaded == before


def test_explain_gives_the_parameters_and_the_upload(connection):
    connection._analyst.lattice_keys.forget()
    plan = explained(connection, CROSS)
    assert plan["parameters"].startswith("BGV for degree 2: 8,192 slots")
    assert "MB of masks for 2 blocks; nothing is cached" in plan["analyst uploads"]
    assert "by multiplying lifted blocks" in plan["cloud computes"]
    before = connection._analyst.uploaded
    assert connection.query(CROSS).rows == [(EXPECTED_CROSS,)]
    foretold = sum(map(float, re.findall(r"([0-9.]+) MB", plan["analyst uploads"])))
    assert (connection._analyst.uploaded - before) / 1e6 == pytest.approx(foretold, abs=0.1)
    assert "the cloud has cached" in explained(connection, CROSS)["analyst uploads"]
    assert "evaluator" not in explained(connection, "SELECT sum(kwh) FROM readings")


def test_the_clouds_forecast_tells_lean_squares_from_powers(connection, monkeypatch):
    monkeypatch.setattr(evaluators, "FEW_PRODUCTS", 0)
    assert "no power to raise" in explained(connection, SQUARES.format("elm"))["evaluator"]
    assert "would not pay" in explained(connection, SQUARES.format("oak"))["evaluator"]
    assert "cannot answer" in explained(connection, CROSS)["evaluator"]


def test_many_powers_go_to_the_lattice_unless_its_answer_is_too_large(connection, monkeypatch):
    foresee(monkeypatch, 10**6)
    sql = SQUARES.format("oak")
    assert explained(connection, sql)["evaluator"].startswith("lattice: it is faster")
    monkeypatch.setattr("hushmeter.lattice.costs._MOST_OUTPUT_BYTES", 1000)
    assert "so many groups" in explained(connection, sql)["evaluator"]


def test_a_lattice_taken_for_speed_gives_way_if_it_fails(connection, monkeypatch, caplog):
    def refuse(*_):
        raise UnavailableError("the disk is full")

    foresee(monkeypatch, 10**6)
    monkeypatch.setattr(CloudClient, "lift", refuse)
    connection._analyst.lattice_keys.forget()
    expected = sum(kwh(row[3]) ** 2 for row in FULL)
    assert connection.query(SQUARES.format("oak")).rows == [(expected,)]
    assert "the disk is full" in caplog.text
    with pytest.raises(UnavailableError, match="disk is full"):
        connection.query(CROSS, evaluator="lattice")


def test_models_and_the_command_line_use_it(home, connection):
    matrix = connection.covariance(["kwh", "kwh_export"], where="cohort = 'elm'")
    x, y = (sum(kwh(row[n]) for row in ROWS) for n in (3, 4))
    expected = (EXPECTED_CROSS - x * y / len(ROWS)) / (len(ROWS) - 1)
    assert matrix.rows[0][2] == pytest.approx(float(expected))
    options = ["--evaluator", "lattice", "--format", "json", "--home", home.path]
    (row,) = json.loads(cli("query", CROSS, *options).stdout, parse_float=Decimal)
    assert [*row.values()] == [EXPECTED_CROSS]
    with pytest.raises(InputError, match="choose from auto, joye-libert, lattice"):
        connection.query(CROSS, evaluator="seal")


def test_a_reports_spread_is_the_same_on_the_lattice(connection, monkeypatch):
    scope = Scope(1800, ZoneInfo("UTC"), cohorts=("oak",))
    expected = take_survey(connection, scope).spread.rows
    foresee(monkeypatch, 10**6)
    connection._analyst.lattice_keys.forget()
    monkeypatch.setattr(evaluators.log, "warning", lambda *said: pytest.fail(str(said)))
    assert sorted(take_survey(connection, scope).spread.rows) == sorted(expected) != []
    assert connection._analyst.lattice_keys.forget()


def test_without_seal_a_query_that_needs_it_says_what_to_install(home):
    script = f"""if True:
        import sys
        sys.modules["seal"] = None
        import hushmeter
        with hushmeter.connect({str(home.path)!r}) as connection:
            for sql in sys.argv[1:]:
                try:
                    print(connection.query(sql).rows[0][0])
                except hushmeter.HushmeterError as error:
                    print(error)"""
    queries = ["SELECT skewness(kwh) FROM readings", CROSS, SQUARES.format("oak")]
    outcome = run(sys.executable, "-c", script, *queries)
    assert not outcome.stderr
    skewness, cross, squares = outcome.stdout.splitlines()
    assert "pip install '.[lattice]'" in skewness
    assert "pip install '.[lattice]'" in cross and "--product" in cross
    assert Decimal(squares) == sum(kwh(row[3]) ** 2 for row in FULL)


def test_under_the_standard_policy_each_refusal_quotes_its_cure(new_home):
    home = new_home(min_cohort=1)
    rows = [(*row, 3) for row in street(range(15), [0])]
    load(home, rows, "--lean", channels=("kwh", "kwh_export"))
    with pytest.raises(PolicyError, match="`hushmeter policy set --trust-analyst`"):
        ask(home, "SELECT skewness(kwh) FROM readings")
    with pytest.raises(DegreeError, match=r"--product.*`hushmeter policy set --trust-analyst`"):
        ask(home, CROSS)
    cli("policy", "set", "--trust-analyst", "--home", home.path)
    assert ask(home, CROSS).rows == [(sum(kwh(row[3]) * kwh(3) for row in rows),)]
    fifth = "EXPLAIN SELECT sum(kwh ^ 5) FROM readings"
    with pytest.raises(PolicyError, match=r"policy allow 'max\(kwh\)' 'min\(kwh\)'"):
        ask(home, fifth)
    cli("policy", "allow", "max(kwh)", "min(kwh)", "--home", home.path)
    assert "the operator allows max(kwh), min(kwh)" in str(ask(home, fifth).rows)
