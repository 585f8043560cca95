"""All parties in one process, through the same files."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from examples.association import clinical, inputs, parties
from examples.association.features import Features
from examples.association.findings import Findings
from examples.association.study import Study
from examples.association.synthetic import Cohort
from examples.association.tables import Table
from hushmeter_core.errors import InputError


def gathered(
    table: Table, features: Features, covariates: Sequence[str], outcome: str, case: str | None
) -> Cohort:
    """Of the people who have an outcome, every covariate, and a row of features."""
    if outcome in table.matching(covariates):
        raise InputError(f"{outcome} is the outcome: leave it out of --covariates")
    known = zip(table.people, table.column(outcome).codes >= 0, strict=True)
    without = {person for person, has_outcome in known if not has_outcome}
    without |= set(table.people) - set(features.people)
    study = clinical.plan(table, covariates, without, deep=False)
    cases = clinical.outcome(table, study, outcome, case)
    return Cohort(clinical.covariates(table, study), cases, features.of(study), features.labels)


def study_of(cohort: Cohort, deep: bool) -> Study:
    people, columns = cohort.covariates.shape
    return Study([str(n + 1) for n in range(people)], [], columns, deep)


def play(cohort: Cohort, deep: bool) -> Findings:
    study = study_of(cohort, deep)
    inputs.outcome_slots(study.layout, cohort.outcome)  # refuses now, before keys are made
    with tempfile.TemporaryDirectory() as folder:
        names = "secret", "public", "keys", "covariates", "outcome", "features", "results"
        secret, public, keys, covariates, outcome, features, results = map(
            Path(folder).joinpath, names
        )
        parties.keygen(study, secret, public, keys)
        parties.Party(public).encrypt_covariates(cohort.covariates, covariates)
        parties.Party(public).encrypt_outcome(cohort.outcome, outcome)
        parties.Party(public).encrypt_features(cohort.features, cohort.labels, features)
        parties.Party(public).evaluate(keys, covariates, outcome, features, results)
        return parties.Party(public).decrypt(secret, results)[1]
