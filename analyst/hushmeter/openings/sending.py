"""Asks a query without reading any of its sums, so that they can all be opened together."""

import dataclasses
import logging
from collections.abc import Iterator

from msgspec.structs import replace

from hushmeter.analyst import Analyst
from hushmeter.client import CloudClient
from hushmeter.openings.petitioning import Petitioner
from hushmeter.openings.result_file import QueryRecord, ResultFile, StepRecord
from hushmeter.openings.stand_ins import DependentStepError, Rehearsal, StandIn, plan_digest
from hushmeter.result import Result
from hushmeter.sql.allowance import Allowance, wanted_epsilon
from hushmeter.sql.databases import Databases
from hushmeter.sql.engine import Query, open_query
from hushmeter.sql.syntax import without_explain
from hushmeter_core.answer import Part, Results
from hushmeter_core.errors import QueryError
from hushmeter_core.multikey.opening import Delivery, Opening
from hushmeter_core.plan import Plan

log = logging.getLogger(__name__)


class Sender:
    def __init__(
        self, analyst: Analyst, databases: Databases, petitioner: Petitioner, epsilon: object
    ) -> None:
        self._analyst, self._databases, self._epsilon = analyst, databases, epsilon
        self._petitioner, self._opening = petitioner, petitioner.opening

    def explain(self, sql: str) -> Result:
        """It asks no home."""
        query, plan = self._rehearse(Rehearsal(self._analyst.cloud), without_explain(sql)[0])
        if not query.steps:
            return plan
        reader = self._opening.recipient.name if self._opening.recipient else "each home"
        rows = [(step, about.replace("analyst", reader), detail) for step, about, detail in plan]
        if self._opening.needs_approval:
            rows.append((rows[-1][0], "consent", "nothing opens unless every meter approves"))
        return dataclasses.replace(plan, rows=rows)

    def seal(self, sql: str) -> ResultFile:
        if without_explain(sql)[1]:
            raise QueryError("EXPLAIN has no result to deliver: use --dry-run in its place")
        public = Rehearsal(self._analyst.cloud)
        query, _ = self._rehearse(public, sql)
        if query.is_tentative:
            raise DependentStepError
        steps = list(self._evaluate(query))
        held = [step.results.delivery for step in steps if step.results.delivery]
        if self._opening.goes_to_homes and not held:
            raise QueryError(
                "the query sums no reading, so nothing of it is encrypted for the homes: select "
                "some, or ask without --to and --joint"
            )
        if held and self._opening.way != "deliver":
            released = iter(self._petitioner.release(held))
            for step in steps:
                step.results.delivery = step.results.delivery and next(released)
        record = QueryRecord(
            sql,
            self._opening,
            None if self._epsilon is None else str(self._epsilon),
            query.workspace.clock,
            query.catalogue,
            public.catalogues.get(True),
            public.contents,
            steps,
        )
        return ResultFile(self._analyst.deployment, record)

    def disclose(self, sql: str) -> Result:
        """To the analyst, with the homes' consent."""
        if without_explain(sql)[1]:
            return self.explain(sql)
        try:
            return self.seal(sql).open_with(self._analyst.key)
        except DependentStepError:
            log.warning(
                "A step of this query is planned from an earlier step's result, so the homes are "
                "asked once for each step. What an approved step gave stays known."
            )

        def opens(held: Delivery) -> list[int]:
            return self._analyst.open(*self._petitioner.release([held]))

        asker = StandIn(self._analyst.deployment, self._analyst.cloud, self._opening, opens)
        with open_query(asker, self._databases, self._epsilon) as query:
            return query.run(sql)

    def _rehearse(self, public: Rehearsal, sql: str) -> tuple[Query, Result]:
        planner = StandIn(self._analyst.deployment, public, self._opening, _opens_nothing)
        with open_query(planner, self._databases, self._epsilon) as query:
            return query, query.run(f"EXPLAIN {sql}")

    def _evaluate(self, query: Query) -> Iterator[StepRecord]:
        plans, budget, allowance = [s.plan for s in query.steps], query.catalogue.budget, None
        if budget:
            paid = sum(plan.degree > 0 for plan in plans)
            allowance = Allowance(budget, wanted_epsilon(budget, self._epsilon), paid)
            allowance.announce()
        for plan in plans:
            spending = allowance.next_step() if allowance and plan.degree else None
            step = _record(self._analyst.cloud, replace(plan, spending=spending), self._opening)
            if allowance and step.results.noise:
                allowance.note(step.results.noise)
            yield step


def _record(cloud: CloudClient, plan: Plan, opening: Opening) -> StepRecord:
    items = list(cloud.answer(replace(plan, dry=False, opening=opening)))
    (results,) = (item for item in items if isinstance(item, Results))
    return StepRecord(
        plan_digest(plan), [each for each in items if isinstance(each, Part)], results
    )


def _opens_nothing(_delivery: Delivery) -> list[int]:
    raise DependentStepError
