"""Maps a plan's pieces over Dask workers, and reduces their partial ciphertexts."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any
from uuid import uuid4

from msgspec.structs import replace

from hushmeter_cloud.accumulator import Accumulator, Partial, accumulators
from hushmeter_cloud.pieces import Piece
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.terms import Found, add_piece
from hushmeter_core.errors import HushmeterError, UnavailableError
from hushmeter_core.plan import Plan

CELLS_PER_TASK = 1 << 18  # long enough for the bucket method, and short enough to lose
PATIENCE = 60  # seconds without any worker
_POLL = 1


def run_task(policy: Policy, plan: Plan, pieces: list[Piece]) -> tuple[list[Found], list[Partial]]:
    """On a worker. Dask runs a task on each of its threads, so this keeps to one."""
    keys, degrees = (
        pieces[0].window.store.deployment.labhe_keys,
        [len(t.factors) for t in plan.terms],
    )
    totals = accumulators(keys, plan.groups, degrees, threads=1, bits=plan.bits)
    found = [add_piece(policy, plan, piece, totals) for piece in pieces]
    return found, [total.partial() for total in totals]


class Cluster:
    portable = True
    shares_disk = False

    def __init__(self, address: str) -> None:
        if find_spec("distributed") is None:
            raise UnavailableError(
                "--scheduler needs Dask: run `pip install '.[dask]'` in hushmeter's checkout"
            )
        self.address = address
        self._client = self._connect()

    def close(self) -> None:
        self._client.close()

    def runner(self, policy: Policy, plan: Plan, totals: Sequence[Accumulator]) -> "_Tasks":
        return _Tasks(self, policy, replace(plan, selections=[], weighting=None), totals)

    def width(self) -> int:
        with _guarded():
            return max(int(sum(self.client().nthreads().values())), 1)

    def submit(self, function: Callable[..., Any], *arguments: object) -> Callable[[], Any]:
        """Call what it returns for the result."""
        with _guarded(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # blocks are used only once
            future = self.client().submit(partial(function, *arguments), key=uuid4().hex)
        return partial(self.result, future)

    def result(self, future: Any) -> Any:
        """If a worker dies, Dask runs its tasks again on another."""
        alone = 0
        with _guarded():
            while alone < PATIENCE:
                try:
                    return future.result(timeout=_POLL)
                except TimeoutError:
                    if future.status == "error":
                        raise
                    alone = 0 if future.client.nthreads() else alone + _POLL
        raise UnavailableError(
            f"the Dask scheduler at {self.address} has no worker: start `dask worker`"
        )

    def client(self) -> Any:
        if self._client.status != "running":  # the scheduler was restarted
            self._client.close()
            self._client = self._connect()
        return self._client

    def _connect(self) -> Any:
        from distributed import Client

        try:
            return Client(self.address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"no Dask scheduler answers at {self.address} ({error}): start `dask scheduler`, "
                "or correct --scheduler"
            ) from None


class _Tasks:
    portable = True

    def __init__(
        self, cluster: Cluster, policy: Policy, plan: Plan, totals: Sequence[Accumulator]
    ) -> None:
        self._cluster, self._work, self._totals = cluster, (policy, plan), totals
        self._batch: list[tuple[Piece, Callable[[Found], None]]] = []
        self._running: deque[tuple[Any, list[Callable[[Found], None]]]] = deque()

    def submit(self, piece: Piece, deliver: Callable[[Found], None]) -> None:
        self._batch.append((piece, deliver))
        if sum(piece.cells for piece, _ in self._batch) >= CELLS_PER_TASK:
            with _guarded():
                self._send()

    def finish(self) -> None:
        with _guarded():
            if self._batch:
                self._send()
            while self._running:
                self._reduce()

    def _send(self) -> None:
        """Few tasks wait at a time, since each holds its fresh records."""
        client, (pieces, deliveries) = self._cluster.client(), zip(*self._batch, strict=True)
        self._batch = []
        future = client.submit(run_task, *self._work, list(pieces), pure=False)
        self._running.append((future, list(deliveries)))
        while len(self._running) > 2 * sum(client.nthreads().values()) + 1:
            self._reduce()

    def _reduce(self) -> None:
        future, deliveries = self._running.popleft()
        found, partials = self._cluster.result(future)
        for total, part in zip(self._totals, partials, strict=True):
            total.merge(part)
        for deliver, each in zip(deliveries, found, strict=True):
            deliver(each)


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except HushmeterError:
        raise
    except Exception as error:  # whatever a worker or the scheduler met
        raise UnavailableError(
            f"evaluation on Dask failed ({type(error).__name__}: {error}): check that the "
            "scheduler runs, and that its workers have this hushmeter and reach the segments"
        ) from None
