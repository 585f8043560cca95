"""Sends a plan to the cloud and decrypts the answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod

import numpy as np
from msgspec.structs import replace

from hushmeter.analyst import Analyst
from hushmeter.decryption import decrypt
from hushmeter.masks import count_by_group, group_mask_sums, seed_ids
from hushmeter.unpacking import unpack_terms
from hushmeter_core.answer import Labels, Part, Reason, Results, Sums
from hushmeter_core.errors import FormatError
from hushmeter_core.lattice.wire import Output, Wanted
from hushmeter_core.plan import Plan, Selection, Term
from hushmeter_core.privacy import Noise, noise_bound
from hushmeter_core.runs import Integers, Records, cut, ends, read_records, read_segments, run_type

# Consecutive rows of one group. `meter` indexes `Answer.meters`.
ROWS = np.dtype([("meter", "<u4"), ("first", "<u4"), ("count", "<u4"), ("group", "<u4")])


@dataclass
class Answer:
    """For each term, by group: the sum, the readings in it, and the table's rows that they make."""

    sums: dict[Term, list[int]] = field(default_factory=dict)
    readings: dict[Term, Integers] = field(default_factory=dict)
    rows: dict[Term, Integers] = field(default_factory=dict)
    cohorts: set[str] = field(default_factory=set)  # those with a reading that counts
    meters: list[tuple[str, str]] = field(default_factory=list)  # cohort, meter
    partners: list[tuple[str, str]] = field(default_factory=list)  # of each, in a self-join
    lags: list[int] = field(default_factory=list)
    row_runs: list[Records] = field(default_factory=lambda: [np.zeros(0, ROWS)])
    withheld: dict[tuple[int, Reason], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    noise: Noise | None = None
    scales: dict[Term, float] = field(default_factory=dict)  # of the noise in each sum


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
    reader.read()
    return decrypted(analyst, plan, reader, magnitudes)


def decrypted(
    analyst: Analyst, plan: Plan, reader: "Reader", magnitudes: Mapping[int, int]
) -> Answer:
    """The reader's answer, with the sums that came in its results."""
    answer, terms = reader.answer, [term for term in plan.terms if reader.is_in_results(term)]
    if plan.dry:
        answer.sums = {term: [0] * plan.groups for term in plan.terms}
        return answer
    counts = {term: answer.readings[term].tolist() for term in terms}
    bounds = {}
    for term in terms:
        bound, noise = term_bound(term, magnitudes), noise_bound(answer.scales.get(term, 0))
        bounds[term] = [(n if term.reduce == "sum" else 1) * bound + noise for n in counts[term]]
    if reader.has_masks:
        answer.sums = {
            term: decrypt(analyst, sums, reader.masks[term], bounds[term], plan.bits)
            for term, sums in zip(plan.terms, reader.results.sums, strict=True)
            if term in bounds
        }
    else:
        answer.sums = unpack_terms(analyst, plan, reader.results, counts, bounds)
    for term in terms if answer.noise else ():  # a sum of no readings is known to be 0
        pairs = zip(answer.sums[term], counts[term], strict=True)
        answer.sums[term] = [value if count else 0 for value, count in pairs]
    return answer


class Reader:
    """Counts an answer's labels and sums any masks, while the cloud goes on evaluating."""

    def __init__(
        self, analyst: Analyst, plan: Plan, rows: Term | None = None, *, all_rows: bool = False
    ) -> None:
        self._analyst = analyst
        self._plan = replace(plan, opening=analyst.opening) if analyst.opening else plan
        self._rows = rows
        self._all_rows = all_rows
        self._has_row = np.zeros(plan.groups, np.bool_)
        self.has_masks = analyst.deployment.engine == "labhe"
        masked = [term for term in plan.terms if self.is_in_results(term) and self.has_masks]
        self.masks = {term: np.zeros((plan.groups, 2), np.uint64) for term in masked}
        self.results = Results([])
        self.answer = Answer()
        for term in plan.terms:
            readings = self.answer.readings[term] = np.zeros(plan.groups, np.int64)
            self.answer.rows[term] = readings.copy() if plan.source == "totals" else readings

    def is_in_results(self, term: Term) -> bool:
        return bool(term.factors)

    def read(self) -> list[Sums]:
        selections = iter(self._plan.selections)
        for item in self._analyst.cloud.answer(self._plan):
            if isinstance(item, Part):
                self._read_part(item, next(selections))
            elif isinstance(item, Output | Wanted):
                self._read_lattice(item)
            else:
                self.results, self.answer.noise = item, item.noise
                if item.noise:
                    self.answer.scales = dict(zip(self._plan.terms, item.noise.scales, strict=True))
        return self.results.sums

    def _read_lattice(self, _: Output | Wanted) -> None:
        raise FormatError("the cloud sent lattice sums that were not asked for: check its version")

    def _read_part(self, part: Part, selection: Selection) -> None:
        answer = self.answer
        segments = {
            meter: read_segments(packed, self._plan.groups)
            for meter, packed in (selection.by_meter or {"": selection.segments}).items()
        }
        checked: dict[tuple[bytes, int], Records] = {}  # terms often cover the same rows
        for term, label_sets in zip(self._plan.terms, part.labels, strict=True):
            for labels in label_sets:
                if (key := (labels.runs, len(labels.channels))) not in checked:
                    checked[key] = read_records(labels.runs, run_type(len(labels.channels)))
                self._read_labels(part, segments, term, labels, checked[key])
        if any(len(runs) for runs in checked.values()):
            answer.cohorts.add(part.cohort)
        answer.meters += [(part.cohort, meter) for meter in part.meters]
        if partner := selection.partner:
            answer.partners += [(partner.cohort, partner.meters[meter]) for meter in part.meters]
            answer.lags += [partner.lag] * len(part.meters)
        for withheld in part.withheld:
            answer.withheld[withheld.channel, withheld.reason][part.cohort] += withheld.readings

    def _read_labels(
        self, part: Part, by_meter: Mapping[str, Records], term: Term, labels: Labels, runs: Records
    ) -> None:
        masked = term in self.masks and not self._plan.dry
        seeds = self._analyst.keyring.seeds(seed_ids(runs), self._analyst.cloud) if masked else {}
        for some, segments in _with_segments(part, by_meter, runs):
            count_by_group(self.answer.readings[term], some, segments)
            if masked:
                group_mask_sums(
                    self.masks[term], some, segments, labels.channels, seeds, labels.lags
                )
            if self._plan.source == "totals" and not term.factors:
                some = _reaching_further(some)
                count_by_group(self.answer.rows[term], some, segments)
            if term == self._rows:
                self._note_rows(some, segments)

    def _note_rows(self, runs: Records, segments: Records) -> None:
        if not self._all_rows:
            if self._has_row.all():
                return
            runs = _reaching_further(runs)
        pieces, groups = cut(runs, segments)
        rows = np.zeros(len(pieces), ROWS)
        rows["meter"] = pieces["meter"] + len(self.answer.meters)
        rows["first"], rows["count"], rows["group"] = pieces["first"], pieces["count"], groups
        if not self._all_rows:
            rows = rows[np.unique(groups, return_index=True)[1]]
            rows = rows[~self._has_row[rows["group"]]]
            rows["count"], self._has_row[rows["group"]] = 1, True
        self.answer.row_runs.append(rows)


def _with_segments(
    part: Part, by_meter: Mapping[str, Records], runs: Records
) -> Iterator[tuple[Records, Records]]:
    """No meter has the empty name, which stands for all of them."""
    if "" in by_meter:
        yield runs, by_meter[""]
    else:
        for some in np.split(runs, np.flatnonzero(np.diff(runs["meter"])) + 1):
            yield some, by_meter[part.meters[some["meter"][0]]]


def _reaching_further(runs: Records) -> Records:
    """Parts of the runs that together cover each of their slots once."""
    runs = runs.take(runs["first"].argsort())
    stops = ends(runs)
    starts = np.maximum(runs["first"], np.append(0, np.maximum.accumulate(stops)[:-1]))
    runs["first"], runs["count"] = starts, np.maximum(stops - starts, 0)
    return runs[runs["count"] > 0]
