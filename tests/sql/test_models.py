"""Models equal what pandas and NumPy work out from the plaintext."""

import json

import numpy as np
import pandas as pd
import pytest

import hushmeter
from hushmeter.models.regression import _solve
from hushmeter_cloud.policy import POLICY_FILE, Policy
from hushmeter_core.errors import InputError, PolicyError, QueryError
from support.homes import cli, load, street

ROWS = """SELECT meter, cohort, kwh, kwh_export, volts, hour(ts) AS hour, t.value AS temperature,
                 s.value AS secret_price
          FROM readings LEFT JOIN temperature t USING (ts) LEFT JOIN secret_price s USING (ts)"""
COEFFICIENTS = {0: 1.5, 1: -0.25, 7: 1e-4, 18: 30.125}


@pytest.fixture(scope="module")
def frame(twins):
    return twins["duckdb"].sql(ROWS).df()


@pytest.mark.parametrize(("name", "theirs"), [("covariance", "cov"), ("correlation", "corr")])
def test_matrices_equal_pandas(twins, frame, name, theirs):
    variables = ["kwh", "kwh_export", "temperature", "secret_price"]
    result = getattr(twins["full"], name)([*variables, "hour(ts)"], where="cohort < 'c'")
    expected = getattr(frame[frame.cohort < "c"][[*variables, "hour"]], theirs)()
    assert result.columns == ["variable", *variables, "hour(ts)"]
    np.testing.assert_allclose([row[1:] for row in result], expected, rtol=1e-9)


def test_a_matrix_is_of_all_channels_by_default_and_can_be_of_totals(twins):
    expected = twins["duckdb"].sql("SELECT kwh, kwh_export, volts FROM totals").df().corr()
    result = twins["mixed"].correlation(table="totals")
    np.testing.assert_allclose([row[1:] for row in result], expected, rtol=1e-9)


@pytest.mark.parametrize("table", ["readings", "totals"])
def test_no_correlation_is_rounded_past_one(twins, table):
    variables = ["kwh", "kwh * 3", "kwh * -7", "volts", "volts / 11", "kwh_export"]
    found = np.array([row[1:] for row in twins["full"].correlation(variables, table=table)])
    assert np.abs(found).max() == 1 and set(found.diagonal()) == {1}
    assert found[0, 2] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("profile", "predictors"),
    [("mixed", ["temperature"]), ("full", ["temperature", "volts", "secret_price"])],
)
def test_regression_equals_least_squares(twins, frame, profile, predictors):
    fit = twins[profile].regression("kwh", predictors, categories=["hour(ts)", "cohort"])
    rows = frame.dropna(subset=["kwh", *predictors])
    levels = pd.get_dummies(rows[["hour", "cohort"]], columns=["hour", "cohort"], drop_first=True)
    design = np.column_stack([np.ones(len(rows)), rows[predictors], levels]).astype(float)
    expected, (residual,), *_ = np.linalg.lstsq(design, rows.kwh)
    variance = residual / (len(rows) - design.shape[1])
    errors = np.sqrt(variance * np.diag(np.linalg.inv(design.T @ design)))
    np.testing.assert_allclose([row[1:3] for row in fit], np.c_[expected, errors], rtol=1e-7)
    assert list(fit.coefficients)[: len(predictors) + 2] == [
        "intercept",
        *predictors,
        "hour(ts) = 1",
    ]
    assert fit.observations == len(rows)
    assert fit.r2 == pytest.approx(1 - residual / (rows.kwh.var() * (len(rows) - 1)), rel=1e-9)


def test_a_predictor_far_from_zero_loses_no_precision(twins):
    sql = "SELECT regr_slope(kwh, epoch(ts) - 1364623200) FROM readings"
    ((slope,),) = twins["duckdb"].sql(sql).fetchall()
    assert twins["mixed"].regression("kwh", "epoch(ts)")[1][1] == pytest.approx(slope, rel=1e-9)


