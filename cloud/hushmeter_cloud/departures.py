"""Watches a request's connection, and tells the work in its threads when the caller hangs up."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import Receive

from hushmeter_core.abandoning import caller_left


def forget_caller() -> None:
    """A request can inherit the context of the one before it on its connection."""
    caller_left.set(None)


@contextmanager
def watching_caller(receive: Receive) -> Iterator[None]:
    """For the server's own thread, once the request's body has been read."""
    left = threading.Event()
    caller_left.set(left)

    async def watch() -> None:
        try:
            while (await receive())["type"] != "http.disconnect":
                pass
        finally:
            left.set()

    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()
