"""Timers for calls within one process."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")


def timed(call: Callable[[], Value], repeats: int = 1) -> tuple[float, Value]:
    """The median wall time of a call, and what it returned last."""
    seconds, value = _times(call, repeats)
    return statistics.median(seconds), value


def fastest(call: Callable[[], Value], repeats: int = 1) -> tuple[float, Value]:
    """Likewise the least, which is what a peer is given."""
    seconds, value = _times(call, repeats)
    return min(seconds), value


def _times(call: Callable[[], Value], repeats: int) -> tuple[list[float], Value]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = call()
        seconds.append(time.perf_counter() - start)
    return seconds, value
