"""The routes by which an analyst chooses the lattice evaluator, and supplies it."""

from collections.abc import Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hushmeter_cloud import audit_summaries as summaries
from hushmeter_cloud.audit import AuditLog
from hushmeter_cloud.audit_requests import audited
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.forecast import forecast
from hushmeter_cloud.guard import owner_of
from hushmeter_cloud.lattice.offer import require_offer
from hushmeter_cloud.plans import check_plan
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.store_pool import StorePool
from hushmeter_core import messages
from hushmeter_core.errors import QueryError
from hushmeter_core.lattice.wire import Lifted, Upload
from hushmeter_core.plan import Plan

TakeUpload = Callable[[Store, Upload, str], Lifted]


class LatticeApi:
    def __init__(
        self,
        cloud: Cloud,
        take: TakeUpload,
        stores: StorePool,
        log: AuditLog,
        policy: Callable[[], Policy],
    ) -> None:
        self._deployment, self._key_id = cloud.deployment, cloud.deployment.key_id
        self._take, self._store, self._log, self._policy = take, stores.borrow, log, policy

    def forecasts(self, request: Request, body: bytes) -> Response:
        plan, policy = messages.decode(self._key_id, body, Plan), self._policy()
        with self._store() as store:
            summary = summaries.of_plan(self._deployment, store.channels(), plan)
            with audited(self._log, request, body, "forecast", summary, durable=False):
                if plan.lattice or self._deployment.engine != "labhe":
                    raise QueryError("a forecast is for a labhe plan that has no `lattice`")
                check_plan(store, policy, plan)
                with store.transaction(write=False):
                    return self._reply(forecast(store, policy, plan))

    def lifts(self, request: Request, body: bytes) -> Response:
        upload = messages.decode(self._key_id, body, Upload)
        summary = summaries.of_upload(upload)
        with audited(self._log, request, body, "lift", summary, durable=False) as question:
            require_offer(self._deployment, self._policy())
            # An erasure waits for this reader before it clears the cache.
            with self._store() as store, store.transaction(write=False):
                lifted = self._take(store, upload, owner_of(request))
            question.detail = summaries.of_lifted(lifted)
        return self._reply(lifted)

    def _reply(self, message: msgspec.Struct) -> Response:
        return Response(messages.encode(self._key_id, message), media_type=messages.MEDIA_TYPE)
