"""Tells an observer of each request: its route, its status and how long it took."""

import time
from collections.abc import Callable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

Observer = Callable[[str, int, float], None]


class Observed:
    """An ASGI wrapper. A path that is no route counts as `other`, so callers choose no label."""

    def __init__(self, app: ASGIApp) -> None:
        self.observer: Observer | None = None
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.observer is None or scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status, started = 500, time.monotonic()

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self.observer(route, status, time.monotonic() - started)
