"""The gateway against a bare paho subscriber on one Mosquitto: `python -m bench.gateway`.

Both get the same lean frames at QoS 1. The subscriber counts them. The gateway, as its own process
with a cloud behind it, opens and checks each, commits it to the disk, and sends a sealed receipt.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from bench.gateway_fleet import COHORT_SIZE, Traffic, make_traffic, send, sum_of_a
from bench.processes import cpu_seconds, peak_bytes
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.create import create_home
from hushmeter.embedded.home import Home
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.policy import Policy
from hushmeter_core.blocks import Block
from hushmeter_core.frames import UPLINK_TOPICS
from hushmeter_core.master import MasterKey
from hushmeter_gateway.desk import open_desk
from hushmeter_gateway.mqtt import Session
from hushmeter_gateway.shelf import shelved
from hushmeter_gateway.store import Store

TARGET_RATIO = 0.5
METERS, SLOTS = 10_000, 12

_DOWNLINK_TOPICS = "hushmeter/+/down"
_UNFOLDED = "SELECT 1 FROM journal UNION ALL SELECT 1 FROM pages WHERE waiting != 0"
_UNSENT = "SELECT 1 FROM blocks WHERE unsent != 0 UNION ALL SELECT 1 FROM folds WHERE NOT sent"


@dataclass(frozen=True)
class Figures:
    """Seconds from the first frame's publication, and each subscriber's CPU time for its part."""

    frames: int
    paho_seconds: float
    receipted_seconds: float
    folded_seconds: float
    forwarded_seconds: float
    paho_cpu_seconds: float
    receipted_cpu_seconds: float
    forwarded_cpu_seconds: float
    peak_bytes: int

    @property
    def ratio(self) -> float:
        return self.paho_seconds / self.receipted_seconds


def measure(meters: int = METERS, slots: int = SLOTS, folder: Path | None = None) -> Figures:
    """The stores go under `folder`, or the temporary folder, which should be a real disk."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch, run_broker() as broker:
        master, policy = MasterKey.generate("jl2048"), Policy("standard", 5)
        home = create_home(
            Path(scratch), master, interval=1800, zone=ZoneInfo("UTC"), policy=policy
        )
        with Store(home.gateway) as store, _serving(home, "cloud", "--port", "0"):
            traffic = make_traffic(store, meters, slots)
            with home.cloud_url() as url, open_desk(store, url) as desk:
                desk.hand_off()
            paho_seconds, paho_cpu = _time_paho(broker, traffic)
            with (
                _serving(home, "gateway", "--broker", f"{broker[0]}:{broker[1]}") as pid,
                Session(broker, _DOWNLINK_TOPICS) as session,
            ):
                started, idle_cpu = time.monotonic(), cpu_seconds(pid)
                answers = send(session, traffic.frames, lambda count: count)
                receipted, receipted_cpu = time.monotonic() - started, cpu_seconds(pid) - idle_cpu
                folded = _when_empty(store, _UNFOLDED) - started
                forwarded = _when_empty(store, _UNSENT) - started
                forwarded_cpu, peak = cpu_seconds(pid) - idle_cpu, peak_bytes(pid)
                answers += session.receive(0.1)
            if sorted(answers) != sorted(traffic.receipts):
                raise SystemExit("not every reading was receipted exactly once")
            _check_stored(home, store, traffic)
    times = (paho_seconds, receipted, folded, forwarded, paho_cpu, receipted_cpu, forwarded_cpu)
    return Figures(len(traffic.frames), *times, peak)


def _time_paho(broker: tuple[str, int], traffic: Traffic) -> tuple[float, float]:
    context = multiprocessing.get_context("spawn")
    count, subscribed = context.RawValue("q", 0), context.Event()
    process = context.Process(target=_count_frames, args=(broker, count, subscribed), daemon=True)
    process.start()
    try:
        if process.pid is None or not subscribed.wait(60):
            raise SystemExit("the paho subscriber did not start")
        with Session(broker, _DOWNLINK_TOPICS) as session:
            started, idle_cpu = time.monotonic(), cpu_seconds(process.pid)
            send(session, traffic.frames, lambda _: count.value)
            return time.monotonic() - started, cpu_seconds(process.pid) - idle_cpu
    finally:
        process.kill()
        process.join()


