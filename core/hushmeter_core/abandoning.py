"""Lets long work notice that whoever asked for it has left."""

import threading
from contextvars import ContextVar

from hushmeter_core.errors import UnavailableError

# A server gives each request its own, which that request's threads inherit.
caller_left = ContextVar[threading.Event | None]("caller_left", default=None)


def require_caller() -> None:
    if (left := caller_left.get()) and left.is_set():
        raise UnavailableError("the caller left, so the work was dropped: ask again")
