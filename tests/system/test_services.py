"""Broker, gateway, cloud and meters as separate processes, on the wall clock."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

from paho.mqtt.publish import multiple

from hushmeter.embedded.boards import HOST, find_firmware
from hushmeter.embedded.broker import free_port, run_broker
from hushmeter.embedded.fleet import feed_lines, run_fleet
from support.homes import HUSHMETER, ask, cli, kwh, listing, rejections, running, wait_until


def test_nothing_is_lost_while_the_cloud_is_away_the_gateway_dies_and_frames_are_forged(
    new_home, tmp_path
):
    home, broker_port, cloud_port = new_home(), free_port(), free_port()
    address, slot = f"127.0.0.1:{broker_port}", int(time.time()) // 1800 - 10
    names = [f"house-{number}" for number in range(5)]
    blobs = cli(
        "enroll", *names, "--home", home.path, "--broker", address, "--channel", "kwh"
    ).stdout.split()[::2]
    files = {name: (Path(blob), tmp_path / name) for name, blob in zip(names, blobs, strict=True)}
    cloud = [*HUSHMETER, "cloud", "--home", home.path, "--port", cloud_port]
    gateway = [*HUSHMETER, "gateway", "--home", home.path, "--broker", address]
    gateway += ["--cloud", f"http://127.0.0.1:{cloud_port}"]

    def backlog():
        (row,) = listing(home, "backlog")
        return row["ciphertexts"], row["folds"]

    with ExitStack() as stack:
        broker = stack.enter_context(ExitStack())
        broker.enter_context(run_broker(broker_port))
        first = stack.enter_context(running(gateway, tmp_path / "first.log", "The gateway is on"))
        fleet = stack.enter_context(run_fleet(find_firmware(HOST, lean=False), files))
        feed_lines(fleet, dict.fromkeys(names, f"{slot} 1\n"))
        wait_until(lambda: backlog() == (5, 1))
        first.kill()
        first.wait()

        stack.enter_context(running(gateway, tmp_path / "second.log", "The gateway is on"))
        topic = f"hushmeter/{listing(home, 'meters')[0]['link']}/up"
        forged = b"\x01\x04" + key_id_of(home) + bytes(300)
        multiple([(topic, forged, 1), (topic, forged[:9], 1)], "127.0.0.1", broker_port)
        feed_lines(fleet, dict.fromkeys(names, f"{slot + 1} 20\n"))
        assert rejections(home) == {"frame: forged or damaged": 1, "frame: truncated": 1}

        broker.close()
        broker.enter_context(run_broker(broker_port))
        feed_lines(fleet, dict.fromkeys(names, f"{slot + 2} 300\n"))
        wait_until(lambda: backlog() == (15, 3))

        stack.enter_context(running(cloud, tmp_path / "cloud.log", "The cloud listens"))
        wait_until(lambda: backlog() == (0, 0))
        for table in ("readings", "totals"):
            assert ask(home, f"SELECT sum(kwh) FROM {table}").rows == [(kwh(5 * 321),)]
        assert "running already" in cli("cloud", "--home", home.path, "--port", 0, status=1).stderr
    assert "nothing is lost" in (tmp_path / "second.log").read_text()


def key_id_of(home):
    return bytes.fromhex(json.loads((home.gateway / "deployment.json").read_text())["key_id"])
