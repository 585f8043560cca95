"""How many threads the native modules use."""

import os

from hushmeter_core.errors import InputError

_MAX_THREADS = (1 << 31) - 1


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(threads: int | None) -> int:
    """Return `threads`, or by default one for each usable core."""
    if threads is None:
        return usable_cores()
    if not 1 <= threads <= _MAX_THREADS:
        raise InputError("threads must be between 1 and 2^31 - 1")
    return threads
