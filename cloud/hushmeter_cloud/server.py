"""Runs the cloud's API."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from hushmeter_cloud.api import build_app
from hushmeter_cloud.cluster import Cluster
from hushmeter_cloud.evaluator import InProcess, evaluate
from hushmeter_cloud.folder import Cloud, FindHelper
from hushmeter_cloud.guard import limit_open_routes
from hushmeter_cloud.lattice.evaluator import LatticeEvaluator
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.revocations import repeat_revocations
from hushmeter_cloud.store import Store
from hushmeter_cloud.upkeep import Upkeep
from hushmeter_core.answer import Answered, Part, Results
from hushmeter_core.errors import InputError, UnavailableError
from hushmeter_core.lattice.wire import Lifted, Upload
from hushmeter_core.plan import Plan
from hushmeter_serving.listener import LOOPBACK, Identity, Listener
from hushmeter_serving.observed import Observed
from hushmeter_serving.server import ServerThread


class Server:
    """A context manager. Connections are taken, and wait, from the moment that it is made.

    With a `scheduler`, stored readings are evaluated on its Dask workers.
    """

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        *,
        host: str = LOOPBACK,
        identity: Identity | None = None,
        scheduler: str | None = None,
        upkeep: bool = False,
        find_helper: FindHelper = lambda: None,
    ) -> None:
        self.cloud = cloud = Cloud(folder, find_helper)
        multikey = cloud.deployment.engine == "multikey"
        if multikey and scheduler:
            raise InputError("the multi-key engine does not run on Dask: leave out --scheduler")
        self._engine = self._evaluate_multikey if multikey else self._evaluate_labhe
        self._upkeep, self._keeps_up = Upkeep(cloud), upkeep
        app = build_app(cloud, self._evaluate, self._take_upload)
        self.app = Observed(limit_open_routes(app, cloud.limits))
        repeat_revocations(cloud)
        listener = Listener(host, port, identity, cloud.limits, "cloud")
        try:
            self._cluster = Cluster(scheduler) if scheduler else None
        except UnavailableError:
            listener.close()
            raise
        self._lattice = LatticeEvaluator(cloud, self._cluster)
        self.url, self.port = listener.url, listener.port
        self._thread = ServerThread(self.app, listener, cloud.limits)

    def __enter__(self) -> Self:
        self._thread.start()
        if self._keeps_up:
            self._upkeep.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.ask_to_stop()
        self._upkeep.stop()
        self._thread.stop()
        self._lattice.close()
        if self._cluster:
            self._cluster.close()

    @property
    def is_running(self) -> bool:
        return self._thread.is_running

    def _evaluate(self, store: Store, policy: Policy, plan: Plan, owner: str) -> Iterator[Answered]:
        with self._upkeep.held_back():
            if plan.lattice:
                yield from self._lattice.evaluate(store, policy, plan, plan.lattice, owner)
            else:
                yield from self._engine(store, policy, plan)

    def _take_upload(self, store: Store, upload: Upload, owner: str) -> Lifted:
        with self._upkeep.held_back():
            return self._lattice.take(store, upload, owner)

    def _evaluate_labhe(self, store: Store, policy: Policy, plan: Plan) -> Iterator[Part | Results]:
        return evaluate(store, policy, plan, self._cluster.runner if self._cluster else InProcess)

    def _evaluate_multikey(
        self, store: Store, policy: Policy, plan: Plan
    ) -> Iterator[Part | Results]:
        from hushmeter_cloud.multikey import evaluation
        from hushmeter_cloud.multikey.openings import Opener

        with self.cloud.open_helper() as helper:
            yield from evaluation.evaluate(store, policy, plan, helper, Opener(self.cloud, helper))
