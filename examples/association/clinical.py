"""Covariates and outcomes from tables, and the study that is planned from the covariates."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from examples.association.inputs import whitened
from examples.association.study import MOST_COVARIATES, MOST_PEOPLE, Reals, Study
from examples.association.tables import Column, Table
from hushmeter_core.errors import InputError

_USUAL_CASES = {("0", "1"): "1", ("1", "2"): "2"}  # the second is PLINK's


def plan(table: Table, patterns: Sequence[str], without: Collection[str], *, deep: bool) -> Study:
    """Of those people who have every covariate."""
    if unknown := sorted(set(without) - set(table.people)):
        raise InputError(
            f"{table.path} has no {unknown[0]!r} to leave out: list ids as it spells them, one on "
            "each line"
        )
    names = table.matching(patterns)
    complete = np.ones(len(table.people), bool)
    for name in names:
        complete &= table.column(name).codes >= 0
    people = [
        p for p, kept in zip(table.people, complete, strict=True) if kept and p not in without
    ]
    if not 2 <= len(people) <= MOST_PEOPLE:
        raise InputError(
            f"{len(people):,} people are left with every covariate, and a study has 2 to "
            f"{MOST_PEOPLE:,}: check the columns, or split the study and meta-analyse"
        )
    design = _design(table, names, places(table.people, people, str(table.path)))
    whitened(design)  # refuses now, before keys are made
    return Study(people, names, design.shape[1], deep)


def covariates(table: Table, study: Study) -> Reals:
    return _design(table, study.covariates, places(table.people, study.people, str(table.path)))


def outcome(table: Table, study: Study, name: str, case: str | None) -> Reals:
    column = table.column(name, places(table.people, study.people, str(table.path)))
    if len(lacking := np.flatnonzero(column.codes < 0)):
        raise _absent(column.where, [study.people[row] for row in lacking])
    values = column.values if column.is_text else [f"{n:g}" for n in np.unique(column.numbers())]
    if len(values) != 2:
        raise InputError(
            f"{column.where} has {len(values)} values, and an outcome has two: choose another "
            "column, and write NA where it is missing"
        )
    if (case := case or _USUAL_CASES.get((values[0], values[1]))) not in values:
        raise InputError(f"{column.where} has {' and '.join(values)}: name one of them with --case")
    if column.is_text:
        return column.mapped([value == case for value in values])
    return np.asarray(column.numbers() == np.unique(column.numbers())[values.index(case)], float)


def places(people: Sequence[str], wanted: Sequence[str], where: str) -> list[int]:
    found, times = {person: place for place, person in enumerate(people)}, Counter(people)
    if lacking := [person for person in wanted if person not in found]:
        raise _absent(where, lacking)
    if repeated := [person for person in wanted if times[person] > 1]:
        raise InputError(
            f"{where} has several rows for {repeated[0]!r}: keep one, or for features use --average"
        )
    return [found[person] for person in wanted]


def _absent(where: str, lacking: Sequence[str]) -> InputError:
    return InputError(
        f"{where} lacks {len(lacking):,} of the study's people, such as {', '.join(lacking[:5])}: "
        "check --id, or list them in a file for `plan --without`"
    )


def _design(table: Table, names: Sequence[str], rows: Sequence[int]) -> Reals:
    """A column of text becomes an indicator for each category but the first."""
    parts = [np.empty((len(rows), 0))]
    for column in (table.column(name, rows) for name in names):
        if (column.codes < 0).any():
            raise InputError(f"{column.where} lacks values that it had: plan the study again")
        if len(column.values) < 2:
            raise InputError(f"{column.where} is the same for everyone: leave it out")
        if column.is_text:
            _refuse_respellings(column)
            parts.append(column.codes[:, None] == np.arange(1, len(column.values)))
        else:
            parts.append(column.numbers()[:, None])
    if (design := np.hstack(parts)).shape[1] > MOST_COVARIATES:
        raise InputError(
            f"the covariates make {design.shape[1]} columns, one for each further category, and "
            f"{MOST_COVARIATES} fit: leave some out, or merge categories"
        )
    return design


def _refuse_respellings(column: Column) -> None:
    first: dict[str, str] = {}
    for value in column.values:
        other = first.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
        if other != value:
            raise InputError(f"{column.where} has both {other!r} and {value!r}: spell them alike")
