"""The helper's HTTP API. It logs callers, counts and causes, and never a task or an answer."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import islice
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hushmeter_core import messages
from hushmeter_core.errors import HushmeterError
from hushmeter_core.multikey import trips
from hushmeter_helper.admission import Admission, RefusedError
from hushmeter_helper.limits import Limits
from hushmeter_helper.workers import Workers

log = logging.getLogger(__name__)

# Short runs keep every core busy to the end, and let other queries' runs in between.
_RUN_BYTES = 64 << 10
_RUNS_PER_WORKER = 4


class Api:
    """`counts` has the round trips, tasks and failures so far."""

    def __init__(self, folder: Path, key_id: bytes, workers: Workers, limits: Limits) -> None:
        self.counts = Counter(round_trips=0, tasks=0, failures=0)
        self.admission = Admission(folder, key_id, limits)
        self._key_id, self._workers, self._limits = key_id, workers, limits
        routes = [Route(trips.ROUTE, self._tasks, methods=["POST"]), Route("/health", self._health)]
        self.app = Starlette(routes=routes)

    async def _health(self, _request: Request) -> Response:
        return JSONResponse({"status": "ok", "key_id": self._key_id.hex()})

    async def _tasks(self, request: Request) -> ASGIApp:
        async def reply(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                with self.admission.admitted(request):
                    piece = self._piece(await self.admission.body(request))
                    async with aclosing(self._frames(piece)) as frames:
                        response = StreamingResponse(frames, media_type=messages.MEDIA_TYPE)
                        await response(scope, receive, send)
            except RefusedError as refused:
                await self.admission.refuse(request, refused)(scope, receive, send)
            except ClientDisconnect:
                log.info("the cloud left before its answer")

        return reply

    def _piece(self, body: bytes) -> trips.Piece:
        try:
            return trips.decode_piece(self._key_id, body)
        except HushmeterError as error:
            raise RefusedError(400, "malformed", error) from None

    async def _frames(self, piece: trips.Piece) -> AsyncGenerator[bytes, None]:
        """Only a few runs are handed out ahead, so a caller that leaves wastes little."""
        self.counts["round_trips"] += piece.first
        share = sum(map(len, piece.tasks)) // (_RUNS_PER_WORKER * self._workers.at_once)
        waiting = trips.runs(piece.tasks, min(share, _RUN_BYTES))
        started = deque[asyncio.Future[trips.Reply]]()
        try:
            while True:
                for run in islice(waiting, 2 * self._workers.at_once - len(started)):
                    started.append(asyncio.wrap_future(self._workers.submit(run)))
                if not started:
                    return
                await asyncio.wait([started[0]], timeout=self._limits.heartbeat_seconds)
                if not started[0].done():
                    yield trips.HEARTBEAT
                    continue
                reply = started.popleft().result()
                self.counts["tasks"] += len(reply.answers)
                if reply.failure:
                    self.counts["failures"] += 1
                    log.warning("a round trip failed: %s", reply.failure.message)
                yield trips.frame(self._key_id, reply)
                if reply.failure:
                    return
        finally:
            for future in started:
                future.cancel()
