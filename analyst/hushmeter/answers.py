"""Sends a plan to the cloud and decrypts the answer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod

import numpy as np

from hushmeter.analyst import Analyst
from hushmeter.masks import mask_sums, seed_ids
from hushmeter_core import words
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InconsistentError
from hushmeter_core.plan import Part, Plan, Reason, Selection, Sums, Term
from hushmeter_core.runs import (
    Integers,
    Records,
    cut,
    ends,
    read_records,
    read_segments,
    run_type,
)

EVERY_ROW = Term()

_READINGS_PER_PASS = 1 << 20

# Consecutive rows of one group. `meter` indexes `Answer.meters`.
ROWS = np.dtype([("meter", "<u4"), ("first", "<u4"), ("count", "<u4"), ("group", "<u4")])


@dataclass
class Answer:
    """For each term, by group: the sum, the readings in it, and the table's rows that they make."""

    sums: dict[Term, list[int]] = field(default_factory=dict)
    readings: dict[Term, Integers] = field(default_factory=dict)
    rows: dict[Term, Integers] = field(default_factory=dict)
    meters: list[tuple[str, str]] = field(default_factory=list)  # cohort, meter
    row_runs: list[Records] = field(default_factory=lambda: [np.zeros(0, ROWS)])
    withheld: dict[tuple[int, Reason], dict[str, int]] = field(
        default_factory=lambda: defaultdict(dict)
    )


def term_bound(term: Term, channels: Mapping[int, Channel]) -> int:
    """The largest magnitude that one reading adds to the term."""
    return prod(channels[factor].magnitude for factor in term.factors)


def ask(analyst: Analyst, plan: Plan, channels: Mapping[int, Channel], *, all_rows: bool) -> Answer:
    """`row_runs` has every row if `all_rows`, and otherwise at least one of each group."""
    reader = _Reader(analyst, plan, all_rows)
    for item in analyst.cloud.answer(plan):
        if isinstance(item, Part):
            reader.read_part(item)
        else:
            for term, sums in zip(plan.terms, item.sums, strict=True):
                if term.factors:
                    reader.decrypt(term, sums, term_bound(term, channels))
    return reader.answer


class _Reader:
    def __init__(self, analyst: Analyst, plan: Plan, all_rows: bool) -> None:
        self._analyst = analyst
        self._plan = plan
        self._all_rows = all_rows
        self._selections = {selection.cohort: selection for selection in plan.selections}
        self._masks = {t: np.zeros((plan.groups, 2), np.uint64) for t in plan.terms if t.factors}
        self.answer = Answer()
        for term in plan.terms:
            readings = self.answer.readings[term] = np.zeros(plan.groups, np.int64)
            self.answer.rows[term] = readings if plan.source == "readings" else readings.copy()

    def read_part(self, part: Part) -> None:
        for term, label_sets in zip(self._plan.terms, part.labels, strict=True):
            for labels in label_sets:
                runs = read_records(labels.runs, run_type(len(labels.channels)))
                seeds = self._analyst.keyring.seeds(seed_ids(runs), self._analyst.cloud)
                for pieces, groups in self._pieces(part, runs):
                    np.add.at(self.answer.readings[term], groups, pieces["count"].astype(np.int64))
                    if term.factors:
                        self._add_masks(term, groups, mask_sums(pieces, labels.channels, seeds))
                    elif self._plan.source == "readings":
                        self._note_rows(term, pieces, groups)
                if self._plan.source == "totals" and not term.factors:
                    for pieces, groups in self._pieces(part, _slots_of_any(runs)):
                        np.add.at(self.answer.rows[term], groups, pieces["count"].astype(np.int64))
                        self._note_rows(term, pieces, groups)
        self.answer.meters += [(part.cohort, meter) for meter in part.meters]
        for withheld in part.withheld:
            self.answer.withheld[withheld.channel, withheld.reason][part.cohort] = withheld.readings

    def decrypt(self, term: Term, sums: Sums, bound: int) -> None:
        values = words.to_ints(words.add(words.from_bytes(sums.a), self._masks[term]))
        counts = self.answer.readings[term].tolist()
        try:
            for group, alpha in sums.alpha.items():
                ciphertext = self._analyst.deployment.public.unpack(alpha)
                values[group] += self._analyst.master.decrypt(ciphertext)
            self.answer.sums[term] = [
                words.checked(value, count * bound)
                for value, count in zip(values, counts, strict=True)
            ]
        except InconsistentError:
            raise InconsistentError(
                "the answer is inconsistent: a sum decrypts to more than its readings' range "
                "allows, so a ciphertext, label or seed in it is wrong. Narrow the query by cohort "
                "and time to find where, and leave that out"
            ) from None

    def _pieces(self, part: Part, runs: Records) -> Iterator[tuple[Records, Integers]]:
        """The runs, cut by the plan's groups, a bounded number of readings at a time."""
        selection: Selection = self._selections[part.cohort]
        if selection.by_meter is None:
            passes = np.cumsum(runs["count"], dtype=np.int64) // _READINGS_PER_PASS
        else:
            passes = runs["meter"].astype(np.int64)
        for chunk in np.split(runs, np.flatnonzero(np.diff(passes)) + 1):
            packed = selection.segments
            if selection.by_meter is not None:
                packed = selection.by_meter[part.meters[chunk["meter"][0]]]
            yield cut(chunk, read_segments(packed, self._plan.groups))

    def _add_masks(self, term: Term, groups: Integers, masks: words.Words) -> None:
        distinct, ranks = np.unique(groups, return_inverse=True)
        totals = words.group_totals(masks, ranks, len(distinct))
        self._masks[term][distinct] = words.add(self._masks[term][distinct], totals)

    def _note_rows(self, term: Term, pieces: Records, groups: Integers) -> None:
        if term != EVERY_ROW:
            return
        rows = np.zeros(len(pieces), ROWS)
        rows["meter"] = pieces["meter"] + len(self.answer.meters)
        rows["first"], rows["count"], rows["group"] = pieces["first"], pieces["count"], groups
        if not self._all_rows:
            rows = rows[np.unique(groups, return_index=True)[1]]
            rows["count"] = 1
        self.answer.row_runs.append(rows)


def _slots_of_any(runs: Records) -> Records:
    """Runs of the slots that any meter's run covers: a cohort's rows in `totals`."""
    runs = runs[np.argsort(runs["first"])]
    reach = np.maximum.accumulate(ends(runs))
    starts = np.flatnonzero(np.append(True, runs["first"][1:] > reach[:-1]))
    merged = runs[starts]
    merged["count"] = reach[np.append(starts[1:], len(runs)) - 1] - merged["first"]
    return merged