@pytest.mark.parametrize(
    ("predictors", "options", "message"),
    [
        (["hour(ts)"], {"categories": "hour(ts)"}, r"hour\(ts\) is constant or follows"),
        (["temperature", "2 * temperature + 1"], {}, "follows from"),
        (["0.1"], {"categories": "hour(ts)"}, "constant"),
        (["temperature"], {"where": "year(ts) = 1999"}, "no row"),
        ([], {}, "1 to 32"),
        (["1), (2"], {}, "not one expression"),
        (["nothing"], {}, "nothing"),
        (["cohort"], {}, "--category"),
        (["columns('kwh.*')"], {}, "one by one"),
        ([], {"categories": "secret_price"}, "encrypted"),
        ([], {"categories": "[hour(ts)]"}, "one number"),
    ],
)
def test_a_regression_without_an_answer_says_why(twins, predictors, options, message):
    with pytest.raises(QueryError, match=message):
        twins["mixed"].regression("kwh", predictors, **options)


def test_noise_that_explains_more_than_all_is_no_perfect_fit():
    scatter = np.array([[1.0, 2.0], [2.0, 1.0]])
    rows, r2, deviation = _solve(["x"], 100, np.zeros(2), scatter, noisy=True)
    assert (rows[1], r2, deviation) == (("x", 2.0, None, None), None, None)


@pytest.mark.parametrize("secret", [False, True])
@pytest.mark.parametrize(("by", "channel"), [("meter", "kwh"), ("cohort", "kwh_export")])
def test_scores_equal_the_model_on_the_plaintext(twins, frame, by, channel, secret):
    result = twins["mixed"].logistic_scores(
        COEFFICIENTS, intercept=-2, by=by, channel=channel, secret=secret
    )
    features = frame.groupby([by, "hour"])[channel].mean().unstack()[list(COEFFICIENTS)]
    logits = features.to_numpy() @ list(COEFFICIENTS.values()) - 2
    assert [row[0] for row in result] == list(features.index)
    ours = np.array([row[1:3] for row in result], float)
    np.testing.assert_allclose(ours, np.c_[logits, 1 / (1 + np.exp(-logits))], rtol=1e-9)
    assert [row[4] for row in result] == features.isna().sum(axis=1).tolist()


def test_secret_scores_follow_a_filter_and_a_series(twins):
    model = {
        "coefficients": {67.2: 2, "3.99": -1},
        "feature": "price",
        "where": "volts IS NOT NULL",
    }
    public, secret = (twins["mixed"].logistic_scores(**model, secret=s) for s in (False, True))
    assert all(row[1] for row in public)
    assert [row[1] for row in secret] == pytest.approx([row[1] for row in public], rel=1e-12)


@pytest.mark.parametrize(
    ("coefficients", "error"),
    [
        ([1, 2], InputError),
        ({"25": 1}, QueryError),
        ({1: float("nan")}, InputError),
        ({1: 1, "1": 2}, InputError),
    ],
)
def test_bad_coefficients_are_refused(twins, coefficients, error):
    with pytest.raises(error):
        twins["mixed"].logistic_scores(coefficients)


def test_secret_coefficients_need_the_operators_trust(new_home, tmp_path):
    home = new_home()
    load(home, street(range(15), range(4)), "--lean")
    file = tmp_path / "model.json"
    file.write_text('{"intercept": -1, "coefficients": {"0": 2, "1": -1.5}}')
    score = ["model", "score", file, "--home", home.path, "--format", "json"]
    assert "trust-analyst" in cli(*score, "--secret", status=1).stderr
    (home.cloud / POLICY_FILE).write_bytes(Policy("standard", 5, trust_analyst=True).to_json())
    mean = sum(37 * m * m - 50 for m in range(15)) / 15
    expected = -1 + (2 * (mean + 50.5) - 1.5 * (mean + 252.5)) / 1000
    for flags in ([], ["--secret"]):
        (row,) = json.loads(cli(*score, *flags).stdout)
        assert (row["cohort"], row["logit"]) == ("elm", pytest.approx(expected, rel=1e-12))
    with hushmeter.connect(home.path) as connection, pytest.raises(PolicyError, match="cohorts"):
        connection.logistic_scores({0: 1}, by="meter", secret=True)
    fit = cli("model", "regression", "kwh", "epoch(ts) / 1800", "--home", home.path)
    assert "0.101" in fit.stdout.replace("0.10099999", "0.101")
    assert "Fitted to 60 rows" in fit.stderr
    assert "1.0" in cli("model", "correlation", "--home", home.path).stdout
    file.write_text('{"coefficients": {"0": 2}, "intersept": 1}')
    assert "intersept" in cli(*score, status=1).stderr
