"""What a request passes before the helper works on it: its deployment, its token and its size."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hushmeter_core import messages
from hushmeter_core.errors import (
    FormatError,
    HushmeterError,
    PolicyError,
    UnavailableError,
    WrongKeyError,
)
from hushmeter_core.multikey.trips import DEPLOYMENT_HEADER
from hushmeter_helper.credentials import Credentials
from hushmeter_helper.limits import Limits

log = logging.getLogger(__name__)

_LOG_SECONDS = 60  # a stranger could fill the log
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class RefusedError(Exception):
    def __init__(self, status: int, cause: str, error: HushmeterError) -> None:
        self.status, self.cause, self.error = status, cause, error


class Admission:
    """For the server's own thread. `refusals` are counted by cause."""

    def __init__(self, folder: Path, key_id: bytes, limits: Limits) -> None:
        self.refusals, self.at_work = Counter[str](), 0
        self._folder, self._key_id, self._limits = folder, key_id, limits
        self._logged: dict[str, float] = {}

    @contextmanager
    def admitted(self, request: Request) -> Iterator[None]:
        if request.headers.get(DEPLOYMENT_HEADER, self._key_id.hex()) != self._key_id.hex():
            other = WrongKeyError(
                f"it serves another deployment, with the key {self._key_id.hex()}: give the cloud "
                "its own helper's invitation, with `hushmeter helper join`"
            )
            raise RefusedError(409, "deployment", other)
        self._check_token(request.headers.get("authorization", "").removeprefix("Bearer "))
        if self.at_work >= self._limits.requests_at_once:
            busy = UnavailableError(f"it is at work on {self.at_work} requests: try again later")
            raise RefusedError(429, "busy", busy)
        self.at_work += 1
        try:
            yield
        finally:
            self.at_work -= 1

    async def body(self, request: Request) -> bytes:
        most, body = self._limits.request_bytes, bytearray()
        try:
            if int(request.headers.get("content-length", 0)) <= most:
                async with asyncio.timeout(self._limits.body_seconds):
                    async for chunk in request.stream():
                        body += chunk
                        if len(body) > most:
                            break
                    else:
                        return bytes(body)
        except TimeoutError:
            slow = UnavailableError("the request came too slowly: check the network, and ask again")
            raise RefusedError(408, "slow", slow) from None
        large = FormatError(
            f"the request is over its limit of {most:,} bytes: compute on fewer values at once, "
            "or have its operator raise `hushmeter helper --request-mib`"
        )
        raise RefusedError(413, "size", large)

    def refuse(self, request: Request, refused: RefusedError) -> Response:
        self.refusals[refused.cause] += 1
        if time.monotonic() >= self._logged.get(refused.cause, 0):
            self._logged[refused.cause] = time.monotonic() + _LOG_SECONDS
            peer = request.client.host if request.client else "a caller"
            log.warning("refused %s: %s", peer, refused.error)
        body = msgspec.json.encode(messages.failure_from(refused.error))
        return Response(body, refused.status, _HEADERS.get(refused.status), "application/json")

    def _check_token(self, token: str) -> None:
        """Read afresh for each request, so that a token stops working as soon as it is revoked."""
        try:
            known = Credentials.read(self._folder).find(token)
        except (HushmeterError, OSError):
            lost = "it cannot read its credentials: have its operator run `hushmeter check`"
            raise RefusedError(503, "credentials", UnavailableError(lost)) from None
        if known is None:
            unknown = PolicyError(
                "it does not know this token: have its operator approve the cloud's request with "
                "`hushmeter helper approve`"
            )
            raise RefusedError(401, "token", unknown)
        if known.revoked is not None:
            revoked = PolicyError(
                f"the credential {known.name} was revoked: at the cloud, ask for another with "
                "`hushmeter helper request`"
            )
            raise RefusedError(401, "revoked", revoked)
