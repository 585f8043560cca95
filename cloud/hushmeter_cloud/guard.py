"""What every request passes through: who asks, how much, and how a refusal is worded."""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable, Sequence

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from hushmeter_cloud.folder import Cloud, Role, identify
from hushmeter_cloud.store_pool import StorePool
from hushmeter_core import messages
from hushmeter_core.errors import (
    FormatError,
    HushmeterError,
    PolicyError,
    UnavailableError,
    WrongKeyError,
)

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 256 << 20

Handler = Callable[[Request, bytes], Response]

_STATUS = {PolicyError: 403, WrongKeyError: 409, UnavailableError: 503}


class Guard:
    """A handler finds who asks in `request.state.caller`, and borrows from `stores`."""

    def __init__(self, cloud: Cloud) -> None:
        self.stores = StorePool(cloud)
        # Apart, so that no handler's unfinished read can hide that a token was revoked.
        self._token_stores = StorePool(cloud)
        self._keeper: asyncio.Task[None] | None = None

    def endpoint(
        self, roles: Sequence[Role], handler: Handler
    ) -> Callable[[Request], Awaitable[Response]]:
        """Check the caller before reading its body, and turn expected errors into refusals."""

        async def guarded(request: Request) -> Response:
            self._keeper = self._keeper or asyncio.create_task(self._keep_stores())
            token = request.headers.get("authorization", "").removeprefix("Bearer ")
            try:
                # One indexed read, which no writer holds up, is quicker than a change of thread.
                with self._token_stores.borrow() as store:
                    request.state.caller = caller = identify(store, token)
                if caller is None:
                    unknown = "the cloud does not know this token: use one of its own deployment"
                    return _refuse(PolicyError(unknown), 401)
                if caller.role not in roles:
                    raise PolicyError(
                        f"this route is not for the {caller.role} role: "
                        f"use the {roles[0]} role's token"
                    )
                body = bytearray()
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        large = f"the request is over {MAX_BODY_BYTES >> 20} MiB: ask for less"
                        return _refuse(FormatError(large), 413)
                return await run_in_threadpool(handler, request, bytes(body))
            except ClientDisconnect:
                return Response(status_code=400)
            except (HushmeterError, sqlite3.Error) as error:
                return _refuse(expected(error))

        return guarded

    async def _keep_stores(self) -> None:
        """Cancelled as the server's loop ends, whether or not the server sends lifespan events."""
        try:
            await asyncio.Event().wait()
        finally:
            self.stores.close()
            self._token_stores.close()


def expected(error: HushmeterError | sqlite3.Error) -> HushmeterError:
    if isinstance(error, HushmeterError):
        return error
    log.error("the store failed: %s", error)
    return UnavailableError(f"the cloud's store failed ({error}): check its disk, or restore it")


def _refuse(error: HushmeterError, status: int | None = None) -> Response:
    body = msgspec.json.encode(messages.failure_from(error))
    return Response(body, status or _STATUS.get(type(error), 400), media_type="application/json")