def _count_frames(broker: tuple[str, int], count: Any, subscribed: Any) -> None:
    def add_one(*_: object) -> None:
        count.value += 1

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = add_one
    client.on_subscribe = lambda *_: subscribed.set()
    client.connect(*broker)
    client.subscribe(UPLINK_TOPICS, qos=1)
    client.loop_forever()


@contextmanager
def _serving(home: Home, party: str, *options: str) -> Iterator[int]:
    command = [sys.executable, "-m", "hushmeter", party, "--home", str(home.path), *options]
    log = home.path / f"{party}.log"
    with log.open("wb") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            while f"The {party} " not in log.read_text():
                if process.poll() is not None:
                    raise SystemExit(f"the {party} did not start: {log.read_text()}")
                time.sleep(0.02)
            yield process.pid
        finally:
            process.terminate()


def _when_empty(store: Store, query: str) -> float:
    deadline = time.monotonic() + 1800
    while store.db.execute(f"{query} LIMIT 1").fetchall():
        if time.monotonic() > deadline:
            raise SystemExit("the gateway's backlog does not empty")
        time.sleep(0.02)
    return time.monotonic()


def _check_stored(home: Home, store: Store, traffic: Traffic) -> None:
    count = total = 0
    for entry in shelved(store, "folded = present"):
        if isinstance(entry.item, Block):
            count += entry.item.present.bit_count()
            total += sum_of_a(entry.item.a)
    names = [name for (name,) in store.db.execute("SELECT name FROM meters")]
    with Cloud(home.cloud).open_store() as cloud:
        in_cloud = sum(holding.present.bit_count() for holding in cloud.holdings(names))
    due = 2 * len(traffic.frames)
    rejections = store.db.execute("SELECT cause, count FROM rejections").fetchall()
    if (count, in_cloud, total, rejections) != (due, due, traffic.ciphertext_sum, []):
        raise SystemExit(
            f"of {due:,} ciphertexts {count:,} are folded and {in_cloud:,} at the cloud, or one "
            f"has changed; rejections: {rejections}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=METERS, help=f"in cohorts of {COHORT_SIZE}")
    parser.add_argument("--slots", type=int, default=SLOTS, help="readings from each meter")
    parser.add_argument("--folder", type=Path, help="put the stores on this disk")
    options = parser.parse_args()
    if options.meters < 1 or options.meters % COHORT_SIZE or options.slots < 1:
        parser.error(f"give a multiple of {COHORT_SIZE} meters, and at least one slot")
    found = measure(options.meters, options.slots, options.folder)
    print(f"{found.frames:,} frames of {options.meters:,} meters, each stored and receipted once")
    print(f"{'':32}{'frames/s':>10}{'of paho':>9}{'CPU us/frame':>14}")
    for name, seconds, cpu in (
        ("bare paho subscriber", found.paho_seconds, found.paho_cpu_seconds),
        ("gateway: durable and receipted", found.receipted_seconds, found.receipted_cpu_seconds),
        ("  and filed, closed and folded", found.folded_seconds, None),
        ("  and stored at the cloud", found.forwarded_seconds, found.forwarded_cpu_seconds),
    ):
        cost = "" if cpu is None else f"{1e6 * cpu / found.frames:14.1f}"
        print(f"{name:32}{found.frames / seconds:10,.0f}{found.paho_seconds / seconds:9.2f}{cost}")
    verdict = "met" if found.ratio >= TARGET_RATIO else "NOT met"
    print(f"peak memory {found.peak_bytes / 1e6:.0f} MB; {TARGET_RATIO} of paho's rate: {verdict}")


if __name__ == "__main__":
    main()
