"""The association scan's circuit on its NumPy twin: layouts, real data, and where it refuses."""

from dataclasses import replace

import numpy as np
import pytest

from bench.examples.association_sweep import awkward, clustered, errors_of
from bench.examples.association_twin import rehearse
from examples.association import features, plaintext, synthetic
from examples.association.demo import gathered
from examples.association.findings import TOLERANCE, shown
from examples.association.study import DEEP, QUICK
from examples.association.tables import Table
from hushmeter_core.errors import InputError, RangeError
from support.homes import shared_file


def agreement(circuit, cohort, slots=2048):
    reference = plaintext.semi_parallel(cohort.covariates, cohort.outcome, cohort.features)
    return plaintext.agreement(rehearse(circuit, cohort, slots).z, reference)


@pytest.mark.parametrize("circuit", [QUICK, DEEP])
@pytest.mark.parametrize(
    ("people", "snps", "covariates"), [(128, 1, 0), (100, 700, 1), (245, 90, 3), (700, 40, 9)]
)
def test_any_shape_fits_the_slots_and_the_depth(circuit, people, snps, covariates):
    cohort = synthetic.cohort(people, snps, 1, spread=0.3)
    columns = np.hstack([cohort.covariates, np.random.default_rng(9).normal(size=(people, 6))])
    cohort = replace(cohort, covariates=columns[:, :covariates])
    assert np.isfinite(rehearse(circuit, cohort, 512).z).all()
    assert agreement(circuit, cohort, 512).error < 0.005


@pytest.mark.parametrize("circuit", [QUICK, DEEP])
def test_a_circuit_needs_all_its_depth(circuit):
    fewer = replace(circuit.parameters, depth=circuit.parameters.depth - 1)
    with pytest.raises(ValueError, match=r"depth|level"):
        rehearse(replace(circuit, parameters=fewer), synthetic.cohort(100, 4, 1))


def test_the_step_that_is_left_does_not_bias_z():
    cohort = synthetic.cohort(245, 500, seed=15)
    found = rehearse(QUICK, cohort)
    reference = plaintext.semi_parallel(cohort.covariates, cohort.outcome, cohort.features)
    assert found.step > 0.01 and abs(found.z @ reference / (reference @ reference) - 1) < 5e-4


def test_a_scan_is_right_or_refused():
    cohorts = [awkward(245, 0, share, s) for share in (0.5, 0.15) for s in (0.3, 1, 1.5, 2.5, 5)]
    quick, deep = ([e[1] for c in cohorts if (e := errors_of(k, c))] for k in (QUICK, DEEP))
    assert 2 <= len(quick) < len(deep) < len(cohorts) and max(quick + deep) < TOLERANCE


@pytest.mark.parametrize(
    ("share", "spread", "text"),
    [(0.03, 0.3, "rarer outcome"), (0.1, 2.5, "beyond ±6"), (0.5, 2, "inverse: .* --deep")],
)
def test_each_refusal_names_its_cause(share, spread, text):
    with pytest.raises(RangeError, match=text):
        rehearse(QUICK, synthetic.cohort(1000, 4, 1, share, spread))


def test_a_fit_that_has_not_converged_is_refused():
    cohort = synthetic.cohort(1000, 4, 1, share=0.25, spread=0)
    in_town = np.random.default_rng(2).random(1000) < np.where(cohort.outcome, 0.3, 0.1)
    cohort = replace(cohort, covariates=in_town[:, None] * 1.0)
    with pytest.raises(RangeError, match=r"not converged .* --deep"):
        rehearse(QUICK, cohort)
    assert agreement(DEEP, cohort).error < 0.005


@pytest.mark.parametrize(("circuit", "seed"), [(QUICK, 6), (DEEP, 86)])
def test_a_long_step_for_a_small_group_is_refused(circuit, seed):
    """Its mean square passes, and the z of a SNP that varies only there is off by over 0.05."""
    with pytest.raises(RangeError, match="small category"):
        rehearse(circuit, clustered(seed))


def test_collinear_covariates_are_refused():
    cohort = synthetic.cohort(100, 4, 1)
    with pytest.raises(InputError, match="follows from the others"):
        rehearse(QUICK, replace(cohort, covariates=cohort.covariates @ np.ones((3, 2))))


def test_the_plaintext_methods_give_the_textbooks_answers_for_a_two_by_two_table():
    exposed, ill = np.repeat([[1.0, 1, 0, 0], [1, 0, 1, 0]], [30, 10, 20, 40], axis=1)
    data = np.empty((100, 0)), ill, exposed[:, None]
    pearson = 100 * (30 * 40 - 10 * 20) ** 2 / (40 * 60 * 50 * 50)
    woolf = np.log(30 * 40 / (10 * 20)) / np.sqrt(1 / 30 + 1 / 10 + 1 / 20 + 1 / 40)
    assert plaintext.semi_parallel(*data) == pytest.approx([pearson**0.5])
    assert plaintext.full_regression(*data) == pytest.approx([woolf])


def test_p_values_do_not_underflow():
    assert [shown(z)[1] for z in (0, -1.96, 10, 40)] == ["1", "0.05", "1.52e-23", "7.31e-350"]


def test_asthma():
    path = shared_file("data/genomics/asthma.csv")
    found = features.read([path], None, ["rs*", "hopo*"], False)
    names = ["gender", "age", "bmi", "smoke"]
    cohort = gathered(Table(path, None), found, names, "casecontrol", None)
    assert cohort.features.shape == (1559, 51) and cohort.outcome.sum() == 328
    same = agreement(QUICK, cohort, 8192)
    assert same.f1 == 1 and same.error < 0.005
    # Two countries have only cases.
    cohort = gathered(Table(path, None), found, ["country"], "casecontrol", None)
    assert errors_of(QUICK, cohort) is None


def test_london():
    homes = shared_file("data/london/households.csv")
    found = features.read(sorted(homes.parent.glob("year-*.csv")), "LCLid", ["*:00"], True)
    table = Table(homes, "LCLid")
    cohort = gathered(table, found, ["Acorn_grouped"], "stdorToU", "ToU")
    assert cohort.features.shape == (187, 48) and cohort.outcome.sum() == 99
    assert agreement(QUICK, cohort).error < 0.005
