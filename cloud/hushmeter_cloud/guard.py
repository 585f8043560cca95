"""What every request passes through: who asks, how much and how often."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hushmeter_cloud.audit import AuditLog, Event
from hushmeter_cloud.credentials import Caller, Role, identify, revoked_name
from hushmeter_cloud.departures import forget_caller, watching_caller
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.limits import Limits
from hushmeter_cloud.rates import Rates
from hushmeter_cloud.refusals import TurnAwayError, refuse, too_many, unknown_token
from hushmeter_cloud.refusals import expected as expected
from hushmeter_cloud.store_pool import StorePool
from hushmeter_cloud.turned_away import ROUND_SECONDS, TurnedAway
from hushmeter_core import messages
from hushmeter_core.errors import FormatError, HushmeterError, PolicyError, UnavailableError

Handler = Callable[[Request, bytes], Response]

_QUERIES = "/v1/queries"
_COSTLY = (_QUERIES, "/v1/forecasts", "/v1/openings", "/v1/comparisons")
_DROPPABLE = (*_COSTLY, "/v1/bills")  # of no use to anyone but their caller
_BODY_LIMITS = {
    _QUERIES: "plan_bytes",
    "/v1/batches": "batch_bytes",
    "/v1/forecasts": "plan_bytes",
    "/v1/lifts": "lift_bytes",
}


class Guard:
    """A handler finds who asks in `request.state.caller`, and borrows from `stores`."""

    def __init__(self, cloud: Cloud, audit: AuditLog) -> None:
        self._audit = audit
        self.stores = StorePool(cloud)
        # Apart, so that no handler's unfinished read can hide that a token was revoked.
        self._token_stores = StorePool(cloud)
        self._keeper: asyncio.Task[None] | None = None
        self._key_id = cloud.deployment.key_id
        self._limits = limits = cloud.limits
        self._callers = _rates(limits, limits.requests_per_second)
        self._strangers = _rates(limits, limits.anonymous_per_second)
        self._turned_away = TurnedAway(audit)
        self._running = Counter[object]()

    def endpoint(
        self, roles: Sequence[Role], handler: Handler
    ) -> Callable[[Request], Awaitable[ASGIApp]]:
        """Check the caller before reading its body, and turn expected errors into refusals."""

        async def guarded(request: Request) -> ASGIApp:
            self._keeper = self._keeper or asyncio.create_task(self._keep_stores())
            is_query = request.scope["path"] in _COSTLY
            forget_caller()
            try:
                caller = self._admit(request, roles)
                with ExitStack() as places:
                    self._take_place(places, caller, "requests_at_once")
                    if is_query:
                        self._take_place(places, _QUERIES, "queries_at_once")
                    body = await self._body(request)
                    if request.scope["path"] in _DROPPABLE:
                        places.enter_context(watching_caller(request.receive))
                    response = await run_in_threadpool(handler, request, body)
                    if is_query:
                        self._bound(response)
                    return _holding(places.pop_all(), response)
            except TurnAwayError as refused:
                await self._record(request, refused)
                return refused.response
            except ClientDisconnect:
                return Response(status_code=400)
            except (HushmeterError, sqlite3.Error) as error:
                return refuse(expected(error))

        return guarded

    def _admit(self, request: Request, roles: Sequence[Role]) -> Caller:
        """A flood from an address never shuts out a caller there that has a token."""
        token = _token(request)
        # An indexed read, which no writer holds up, is quicker than a change of thread.
        with self._token_stores.borrow() as store:
            request.state.caller = caller = identify(store, token)
            request.state.revoked = revoked = None if caller else revoked_name(store, token)
        if caller is None:
            if wait := self._strangers.wait(_address(request.scope)):
                raise too_many(self._limits, "anonymous_per_second", wait)
            raise unknown_token(revoked)
        if wait := self._callers.wait(caller):
            raise too_many(self._limits, "requests_per_second", wait)
        if caller.role not in roles:
            wrong = f"this route is not for the {caller.role} role: use the {roles[0]} role's token"
            raise TurnAwayError(403, PolicyError(wrong))
        return caller

    async def _record(self, request: Request, refused: TurnAwayError) -> None:
        caller, status = request.state.caller, refused.response.status_code
        name, role = (caller.name, caller.role.value) if caller else (request.state.revoked, "")
        route, peer = f"{request.method} {request.scope['path']}", _address(request.scope)
        event = Event(name or "(unknown)", role, peer, "access", route, "refused", str(refused))
        if self._turned_away.is_first(event, status):
            await run_in_threadpool(self._turned_away.record, [event])

    def _take_place(self, places: ExitStack, holder: object, limit: str) -> None:
        if self._running[holder] >= getattr(self._limits, limit):
            raise too_many(self._limits, limit, 1)
        self._running[holder] += 1
        places.callback(self._running.subtract, [holder])

    async def _body(self, request: Request) -> bytes:
        limits, name = self._limits, _BODY_LIMITS.get(request.scope["path"], "request_bytes")
        most, size, chunks = getattr(limits, name), 0, list[bytes]()
        try:
            if int(request.headers.get("content-length", 0)) <= most:
                async with asyncio.timeout(limits.body_seconds):
                    async for chunk in request.stream():
                        chunks.append(chunk)
                        if (size := size + len(chunk)) > most:
                            break
                    else:
                        return b"".join(chunks)
        except TimeoutError:
            slow = limits.exceeded("the request's time", "body_seconds", "send it again")
            raise TurnAwayError(408, UnavailableError(slow)) from None
        raise TurnAwayError(413, FormatError(limits.exceeded("the request", name, "send less")))

    def _bound(self, answer: Response) -> None:
        if isinstance(answer, StreamingResponse):
            answer.body_iterator = self._bounded(answer.body_iterator)
        elif len(answer.body) > self._limits.answer_bytes:
            raise self._limits.answer_too_large()

    async def _bounded(
        self, items: AsyncIterable[str | bytes | memoryview]
    ) -> AsyncIterator[str | bytes | memoryview]:
        room = self._limits.answer_bytes
        async for item in items:
            if (room := room - len(item)) < 0:
                failure = messages.failure_from(self._limits.answer_too_large())
                yield messages.encode_item(self._key_id, failure)
                return
            yield item

    async def _keep_stores(self) -> None:
        """Cancelled as the server's loop ends, whether or not the server sends lifespan events."""
        try:
            while True:
                await asyncio.sleep(ROUND_SECONDS)
                await run_in_threadpool(self._turned_away.record, self._turned_away.end_round())
        finally:
            self._turned_away.record(self._turned_away.end_round())
            self.stores.close()
            self._token_stores.close()
            self._audit.close()


def owner_of(request: Request) -> str:
    """Stands for the caller's token. A credential's name would pass to its replacement."""
    return messages.token_digest(_token(request))[:16].hex()


def _token(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def limit_open_routes(app: ASGIApp, limits: Limits) -> ASGIApp:
    """Routes outside the API take no token, so their rate is counted by address."""
    rates = _rates(limits, limits.anonymous_per_second)

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        wait = 0 if scope["path"].startswith("/v1/") else rates.wait(_address(scope))
        reply = too_many(limits, "anonymous_per_second", wait).response if wait else app
        await reply(scope, receive, send)

    return limited


def _holding(places: ExitStack, response: Response) -> ASGIApp:
    """A request keeps its places until its answer has left, or its caller has."""

    async def reply(scope: Scope, receive: Receive, send: Send) -> None:
        with places:
            await response(scope, receive, send)

    return reply


def _rates(limits: Limits, per_second: int) -> Rates:
    return Rates(per_second, per_second * limits.burst_seconds)


def _address(scope: Scope) -> str:
    return str((scope.get("client") or ("",))[0])
