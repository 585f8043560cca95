"""Answers a plan: on record first, then checked, evaluated, and paid for before its sums leave."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from itertools import chain

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from hushmeter_cloud import audit_summaries
from hushmeter_cloud.audit import AuditLog
from hushmeter_cloud.audit_requests import Question
from hushmeter_cloud.budget import Accountant
from hushmeter_cloud.evaluator import Evaluate
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.guard import expected, owner_of
from hushmeter_cloud.multikey.openings_release import Openings
from hushmeter_cloud.plans import check_plan
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store_pool import StorePool
from hushmeter_cloud.survey import Tally
from hushmeter_core import messages
from hushmeter_core.answer import Part, Results
from hushmeter_core.channels import Channel
from hushmeter_core.errors import HushmeterError
from hushmeter_core.lattice.wire import Output, Wanted
from hushmeter_core.plan import Plan

_QUICK_SECONDS = 0.05
_RECEIPT_BYTES = 32  # by which settling may lengthen an answer


class Queries:
    def __init__(self, cloud: Cloud, evaluate: Evaluate, stores: StorePool, log: AuditLog) -> None:
        self._deployment, self._key_id = cloud.deployment, cloud.deployment.key_id
        self._limits = cloud.limits
        self._evaluate = evaluate
        self._store = stores.borrow
        self._log = log
        self.accountant = Accountant(log)
        self.openings = Openings(cloud, stores)

    def answer(self, policy: Policy, request: Request, body: bytes) -> Response:
        plan = messages.decode(self._key_id, body, Plan)
        with self._store() as store:
            channels = store.channels()
            summary = audit_summaries.of_plan(self._deployment, channels, plan)
            question = Question(self._log, request, body, "query", summary)
            question.record(durable=False)
            with question.noting_failure():
                check_plan(store, policy, plan)
                self.openings.check(plan)
                self._limits.check_answer(plan)
                if policy.privacy and plan.spending and plan.discloses_readings:
                    self.accountant.check(policy.privacy, plan.spending)
        items = self._items(policy, plan, question, channels, owner_of(request))
        ready = list[bytes]()
        # Streaming costs a change of thread an item, which is most of a sum from roll-ups.
        quick = all(len(term.factors) < 2 for term in plan.terms)
        deadline = time.monotonic() + quick * _QUICK_SECONDS
        while time.monotonic() < deadline:
            if (item := next(items, None)) is None:
                return Response(b"".join(ready), media_type=messages.MEDIA_TYPE)
            ready.append(item)
        return StreamingResponse(chain(ready, items), media_type=messages.MEDIA_TYPE)

    def _items(
        self,
        policy: Policy,
        plan: Plan,
        question: Question,
        channels: Sequence[Channel],
        owner: str,
    ) -> Iterator[bytes]:
        withheld, size, settled, wanted = Tally(), 0, False, audit_summaries.WantedCount()
        try:
            with self._store() as store, store.transaction(write=False):
                for item in self._evaluate(store, policy, plan, owner):
                    if isinstance(item, Results):
                        self.openings.hold(question.caller, plan, channels, item)
                    data = messages.encode_item(self._key_id, item)
                    # The guard would cut it off too, but only after it had been paid for.
                    if (size := size + len(data)) + _RECEIPT_BYTES > self._limits.answer_bytes:
                        raise self._limits.answer_too_large()
                    if isinstance(item, Part):
                        for each in item.withheld:
                            withheld[each.channel, each.reason] += each.readings
                    elif settled:  # sums have left, whatever is wanted now
                        pass
                    elif isinstance(item, Wanted):
                        wanted.add(item)
                    elif isinstance(item, Results) and item.wanted:
                        wanted.add(item.wanted)
                        question.detail = wanted.summary()
                        question.answered()
                    else:  # before the first sums leave
                        question.detail = audit_summaries.of_withheld(channels, withheld)
                        settled = True
                        if isinstance(item, Output):
                            question.answered()
                        else:
                            self._settle(policy, plan, question, item)
                            data = messages.encode_item(self._key_id, item) if item.noise else data
                    yield data
        except (HushmeterError, sqlite3.Error) as error:
            question.failed(failure := expected(error))
            yield messages.encode_item(self._key_id, messages.failure_from(failure))

    def _settle(self, policy: Policy, plan: Plan, question: Question, results: Results) -> None:
        if policy.privacy and results.noise:
            spending = None if plan.dry else plan.spending
            results.noise = self.accountant.settle(
                question, policy.privacy, spending, results.noise
            )
        else:
            question.answered()
