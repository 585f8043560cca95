"""Spreads work over the cores. Threads are enough: Arrow and NumPy release the interpreter."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def in_order(
    work: Callable[[Item], Outcome], items: Iterable[Item]
) -> Generator[Outcome, None, None]:
    """Like `map`, but parallel, and never more than one item a core ahead of the caller."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    running: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > (cores or 1):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
