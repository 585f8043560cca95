"""The routes by which multi-key results reach the homes, and their consent the cloud."""

from collections.abc import Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hushmeter_cloud.audit import AuditLog
from hushmeter_cloud.audit_requests import Question, audited
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.multikey.openings_release import Openings
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store_pool import StorePool
from hushmeter_core import messages
from hushmeter_core.multikey.comparison import ComparisonRequest
from hushmeter_core.multikey.petitions import Canvasses, Enquiry, Petition, Replies


class OpeningsApi:
    def __init__(
        self,
        cloud: Cloud,
        openings: Openings,
        stores: StorePool,
        log: AuditLog,
        policy: Callable[[], Policy],
    ) -> None:
        self._cloud, self._key_id = cloud, cloud.deployment.key_id
        self._openings, self._store, self._log, self._policy = openings, stores.borrow, log, policy

    def petition(self, request: Request, body: bytes) -> Response:
        petition = messages.decode(self._key_id, body, Petition)
        summary = self._openings.desk.summary(request.state.caller.name, petition.tickets)
        record = Question(self._log, request, body, "opening", summary)
        record.record(durable=False)
        with record.noting_failure():
            return self._reply(self._openings.petition(petition, record))

    def verdict(self, request: Request, body: bytes) -> Response:
        enquiry = messages.decode(self._key_id, body, Enquiry)
        return self._reply(self._openings.desk.verdict(request.state.caller.name, enquiry))

    def consents(self, request: Request, body: bytes) -> Response:
        replies = messages.decode(self._key_id, body, Replies).replies
        gateway = request.state.caller.gateway
        return self._reply(Canvasses(self._openings.desk.canvass(gateway, replies)))

    def compare(self, request: Request, body: bytes) -> Response:
        from hushmeter_cloud.multikey.openings_compare import compare, outcome_of

        wanted = messages.decode(self._key_id, body, ComparisonRequest)
        with (
            audited(self._log, request, body, "compare", str(wanted), durable=False) as question,
            self._cloud.open_helper() as helper,
            self._store() as store,
        ):
            standings = compare(store, self._policy(), wanted, helper)
            question.detail = outcome_of(standings)
        return self._reply(standings)

    def _reply(self, message: msgspec.Struct) -> Response:
        return Response(messages.encode(self._key_id, message), media_type=messages.MEDIA_TYPE)
