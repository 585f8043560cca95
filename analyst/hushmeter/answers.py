"""Sends a plan to the cloud and decrypts the answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod

import numpy as np

from hushmeter.analyst import Analyst
from hushmeter.masks import mask_sums, seed_ids
from hushmeter_core import words
from hushmeter_core.errors import InconsistentError
from hushmeter_core.plan import Part, Plan, Reason, Selection, Sums, Term
from hushmeter_core.runs import Integers, Records, cut, ends, read_records, read_segments, run_type
from hushmeter_core.words import Words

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
    partners: list[tuple[str, str]] = field(default_factory=list)  # of each, in a self-join
    lags: list[int] = field(default_factory=list)
    row_runs: list[Records] = field(default_factory=lambda: [np.zeros(0, ROWS)])
    withheld: dict[tuple[int, Reason], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )


def term_bound(term: Term, magnitudes: Mapping[int, int]) -> int:
    """The largest magnitude that one row adds to the term."""
    return prod(magnitudes[factor] for factor in term.factors)


def ask(
    analyst: Analyst,
    plan: Plan,
    magnitudes: Mapping[int, int],
    *,
    rows: Term | None = None,
    all_rows: bool = False,
) -> Answer:
    """`row_runs` has the rows of the term `rows`: all, or at least one of each group."""
    reader = Reader(analyst, plan, rows, all_rows=all_rows)
    results = reader.read()
    for index, term in enumerate(plan.terms):
        if plan.dry:
            reader.answer.sums[term] = [0] * plan.groups
        elif term.factors:
            bound = term_bound(term, magnitudes)
            bounds = [count * bound for count in reader.answer.readings[term].tolist()]
            reader.answer.sums[term] = decrypt(analyst, results[index], reader.masks[term], bounds)
    return reader.answer


def decrypt(analyst: Analyst, sums: Sums, masks: Words, bounds: list[int]) -> list[int]:
    values = words.to_ints(words.add(words.from_bytes(sums.a), masks))
    try:
        for group, alpha in sums.alpha.items():
            values[group] += analyst.master.decrypt(analyst.deployment.public.unpack(alpha))
        return [words.checked(value, bound) for value, bound in zip(values, bounds, strict=True)]
    except InconsistentError:
        raise InconsistentError(
            "the answer is inconsistent: a sum decrypts to more than its readings' range "
            "allows, so a ciphertext, label or seed in it is wrong. Narrow the query by cohort "
            "and time to find where, and leave that out"
        ) from None


class Reader:
    """Counts an answer's labels and sums their masks, while the cloud goes on evaluating."""

    def __init__(
        self, analyst: Analyst, plan: Plan, rows: Term | None = None, *, all_rows: bool = False
    ) -> None:
        self._analyst = analyst
        self._plan = plan
        self._rows = rows
        self._all_rows = all_rows
        self.masks = {t: np.zeros((plan.groups, 2), np.uint64) for t in plan.terms if t.factors}
        self.answer = Answer()
        for term in plan.terms:
            readings = self.answer.readings[term] = np.zeros(plan.groups, np.int64)
            self.answer.rows[term] = readings.copy() if plan.source == "totals" else readings

    def read(self) -> list[Sums]:
        selections, results = iter(self._plan.selections), []
        for item in self._analyst.cloud.answer(self._plan):
            if isinstance(item, Part):
                self._read_part(item, next(selections))
            else:
                results = item.sums
        return results

    def _read_part(self, part: Part, selection: Selection) -> None:
        answer, totals = self.answer, self._plan.source == "totals"
        for term, label_sets in zip(self._plan.terms, part.labels, strict=True):
            for labels in label_sets:
                runs = read_records(labels.runs, run_type(len(labels.channels)))
                masked = bool(term.factors) and not self._plan.dry
                ids = seed_ids(runs) if masked else set()
                seeds = self._analyst.keyring.seeds(ids, self._analyst.cloud)
                for pieces, groups in self._pieces(part, selection, runs):
                    np.add.at(answer.readings[term], groups, pieces["count"].astype(np.int64))
                    if masked:
                        masks = mask_sums(pieces, labels.channels, seeds, labels.lags)
                        self._add_masks(term, groups, masks)
                    elif not totals:
                        self._note_rows(term, pieces, groups)
                if totals and not term.factors:
                    for pieces, groups in self._pieces(part, selection, _slots_of_any(runs)):
                        np.add.at(answer.rows[term], groups, pieces["count"].astype(np.int64))
                        self._note_rows(term, pieces, groups)
        answer.meters += [(part.cohort, meter) for meter in part.meters]
        if partner := selection.partner:
            answer.partners += [(partner.cohort, partner.meters[meter]) for meter in part.meters]
            answer.lags += [partner.lag] * len(part.meters)
        for withheld in part.withheld:
            answer.withheld[withheld.channel, withheld.reason][part.cohort] += withheld.readings

    def _pieces(
        self, part: Part, selection: Selection, runs: Records
    ) -> Iterator[tuple[Records, Integers]]:
        """The runs, cut by the plan's groups, a bounded number of readings at a time."""
        if selection.by_meter is None:
            passes = np.cumsum(runs["count"], dtype=np.int64) // _READINGS_PER_PASS
        else:
            passes = runs["meter"].astype(np.int64)
        for chunk in np.split(runs, np.flatnonzero(np.diff(passes)) + 1):
            packed = selection.segments
            if selection.by_meter is not None:
                packed = selection.by_meter[part.meters[chunk["meter"][0]]]
            yield cut(chunk, read_segments(packed, self._plan.groups))

    def _add_masks(self, term: Term, groups: Integers, masks: Words) -> None:
        distinct, ranks = np.unique(groups, return_inverse=True)
        totals = words.group_totals(masks, ranks, len(distinct))
        self.masks[term][distinct] = words.add(self.masks[term][distinct], totals)

    def _note_rows(self, term: Term, pieces: Records, groups: Integers) -> None:
        if term != self._rows:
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
