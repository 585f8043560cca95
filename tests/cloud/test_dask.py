"""A real Dask scheduler and worker processes, on loopback."""

import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

import hushmeter
from hushmeter.embedded.broker import free_port
from hushmeter_cloud import cluster, pieces
from hushmeter_cloud.server import Server
from hushmeter_core.errors import DegreeError, UnavailableError
from policy.nosy import fix_noise, set_policy
from support.homes import HUSHMETER, MARCH, ask, cli, kwh, load, running, street, wait_until
from support.twins import write_series

SQUARES = "SELECT count(*), sum(kwh * kwh) FROM readings"


class Dask(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, port = folder, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.start("scheduler", "--port", port, "--no-dashboard")
        self.client = self.enter_context(cluster.Cluster(self.address).client())

    def start(self, role, *arguments):
        loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", role, *map(str, arguments), *loopback]
        log = self.enter_context((self.folder / f"{role}.log").open("a"))
        process = self.enter_context(subprocess.Popen(command, stderr=log, cwd=self.folder))
        self.callback(process.kill)
        return process

    def workers(self, count):
        options = [
            "--no-nanny",
            "--no-dashboard",
            "--nthreads",
            1,
            "--local-directory",
            self.folder,
        ]
        started = [self.start("worker", self.address, *options, "--name", n) for n in range(count)]
        wait_until(lambda: len(self.client.nthreads()) == count)
        return started


@pytest.fixture
def dask(tmp_path):
    with Dask(tmp_path) as started:
        yield started


def test_the_answer_is_exact_though_a_worker_is_killed_mid_query(dask, new_home, monkeypatch):
    home, rows = new_home(), street(range(15), range(8 * 48))
    load(home, rows)
    cli("store", "compact", "--home", home.path, "--no-moments")
    fresh = street(range(15), [400])
    load(home, fresh)
    monkeypatch.setattr(pieces, "CELLS_PER_WINDOW", 1)
    monkeypatch.setattr(cluster, "CELLS_PER_TASK", 1)
    victim, survivor = dask.workers(2)
    reduce, lost = cluster._Tasks._reduce, []

    def kill_one_with_work(tasks):
        if not lost:
            victim.send_signal(signal.SIGSTOP)  # stopped, it cannot finish what it has been given
            workers = dask.client.scheduler_info()["workers"]
            address = next(a for a, worker in workers.items() if str(worker["name"]) == "0")
            lost.extend(
                wait_until(
                    lambda: dask.client.processing()[address] or dask.client.has_what()[address]
                )
            )
            victim.kill()
        reduce(tasks)

    monkeypatch.setattr(cluster._Tasks, "_reduce", kill_one_with_work)
    with Server(home.cloud, scheduler=dask.address) as server, home.announce(server.url):
        result = ask(home, SQUARES)
    assert result.rows == [(len(rows + fresh), sum(kwh(row[3]) ** 2 for row in rows + fresh))]
    assert lost and victim.wait() == -9 and survivor.poll() is None


def test_every_kind_of_plan_gives_what_it_gives_in_process(dask, new_home, tmp_path, monkeypatch):
    home = new_home(policy="open")
    rows = [(*row, row[3] % 7) for row in street(range(3), range(60))]
    load(home, rows, channels=("kwh", "volts"))
    cli("store", "compact", "--home", home.path, "--no-moments")
    load(
        home,
        [(*row, 1) for row in street(range(2), range(5), "oak")],
        "--lean",
        channels=("kwh", "volts"),
    )
    prices = write_series(tmp_path / "p.csv", {MARCH + slot: slot % 5 for slot in range(50)})
    cli("series", "add", "price", prices, "--secret", "--home", home.path)
    queries = [
        "SELECT meter, count(*), sum(volts), var_pop(kwh) FROM readings GROUP BY 1 ORDER BY 1",
        "SELECT * FROM totals ORDER BY ALL",
        "SELECT sum(kwh * value) FROM readings JOIN price USING (ts) WHERE cohort = 'elm'",
        """SELECT sum(a.kwh * b.volts) FROM readings a JOIN readings b
           ON a.meter = b.meter AND a.ts = b.ts + INTERVAL 1 HOUR WHERE a.cohort = 'elm'""",
    ]
    expected = [ask(home, sql).rows for sql in queries]
    (worker,) = dask.workers(1)
    command = [*HUSHMETER, "cloud", "--home", home.path, "--port", 0, "--scheduler", dask.address]
    with running(command, tmp_path / "cloud.log", "listens"), hushmeter.connect(home.path) as to:
        assert [to.query(sql).rows for sql in queries] == expected
        with pytest.raises(DegreeError, match="lean readings"):
            to.query("SELECT sum(kwh * volts) FROM readings", evaluator="joye-libert")
    set_policy(home, "--standard", "--min-cohort", 1, "--budget", 1)
    fix_noise(monkeypatch, 1000)  # a worker's own draws would be real ones
    with Server(home.cloud, scheduler=dask.address) as server, home.announce(server.url):
        noisy = ask(home, "SELECT sum(kwh), sum(kwh * kwh) FROM readings WHERE cohort = 'elm'")
    values = [kwh(row[3]) for row in rows]
    assert noisy.rows == [(sum(values) + 1, sum(value**2 for value in values) + kwh(1))]
    loaded = dask.client.submit(eval, "list(__import__('sys').modules)").result()
    assert "hushmeter_cloud.terms" in loaded and "hushmeter_core.master" not in loaded
    assert worker.poll() is None


def test_a_scheduler_without_workers_is_reported(dask, new_home, monkeypatch):
    home = new_home(policy="open")
    load(home, street(range(2), [0]))
    monkeypatch.setattr(cluster, "PATIENCE", 1)
    with (
        Server(home.cloud, scheduler=dask.address) as server,
        home.announce(server.url),
        pytest.raises(UnavailableError, match="no worker"),
    ):
        ask(home, SQUARES)
