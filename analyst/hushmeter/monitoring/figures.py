"""Metric families, named alike for every party."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from prometheus_client import Counter, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from hushmeter.monitoring import probes
from hushmeter.monitoring.listener import Watched

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300)


def request_observer(watched: Watched) -> Callable[[str, int, float], None]:
    own: dict[str, Any] = {"namespace": f"hushmeter_{watched.party}", "registry": watched.registry}
    requests = Counter("requests", "Requests answered.", ["route", "status"], **own)
    seconds = Histogram("request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, **own)

    def observe(route: str, status: int, took: float) -> None:
        requests.labels(route, status).inc()
        seconds.labels(route).observe(took)

    return observe


def of_folder(party: str, folder: Path) -> Iterator[Metric]:
    yield gauge_of(
        party, "disk_free_bytes", "Free space for its folder.", probes.free_bytes(folder)
    )
    ends = [(name, at.timestamp()) for name, at in probes.certificate_expiries(folder).items()]
    yield labelled(party, "certificate_expiry_seconds", "As POSIX time.", "file", ends)


def gauge_of(party: str, name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"hushmeter_{party}_{name}", meaning, value)


def labelled(
    party: str, name: str, meaning: str, label: str, values: Iterable[tuple[str, float]]
) -> Metric:
    family = GaugeMetricFamily(f"hushmeter_{party}_{name}", meaning, labels=[label])
    for text, value in values:
        family.add_metric([text], value)
    return family


def by_cause(party: str, name: str, meaning: str, counts: Iterable[tuple[str, int]]) -> Metric:
    family = CounterMetricFamily(f"hushmeter_{party}_{name}", meaning, labels=["cause"])
    for cause, count in counts:
        family.add_metric([cause], count)
    return family


def counter_of(party: str, name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"hushmeter_{party}_{name}", meaning, value)
