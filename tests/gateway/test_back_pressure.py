"""A gateway process whose disk takes nothing, while frames keep coming."""

import resource
import sys
from pathlib import Path

import pytest

from bench.gateway import measure
from bench.gateway_fleet import make_traffic, send, sum_of_a
from hushmeter.embedded.broker import free_port, run_broker
from hushmeter_gateway.journal import catch_up
from hushmeter_gateway.mqtt import Session
from hushmeter_gateway.shelf import shelved
from hushmeter_gateway.store import Store
from support.homes import HUSHMETER, running, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")

FLOOD_BYTES = 48 << 20


def resident_bytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * resource.getpagesize()


def limit_files(process, size):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.parametrize("disk", ["full", "stalled"])
def test_frames_wait_outside_the_gateway_until_its_disk_takes_them(new_home, tmp_path, disk):
    home, log = new_home(), tmp_path / "gateway.log"
    with Store(home.gateway) as store, run_broker() as broker:
        traffic = make_traffic(store, 100, 20)
        command = [*HUSHMETER, "gateway", "--home", home.path, "--broker", f"127.0.0.1:{broker[1]}"]
        command += ["--cloud", f"http://127.0.0.1:{free_port()}"]
        with (
            running(command, log, "The gateway is on") as gateway,
            Session(broker, "hushmeter/+/down") as meters,
        ):
            receipts = send(meters, traffic.frames[:500], lambda count: count)
            before = resident_bytes(gateway)
            if disk == "full":
                limit_files(gateway, 8192)  # room for its log, and for no page of its store
            else:
                store.db.execute("BEGIN IMMEDIATE")
            meters.answer(traffic.frames[500:])
            meters.answer([(traffic.frames[0][0], bytes(4096))] * (FLOOD_BYTES // 4096))
            # The broker keeps a client's order, so this comes back after it has queued all that.
            meters.answer([("hushmeter/end/down", b"")])
            assert wait_until(lambda: meters.receive(1)) == [("hushmeter/end/down", b"")]
            if disk == "full":
                wait_until(lambda: "cannot write to its store" in log.read_text())
            assert meters.receive(0.3) == []
            assert resident_bytes(gateway) - before < FLOOD_BYTES / 4

            limit_files(gateway, resource.RLIM_INFINITY)
            store.db.rollback()
            wait_until(lambda: receipts.extend(meters.receive(1)) or len(receipts) >= 2000)
            gateway.kill()
            gateway.wait()
        assert sorted(receipts) == sorted(traffic.receipts)
        catch_up(store)
        assert sum(sum_of_a(e.item.a) for e in shelved(store, "1")) == traffic.ciphertext_sum


def test_the_benchmark_finds_each_reading_stored_and_receipted_once(tmp_path):
    assert measure(200, 3, tmp_path).frames == 600
