"""Uvicorn's protocol over httptools, which parses in C but would wait and gather without end."""

import asyncio

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hushmeter_serving.limits import ConnectionLimits

MAX_HEAD_BYTES = 64 << 10


class BoundedProtocol(HttpToolsProtocol):
    """Hangs up on a peer whose headers do not end, or that leaves its answer unread.

    The time for headers runs from the last answer, so it also ends a body that was refused.
    """

    def __init__(self, server: uvicorn.Server, limits: ConnectionLimits) -> None:
        super().__init__(server.config, server.server_state, {})
        self._limits = limits
        self._head_bytes = 0
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start("head", self._limits.head_seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel("head")
        self._cancel("reader")
        super().connection_lost(exc)

    def on_headers_complete(self) -> None:
        self._cancel("head")
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline and "reader" not in self._timers:
            self._start("head", self._limits.head_seconds)
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._start("reader", self._limits.reader_seconds)
        super().pause_writing()

    def resume_writing(self) -> None:
        self._cancel("reader")
        if self.cycle is None or self.cycle.response_complete:
            self._start("head", self._limits.head_seconds)
        super().resume_writing()

    def _start(self, name: str, seconds: int) -> None:
        self._cancel(name)
        self._timers[name] = self.loop.call_later(seconds, self.transport.abort)

    def _cancel(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
