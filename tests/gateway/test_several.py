"""Several gateways, one cloud."""

import json
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from hushmeter.embedded.boards import HOST, find_firmware
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.fleet import feed_lines, run_fleet
from hushmeter.embedded.gateways import add_gateway
from hushmeter.embedded.home import Home
from hushmeter_cloud.folder import Cloud
from hushmeter_core.channels import default_channel
from hushmeter_core.errors import FormatError, InputError, PolicyError
from hushmeter_gateway.desk import open_desk
from hushmeter_gateway.store import Store
from support.homes import (
    HUSHMETER,
    MARCH,
    ask,
    cli,
    kwh,
    load,
    running,
    street,
    total,
    wait_until,
)
from support.rig import Rig

NORTH = ("--gateway", "north")
BY_COHORT = "SELECT cohort, sum(kwh) FROM {} GROUP BY cohort ORDER BY cohort"


def listing(home, name):
    place = ("--home", home.path, "--gateway", home.gateway_name)
    return json.loads(cli("gateway", "query", name, *place, "--format", "json").stdout)


def rejections(home):
    return [row["cause"] for row in listing(home, "rejections")]


def test_two_gateway_processes_on_one_broker_feed_one_cloud_exactly(new_home, tmp_path):
    home, slot = new_home(), int(time.time()) // 1800 - 10
    cli("gateway", "add", "north", "--home", home.path)
    with ExitStack() as stack:
        place = ["--home", home.path]
        cloud = [*HUSHMETER, "cloud", *place, "--port", 0]
        stack.enter_context(running(cloud, tmp_path / "cloud.log", "The cloud listens"))
        place += ["--broker", f"127.0.0.1:{stack.enter_context(run_broker())[1]}"]
        files, lines = {}, {}
        for gateway, cohort, value in (("main", "elm", 1), ("north", "oak", 100)):
            own, names = [*place, "--gateway", gateway], [f"{cohort}-{n}" for n in range(5)]
            blobs = cli("enroll", *names, "--cohort", cohort, "--channel", "kwh", *own).stdout
            for name, blob in zip(names, blobs.split()[::2], strict=True):
                files[name] = (Path(blob), tmp_path / name)
                lines[name] = f"{slot} {value}\n{slot + 1} {2 * value}\n"
            log = tmp_path / f"{gateway}.log"
            stack.enter_context(running([*HUSHMETER, "gateway", *own], log, "The gateway is on"))
        feed_lines(stack.enter_context(run_fleet(find_firmware(HOST, lean=True), files)), lines)
        for own in (home, Home(home.path, "north")):
            wait_until(lambda own=own: [f["state"] for f in listing(own, "folds")] == ["sent"] * 2)
            assert rejections(own) == []
        for table in ("readings", "totals"):
            assert ask(home, BY_COHORT.format(table)).rows == [("elm", kwh(15)), ("oak", kwh(1500))]


def test_a_cohort_or_meter_of_another_gateway_is_refused_before_anything_is_stored(new_home):
    home, elm, oak = new_home(), street(range(5), [0]), street(range(5), [0, 1], "oak")
    north = add_gateway(home, "north")
    load(home, elm, "--lean")
    said = load(home, [*oak, ("new", "elm", MARCH, 1)], *NORTH, status=1)
    assert "cohort elm belongs to gateway main, not north" in said
    said = cli("enroll", "elm-0", "--cohort", "ash", "--home", home.path, *NORTH, status=1).stderr
    assert "meter elm-0 belongs to gateway main" in said
    assert listing(north, "meters") == []
    load(home, oak, "--lean", *NORTH, how="replay")
    assert "belongs to gateway north" in load(home, oak, "--lean", how="replay", status=1)
    assert ask(home, BY_COHORT.format("totals")).rows == [("elm", total(elm)), ("oak", total(oak))]


def test_the_cloud_screens_the_batches_of_a_gateway_that_claimed_nothing(new_home):
    home, rows = new_home(policy="open"), street(range(2), [0])
    load(home, rows, "--lean")
    with Rig(add_gateway(home, "north")) as rig:
        for meter in rig.meters(1, start=7) + rig.meters(1, "oak"):
            meter.report(MARCH + 1, 1000)
        with pytest.raises(FormatError, match="rejections"):
            rig.settle()
        assert "cloud: another gateway's cohort" in rejections(rig.home)
        assert ask(home, BY_COHORT.format("readings")).rows == [("elm", total(rows)), ("oak", 1)]


def test_gateways_agree_on_channel_ids(new_home):
    home = new_home(policy="open")
    add_gateway(home, "north")
    load(home, [("a", "elm", MARCH, 1, 20)], "--lean", channels=("kwh", "volts"))
    rows = [("b", "oak", MARCH, 1, 300, 4000)]
    load(home, rows, "--lean", *NORTH, channels=("kwh", "amps", "volts"))
    assert ask(home, "SELECT sum(volts), sum(amps) FROM readings").rows == [(kwh(4020), kwh(300))]


def test_of_two_gateways_that_pick_one_channel_id_the_second_is_told(rig):
    with Store(add_gateway(rig.home, "north").gateway) as store, open_desk(store, rig.url) as desk:
        rig.desk.claim({}, [default_channel("volts", rig.desk.channels())])
        with pytest.raises(InputError, match="run this again"):
            desk.claim({"b": "oak"}, [default_channel("amps", desk.channels())])
        desk.claim({"b": "oak"}, [default_channel("amps", desk.channels())])


def test_a_deleted_token_stops_working_at_once(rig):
    assert rig.desk.holdings(["a"]) == []
    with closing(Cloud(rig.home.cloud).open_store().db) as db:
        db.execute("DELETE FROM credentials WHERE role = 'gateway'")
    with pytest.raises(PolicyError, match="does not know this token"):
        rig.desk.holdings(["a"])


def test_a_gateway_needs_a_new_and_plain_name(new_home):
    place = ("--home", new_home().path)
    cli("gateway", "add", "north", *place)
    for name, complaint in (("north", "already"), ("main", "already"), ("../x", "cannot name")):
        assert complaint in cli("gateway", "add", name, *place, status=1).stderr
    said = cli("gateway", "--gateway", "nort", "query", *place, status=1).stderr
    assert "choose from main, north" in said
