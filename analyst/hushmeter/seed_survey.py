"""Finds the sealed seeds that do not match their id, before a query stumbles on one."""

import time
from typing import NamedTuple

import numpy as np

from hushmeter.analyst import Analyst
from hushmeter_core.answer import Part
from hushmeter_core.catalogue import Cohort, SeedEntry
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Plan, Selection, Source, Term
from hushmeter_core.runs import SEGMENT, read_records, run_type

_COHORTS_PER_PLAN = 1000
_SEEDS_PER_STEP = 250


class SeedSurvey(NamedTuple):
    in_use: int
    checked: int
    inconsistent: list[SeedEntry]


def survey_seeds(analyst: Analyst, pages: int | None, seconds: float) -> SeedSurvey:
    """Those in each cohort's last `pages`, for about that long. The next run gets further."""
    if analyst.deployment.engine == "multikey":  # no seed is sealed, and no answer needs one
        return SeedSurvey(0, 0, [])
    catalogue, seeds = analyst.cloud.catalogue(), set[bytes]()
    selections = [_selection(cohort, pages) for cohort in catalogue.cohorts if cohort.pages]
    # Under the standard policy no reading counts that is in no fold.
    sources: list[Source] = ["totals", "readings"] if catalogue.policy == "open" else ["totals"]
    terms = [Term((channel.id,), (channel.id,)) for channel in catalogue.channels]
    for source in sources:
        for start in range(0, len(selections), _COHORTS_PER_PLAN):
            plan = Plan(source, 1, terms, selections[start : start + _COHORTS_PER_PLAN], dry=True)
            for part in analyst.cloud.answer(plan):
                if isinstance(part, Part):
                    seeds |= _seeds_of(part)
    ordered, deadline = sorted(seeds), time.monotonic() + seconds
    checked, inconsistent = 0, []
    while some := ordered[checked : checked + _SEEDS_PER_STEP]:
        inconsistent += analyst.keyring.inconsistent(some, analyst.cloud)
        checked += len(some)
        if time.monotonic() > deadline:
            break
    return SeedSurvey(len(ordered), checked, inconsistent)


def _selection(cohort: Cohort, pages: int | None) -> Selection:
    first, end = cohort.pages[-pages:][0] if pages else cohort.pages[0], cohort.pages[-1] + 1
    segment = np.array([(first * PAGE_SLOTS, (end - first) * PAGE_SLOTS, 0)], SEGMENT)
    return Selection(cohort.name, segment.tobytes())


def _seeds_of(part: Part) -> set[bytes]:
    return {
        seed.to_bytes(8, "little")
        for labels in (labels for of_term in part.labels for labels in of_term)
        for seed in np.unique(
            read_records(labels.runs, run_type(len(labels.channels)))["seed"]
        ).tolist()
    }
