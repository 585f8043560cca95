"""The listener for /health/live, /health/ready and /metrics. It asks for no credential."""

import json
import logging
import socket
import socketserver
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hushmeter_core.errors import HushmeterError, UnavailableError

log = logging.getLogger(__name__)

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_JSON_TYPE = "application/json"


@dataclass(eq=False)
class Watched(Collector):
    """A server as its listener sees it. `figures` reads the store, and may fail."""

    party: str
    is_live: Callable[[], bool]
    checks: Mapping[str, Callable[[], bool]]
    figures: Callable[[], Iterable[Metric]]
    has_store: bool = True
    registry: CollectorRegistry = field(default_factory=CollectorRegistry)

    def __post_init__(self) -> None:
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def readiness(self) -> dict[str, bool]:
        return {"running": self.is_live()} | {name: ok() for name, ok in self.checks.items()}

    def collect(self) -> Iterator[Metric]:
        try:
            figures = list(self.figures())
        except (HushmeterError, sqlite3.Error, OSError) as error:
            log.error("cannot read the store for its metrics: %s", error)
            figures = []
        ready = GaugeMetricFamily(
            f"hushmeter_{self.party}_ready", "1 while this check passes.", labels=["check"]
        )
        readable = {"store_readable": bool(figures)} if self.has_store else {}
        for name, passes in (self.readiness() | readable).items():
            ready.add_metric([name], passes)
        yield ready
        yield from figures


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, address: tuple[str, int], watched: Watched) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.watched = watched
        self.scraping = threading.Lock()  # so that many scrapers cost one core at most
        super().__init__(address, _Handler)

    def handle_error(self, *_: object) -> None:
        log.debug("a request to the monitoring listener failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 10

    def do_GET(self) -> None:
        status, kind, body = self._answer(self.path.partition("?")[0])
        self.send_response_only(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self) -> None:
        self.do_GET()

    def _answer(self, path: str) -> tuple[int, str, bytes]:
        watched = self.server.watched
        if path == "/metrics":
            with self.server.scraping:
                return 200, _METRICS_TYPE, generate_latest(watched.registry)
        if path in ("/health", "/health/live"):
            checks = {"running": watched.is_live()}
        elif path == "/health/ready":
            checks = watched.readiness()
        else:
            return 404, "text/plain", b"Ask for /health/live, /health/ready or /metrics.\n"
        well = all(checks.values())
        body = json.dumps({"status": "ok" if well else "failing", "checks": checks})
        return 200 if well else 503, _JSON_TYPE, body.encode() + b"\n"

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def listen(address: tuple[str, int], watched: Watched) -> Iterator[str]:
    """Yields its URL."""
    host = f"[{address[0]}]" if ":" in address[0] else address[0]
    try:
        listener = _Listener(address, watched)
    except OSError as error:
        raise UnavailableError(
            f"cannot listen on {host}:{address[1]} ({error.strerror}): choose another address "
            "with --monitor"
        ) from None
    threading.Thread(target=listener.serve_forever, args=(0.1,), daemon=True).start()
    with listener:
        try:
            yield f"http://{host}:{listener.server_address[1]}"
        finally:
            listener.shutdown()
