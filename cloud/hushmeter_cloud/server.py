"""Runs the cloud's API on loopback."""

import socket
import threading
from pathlib import Path
from typing import Self

import uvicorn

from hushmeter_cloud.api import build_app
from hushmeter_cloud.evaluator import evaluate
from hushmeter_cloud.folder import Cloud
from hushmeter_core.errors import UnavailableError


class Server:
    """A context manager. Connections are taken, and wait, from the moment that it is made."""

    def __init__(self, folder: Path, port: int = 0) -> None:
        config = uvicorn.Config(
            build_app(Cloud(folder), evaluate),
            log_config=None,
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=10,
        )
        # With the protocol named, asyncio turns off Nagle's delay on every connection.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            self._socket.bind(("127.0.0.1", port))
            self._socket.listen()
        except OSError as error:
            self._socket.close()
            raise UnavailableError(
                f"cannot listen on port {port} ({error.strerror}): choose another with --port"
            ) from None
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([self._socket],), daemon=True
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
