"""The health checks and metrics of gateway and cloud. No label names a meter, cohort or caller."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prometheus_client import Metric

from hushmeter.monitoring import probes
from hushmeter.monitoring.figures import by_cause, gauge_of, labelled, of_folder, request_observer
from hushmeter.monitoring.listener import Watched
from hushmeter.party_files import read_deployment
from hushmeter_gateway import vitals
from hushmeter_gateway.service import Service
from hushmeter_gateway.store import STORE_FILE, Store

if TYPE_CHECKING:
    from hushmeter_cloud.server import Server


def watch(folder: Path, server: "Server | Service") -> Watched:
    if isinstance(server, Service):
        checks: dict[str, Callable[[], bool]] = {
            "broker_subscribed": server.ready.is_set,
            "cloud_reachable": server.cloud_answers.is_set,
            "store_writable": partial(probes.is_writable, folder / STORE_FILE),
        }
        stopped = server.stopped
        return Watched("gateway", lambda: not stopped.is_set(), checks, partial(_gateway, folder))
    return _watch_cloud(folder, server)


def _watch_cloud(folder: Path, server: "Server") -> Watched:
    from hushmeter_cloud.audit import AUDIT_FILE
    from hushmeter_cloud.store import STORE_FILE as CLOUD_STORE

    checks = {
        "store_writable": partial(probes.is_writable, folder / CLOUD_STORE),
        "audit_log_writable": partial(probes.is_writable, folder / AUDIT_FILE),
    }
    watched = Watched("cloud", lambda: server.is_running, checks, partial(_cloud, folder))
    server.app.observer = request_observer(watched)
    return watched


def _gateway(folder: Path) -> Iterator[Metric]:
    gauge = partial(gauge_of, "gateway")
    with Store(folder) as store, store.transaction(write=False):
        active, revoked, silent = vitals.fleet(store, vitals.usual_silence(store))
        states = {"reporting": active - len(silent), "silent": len(silent), "revoked": revoked}
        yield labelled("gateway", "meters", "Meters by their state.", "state", states.items())
        backlog = next(vitals.listing(store, "backlog"))
        waiting = [(kind, count) for kind, count in backlog.items() if kind != "forward"]
        yield labelled("gateway", "backlog", "What the cloud has yet to get.", "kind", waiting)
        yield gauge("backlog_age_seconds", "The wait of its oldest.", vitals.backlog_age(store))
        causes = ((row["cause"], row["count"]) for row in vitals.listing(store, "rejections"))
        yield by_cause("gateway", "rejections", "Frames and records that were refused.", causes)
        receipted = store.settings().receipted
        yield gauge("receipt_serial", "The serial of the cloud's newest receipt.", receipted)
    yield gauge("store_bytes", "The store's size.", probes.database_bytes(folder / STORE_FILE))
    yield from of_folder("gateway", folder)


def _cloud(folder: Path) -> Iterator[Metric]:
    from hushmeter_cloud.audit import AuditLog
    from hushmeter_cloud.policy import POLICY_FILE, Policy
    from hushmeter_cloud.store import Store as CloudStore
    from hushmeter_cloud.store_status import store_status

    gauge, deployment = partial(gauge_of, "cloud"), read_deployment(folder)
    with CloudStore(folder, deployment) as store:
        facts: dict[str, Any] = store_status(store)
        causes = store.db.execute("SELECT cause, count FROM refusals")
        yield by_cause("cloud", "refusals", "Items of batches that were refused.", causes)
    yield gauge("meters", "Meters that have a seed.", facts["meters"])
    yield gauge("fresh_blocks", "Blocks that are not compacted yet.", facts["fresh_blocks"])
    yield gauge(
        "deletions_pending", "1 until all that is to go is gone.", facts["deletions_pending"]
    )
    parts = [(part, facts[f"{part}_bytes"]) for part in ("sqlite", "a", "beta")]
    yield labelled("cloud", "store_bytes", "The store's size.", "part", parts)
    if privacy := Policy.from_json((folder / POLICY_FILE).read_bytes()).privacy:
        with AuditLog(folder, deployment, create=False) as log:
            left = max(privacy.total - log.spent(), 0) / 10**6
        yield gauge("privacy_budget_left", "The epsilon that is not spent.", left)
    yield from of_folder("cloud", folder)
