"""The product as it is deployed: a `hushmeter cloud` process, and an analyst in another."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import hushmeter
from bench import processes
from bench.figures import require
from bench.questions import Question, Rows
from hushmeter.analyst import Analyst
from hushmeter.answers import ask
from hushmeter.connection import Connection
from hushmeter.embedded.home import Home
from hushmeter.sql.databases import Databases
from hushmeter.sql.engine import open_query

PARAMS = "jl2048"

_READY = "The cloud listens at"


@dataclass(frozen=True)
class Times:
    """Seconds from SQL to rows, and the CPU seconds that each party spent in them."""

    wall: float
    cloud: float
    analyst: float


@dataclass(frozen=True)
class Service:
    home: Path
    cloud_pid: int
    analyst_pid: int
    analyst: Executor

    def ask(self, question: Question, repeats: int = 1) -> Times:
        """The medians, with every answer checked."""
        found = []
        for _ in range(repeats):
            asking = self.analyst.submit(_ask, self.home, self.cloud_pid, question.sql)
            times, rows, withheld = asking.result()
            require(question.is_answered_by(rows) and not withheld, f"`{question.sql}`")
            found.append((times.wall, times.cloud, times.analyst))
        return Times(*map(statistics.median, zip(*found, strict=True)))

    def evaluate(self, question: Question, repeats: int) -> float:
        """The median seconds from a ready plan, through HTTP, to decrypted sums."""
        self.ask(question)
        return self.analyst.submit(_evaluate, self.home, question.sql, repeats).result()

    def peaks(self) -> tuple[int, int]:
        """The cloud's and the analyst's peak resident bytes so far."""
        return processes.peak_bytes(self.cloud_pid), processes.peak_bytes(self.analyst_pid)


def create(home: Path) -> Path:
    processes.hushmeter("init", "--home", home, "--params", PARAMS, "--policy", "standard")
    return home


@contextmanager
def running(home: Path, cores: int) -> Iterator[Service]:
    """Cloud and analyst share `cores` cores. The cloud builds nothing while it is idle."""
    with cloud(home, cores) as pid, processes.worker(cores) as analyst:
        yield Service(home, pid, analyst.submit(os.getpid).result(), analyst)


@contextmanager
def cloud(home: Path, cores: int) -> Iterator[int]:
    command = [*processes.HUSHMETER, "cloud", "--home", str(home), "--port", "0", "--no-upkeep"]
    with tempfile.NamedTemporaryFile() as log:
        with processes.pinned(cores):
            process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            while _READY not in (said := Path(log.name).read_text()):
                if process.poll() is not None:
                    sys.exit(f"the cloud did not start:\n{said}")
                time.sleep(0.02)
            yield process.pid
        finally:
            process.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()
            process.wait()


def stored_bytes(home: Path) -> int:
    return sum(path.stat().st_size for path in (home / "cloud").rglob("*") if path.is_file())


@cache
def _connection(home: Path) -> Connection:
    return hushmeter.connect(home)


def _ask(home: Path, cloud_pid: int, sql: str) -> tuple[Times, Rows, bool]:
    connection = _connection(home)
    cloud, analyst = processes.cpu_seconds(cloud_pid), time.process_time()
    start = time.perf_counter()
    result = connection.query(sql)
    wall, analyst = time.perf_counter() - start, time.process_time() - analyst
    times = Times(wall, processes.cpu_seconds(cloud_pid) - cloud, analyst)
    return times, result.rows, bool(result.withheld)


def _evaluate(home: Path, sql: str, repeats: int) -> float:
    folders, seconds = Home(home), []
    with folders.cloud_url() as url, Analyst(folders.analyst, url) as analyst:
        with closing(Databases("UTC")) as databases, open_query(analyst, databases) as query:
            query.run(sql)
        (step,) = query.steps
        for _ in range(repeats):
            start = time.perf_counter()
            answer = ask(analyst, step.plan, step.magnitudes, rows=step.rows)
            seconds.append(time.perf_counter() - start)
            require(answer.sums == step.answer.sums, f"the sums of `{sql}`")
    return statistics.median(seconds)
