"""The helper's health checks and metrics. They count its work, and know none of its values."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from prometheus_client import Metric

from hushmeter.monitoring import figures
from hushmeter.monitoring.listener import Watched
from hushmeter_core.errors import HushmeterError
from hushmeter_helper.credentials import Credentials
from hushmeter_helper.server import HelperServer


def watch_helper(folder: Path, server: HelperServer) -> Watched:
    checks = {"cloud_approved": partial(_has_a_cloud, folder)}
    collect = partial(_figures, folder, server)
    watched = Watched("helper", lambda: server.is_running, checks, collect, has_store=False)
    server.app.observer = figures.request_observer(watched)
    return watched


def _has_a_cloud(folder: Path) -> bool:
    try:
        return bool(Credentials.read(folder).active)
    except (HushmeterError, OSError):
        return False


def _figures(folder: Path, server: HelperServer) -> Iterator[Metric]:
    counter, gauge = partial(figures.counter_of, "helper"), partial(figures.gauge_of, "helper")
    counts, admission = server.api.counts, server.api.admission
    yield counter(
        "round_trips", "Round trips begun, in any number of pieces.", counts["round_trips"]
    )
    yield counter("tasks", "Tasks answered.", counts["tasks"])
    yield counter("failures", "Round trips that ended in an error.", counts["failures"])
    refusals = list(admission.refusals.items())
    yield figures.by_cause("helper", "refusals", "Requests that were turned away.", refusals)
    yield gauge("requests_at_work", "Requests being read or answered.", admission.at_work)
    yield gauge("workers", "Worker processes that have started.", server.workers.running)
    yield from figures.of_folder("helper", folder)
