"""Where lattice work runs: in the server itself, in processes beside it, or on Dask."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol, TypeVar

from hushmeter_cloud.cluster import Cluster
from hushmeter_cloud.lattice.processes import Processes
from hushmeter_core.abandoning import require_caller
from hushmeter_core.cores import usable_cores

WORTH_PROCESSES = 1.0  # seconds of one core: a process takes half of that to start
WORTH_READY_PROCESSES = 0.1

Item = TypeVar("Item")


class Pool(Protocol):
    portable: bool  # what it is sent is pickled
    shares_disk: bool

    def width(self) -> int: ...
    def submit(self, function: Callable[..., Any], *arguments: object) -> Callable[[], Any]: ...


class Here:
    portable = False
    shares_disk = True

    def width(self) -> int:
        return 1

    def submit(self, function: Callable[..., Any], *arguments: object) -> Callable[[], Any]:
        return partial(function, *arguments)


class Pools:
    def __init__(self, cluster: Cluster | None) -> None:
        self._cluster, self._processes = cluster, Processes(usable_cores())
        self._are_ready = False

    def for_work(self, seconds: float) -> Pool:
        if self._cluster:
            return self._cluster
        is_worth = seconds >= WORTH_PROCESSES and self._processes.width() > 1
        return self._processes if is_worth else Here()

    def for_products(self, seconds: float) -> Pool:
        is_worth = self._are_ready and seconds >= WORTH_READY_PROCESSES
        pool = self._processes if is_worth else self.for_work(seconds)
        if pool is self._processes:
            self._are_ready = True
        return pool

    def get_ready(self, seconds: float, prepare: Callable[[], None]) -> None:
        """For products that wait for a lift, in which time processes start at little cost."""
        width = self._processes.width()
        if (
            seconds >= WORTH_READY_PROCESSES
            and width > 1
            and not (self._cluster or self._are_ready)
        ):
            self._are_ready = True
            for _ in range(width):
                self._processes.submit(prepare)

    def close(self) -> None:
        self._processes.close()


def started_ahead(items: Iterable[Item], ahead: int) -> Iterator[Item]:
    """Making an item starts its work. Few are made before they are used, which bounds memory."""
    started = deque[Item]()
    for item in items:
        require_caller()
        started.append(item)
        if len(started) > ahead:
            yield started.popleft()
    while started:
        yield started.popleft()
