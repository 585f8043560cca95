"""The steps of a query. Each is one plan for the cloud, whose answer fills views for DuckDB."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hushmeter.answers import Answer, term_bound
from hushmeter.result import Withholding
from hushmeter.sql.evaluators import Choice, Task
from hushmeter.sql.refusals import require_degree
from hushmeter.sql.selections import SLOT_BITS
from hushmeter.sql.withheld import ABSENT, withholdings
from hushmeter.sql.workspace import Workspace
from hushmeter_core import words
from hushmeter_core.answer import Reason
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.errors import PolicyError, QueryError
from hushmeter_core.plan import MAX_SUMS, MAX_TERMS, Plan, Term
from hushmeter_core.privacy import Spending


class Step(ABC):
    def __init__(self, workspace: Workspace, plan: Plan, views: Sequence[str], most: int) -> None:
        """`most` is the number of readings that a group can cover."""
        if len(plan.terms) > MAX_TERMS or plan.groups * len(plan.terms) > MAX_SUMS:
            raise QueryError(
                f"the query needs {len(plan.terms)} sums for each of {plan.groups:,} groups, and "
                f"the limits are {MAX_TERMS} a group and {MAX_SUMS:,} in all: ask for a part"
            )
        self._workspace = workspace
        self.plan = plan
        self.views = views
        self._most = most
        ranges = workspace.ranges(plan.series, plan.derived)
        self.magnitudes = {variable: max(-low, high) for variable, (low, high) in ranges.items()}
        require_degree(workspace.abilities, max(len(term.factors) for term in plan.terms))
        bound = most * max(term_bound(term, self.magnitudes) for term in plan.terms)
        workspace.evaluators.require_room(plan, self.magnitudes, most)
        if any(len(term.factors) == 2 for term in plan.terms):
            plan.bits = min(words.bits_for(bound), words.BITS)
        self.rows = Term()
        self.all_rows = False
        self.groups_by: list[str] = []
        self.channels = {c.id for c in workspace.channels.values()}  # that it reports on
        self.answer = Answer()
        self.choice: Choice | None = None
        self.is_decrypted = False

    def run(self, *, dry: bool, spending: Spending | None = None) -> None:
        plan = replace(self.plan, dry=dry, spending=spending)
        if spending:  # the noise's size is not known yet, and a sum must not wrap
            plan.bits = words.BITS
        task = Task(plan, self.magnitudes, self._most, self.rows, self.all_rows)
        self.answer, self.choice = self._workspace.evaluators.answer(task)
        self.is_decrypted = not dry
        absent = any(reason is Reason.ABSENT for _, reason in self.answer.withheld)
        if absent and not any(counts.any() for counts in self.answer.readings.values()):
            raise PolicyError(f"no selected reading can be used: {ABSENT}")
        self._fill_views()

    def withheld(self, catalogue: Catalogue) -> list[Withholding]:
        degree, compares = self.plan.degree, self.plan.compares
        return withholdings(self.answer, catalogue, degree, self.channels, compares=compares)

    def pretend(self) -> None:
        """After a dry run: sums that a later step can be planned from, and divide by."""
        answer = self.answer
        self._use({t: (answer.readings[t] * len(t.factors) ** 2).tolist() for t in answer.sums})

    def shift(self, noise: Mapping[Term, NDArray[np.float64]]) -> None:
        """Have the views show the answer's sums with this added to those that have readings."""
        sums = dict(self.answer.sums)
        for term, offsets in noise.items():
            kept = (offsets * (self.answer.readings[term] > 0)).tolist()
            sums[term] = [value + int(by) for value, by in zip(sums[term], kept, strict=True)]
        self._use(sums)

    @abstractmethod
    def _fill_views(self) -> None: ...

    @abstractmethod
    def _use(self, sums: Mapping[Term, Sequence[int]]) -> None: ...

    def _row_at(self, cell: int) -> tuple[int, int, int]:
        """The group, slot and meter of a row of `_rows_sql`."""
        if cell >= 0:
            run, step = self._first_runs[cell], 0
        else:
            run, step = divmod(-1 - cell, 1 << SLOT_BITS)
        found = self._runs[run]
        return int(found["group"]), int(found["first"]) + step, int(found["meter"])

    def _rows_sql(self, side: int, cell: str) -> str:
        """The answer's rows. A group's first has its number for a cell, the rest negative ones."""
        workspace, answer = self._workspace, self.answer
        runs = self._runs = np.concatenate(answer.row_runs)
        leads = np.full(len(runs), -1)
        groups, firsts = np.unique(runs["group"], return_index=True)
        leads[firsts] = groups
        self._first_runs = np.zeros(self.plan.groups, np.int64)
        self._first_runs[groups] = firsts
        lags = np.array(answer.lags, np.int64)[runs["meter"]] if side else 0
        numbers = workspace.numbers(
            {
                "run": np.arange(len(runs)),
                "id": runs["meter"],
                "start": runs["first"] + lags,
                "size": runs["count"],
                "leads": leads,
            }
        )
        return f"""
            SELECT {"meter, " * (self.plan.source == "readings")} cohort,
                   {workspace.time_of("start + step")} AS ts,
                   CASE WHEN step = 0 AND leads >= 0 THEN leads
                        ELSE -1 - (run << {SLOT_BITS}) - step END AS {cell}
            FROM (SELECT *, unnest(range(size)) AS step FROM {numbers})
            JOIN {workspace.names(answer.partners if side else answer.meters)} USING (id)"""
