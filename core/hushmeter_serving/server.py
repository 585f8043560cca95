"""Runs an ASGI application in a thread, behind a bounded listener."""

import asyncio
import threading

import uvicorn
from starlette.types import ASGIApp

from hushmeter_serving.http_protocol import BoundedProtocol
from hushmeter_serving.limits import ConnectionLimits
from hushmeter_serving.listener import Listener


class ServerThread:
    def __init__(
        self, app: ASGIApp, listener: Listener, limits: ConnectionLimits, grace_seconds: int = 10
    ) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="error",  # a stranger could fill the log with its warnings
            interface="asgi3",
            lifespan="off",
            ws="none",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=grace_seconds,
        )
        self._listener, self._limits = listener, limits
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def start(self) -> None:
        self._thread.start()

    def ask_to_stop(self) -> None:
        self._server.should_exit = True

    def stop(self) -> None:
        self.ask_to_stop()
        self._thread.join()
        self._listener.close()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    async def _serve(self) -> None:
        serving = asyncio.create_task(self._server.serve(sockets=[]))
        accepting = asyncio.create_task(
            self._listener.serve(lambda: BoundedProtocol(self._server, self._limits))
        )
        while not (self._server.should_exit or serving.done()):
            await asyncio.wait([serving], timeout=0.1)
        accepting.cancel()
        await serving
