"""Consent from end to end: the command, the cloud, a gateway, Mosquitto and the host's firmware."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest
from click.testing import CliRunner

import hushmeter
from hushmeter.cli import command
from hushmeter.embedded import openings, replayed
from hushmeter.embedded.broker import free_port, run_broker
from hushmeter.embedded.firmware import Firmware, meter_files
from hushmeter.embedded.fleet import run_fleet
from hushmeter.embedded.pipeline import run_gateway
from hushmeter.openings.recipients import own_key
from hushmeter.openings.result_file import ResultFile
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.multikey.openings_ballot import Ballot
from hushmeter_cloud.multikey.openings_desk import Desk
from hushmeter_core.errors import InconsistentError
from hushmeter_gateway import consent
from hushmeter_gateway.blobs import Profile
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.store import Store
from support.homes import MARCH, cli, load, make_home, street
from support.multikey import small_helper
from support.openings import audit_trail, new_recipient, plain, printed

ROWS = street(range(3), range(2))
NAMES = ["elm-0", "elm-1", "elm-2"]
SQL = "SELECT sum(kwh), (SELECT sum(kwh * kwh) FROM readings) FROM totals"
PARAMETERS = small_helper().public


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("consent") / "town", small_helper(), policy="open")
    with home.cloud_url() as url, home.announce(url):
        load(home, ROWS, "--consent", "approve", how="replay")
        cli("policy", "set", "--require-consent", "--home", home.path)
        yield home


@pytest.fixture
def seen_by_the_cloud(monkeypatch):
    """Each locked pack, with the shares that the gateway passed on for it."""
    seen, close = [], Ballot.close

    def watched(ballot):
        seen.extend(zip(ballot._locked, ballot._shares, strict=True))
        return close(ballot)

    monkeypatch.setattr(Ballot, "close", watched)
    return seen


@contextmanager
def setting(home, meter, word):
    replayed.store_consent(home, [meter], word)
    yield
    replayed.store_consent(home, [meter], "approve")


def test_with_consent_the_recipient_alone_learns_it(town, tmp_path, seen_by_the_cloud):
    key, file = new_recipient(town, "council", tmp_path), tmp_path / "council.result"
    asking = ("query", SQL, "--to", "council", "-o", file, "--home", town.path)
    assert "homes' consent" in cli(*asking, status=1).stderr
    cli(*asking, "--consent", "--reason", "A heat network")
    assert printed("result", "open", file, "--key", key) == plain(ROWS, SQL)
    (entry,) = audit_trail(town, "opening")
    assert "for council (key" in entry["detail"] and '"A heat network"' in entry["detail"]
    analyst = own_key(town.analyst, PARAMETERS).secret
    assert len(seen_by_the_cloud) == 2
    for locked, shares in seen_by_the_cloud:
        (left,) = locked.unlock(shares)
        for share in (1, analyst.share(left.a)):
            with pytest.raises(InconsistentError):
                PARAMETERS.group.message_of(left.b, share)


def test_a_step_that_depends_on_another_asks_again_and_says_so(town, caplog):
    sql = "SELECT sum(kwh * (SELECT sum(kwh) FROM totals)) FROM readings"
    assert printed("query", sql, "--consent", "--home", town.path) == plain(ROWS, sql)
    assert "asked once for each step" in caplog.text


def test_a_joint_opening_is_for_the_homes_alone(town, tmp_path, seen_by_the_cloud):
    file, sql = tmp_path / "homes.result", "SELECT sum(kwh) FROM readings"
    with setting(town, "elm-1", "homes"):
        cli("query", sql, "--joint", "-o", file, "--home", town.path)
    opening = ("result", "open", file, "--home", town.path)
    assert [printed(*opening, "--meter", name) for name in NAMES] == [plain(ROWS, sql)] * 3
    assert "not for analyst" in cli(*opening, status=1).stderr
    (delivery,) = ResultFile.read(file).record.deliveries
    assert replayed.open_with_meter(town, "elm-0", delivery.packs["elm-1"]) == [None]
    ((locked, shares),) = seen_by_the_cloud
    masked = PARAMETERS.group.message_of(locked.ciphertext.b, shares[0] * shares[1] * shares[2])
    assert abs(masked) > 2**600

    (message,) = replayed.open_with_meter(town, "elm-2", delivery.packs["elm-2"])
    reply = f"ready\nopened {message.to_bytes(PARAMETERS.group.width // 2, 'little').hex()}\n"
    typed = CliRunner().invoke(
        command, ["result", "open", str(file), "--meter", "elm-2", "--console"], input=reply
    )
    assert f"?open {delivery.packs['elm-2'][0].hex()}\n" in typed.stderr
    assert typed.stdout == cli(*opening, "--meter", "elm-2").stdout


def test_a_refusal_and_a_silent_meter_are_named_and_nothing_opens(town, seen_by_the_cloud):
    advance = Desk._advance

    def once_the_others_have_answered(desk):
        for sitting in desk._sittings.values():
            if sitting.ballot.awaited == ["elm-2"]:
                sitting.deadline -= 600
        advance(desk)

    with (
        patch.object(Desk, "_advance", once_the_others_have_answered),
        setting(town, "elm-1", "homes"),
        patch.object(openings, "run_replayed", partial(replayed.run_replayed, names=NAMES[:2])),
    ):
        failed = cli("query", SQL, "--consent", "--wait", "10m", "--home", town.path, status=1)
    assert "refused by elm-1 (" in failed.stderr and "no answer from elm-2 (" in failed.stderr
    assert failed.stdout == "" and "elm-0" not in failed.stderr
    assert [shares for _, shares in seen_by_the_cloud] == [[], []]
    assert audit_trail(town, "opening")[-1]["outcome"] == "refused"


def test_the_firmware_gives_no_share_for_what_the_helper_did_not_sign(town):
    with Cloud(town.cloud).open_store() as store:
        (block,) = store.blocks("elm", 0, range(MARCH), {"elm-0"}, with_beta=True)
    stored_a = block.beta[PARAMETERS.group.width : 2 * PARAMETERS.group.width]
    changes = {"elm-0": {"a": stored_a}, "elm-1": {"signature": bytes(64)}, "elm-2": {}}
    requests = consent._requests

    def changed(canvass, asked):
        return [replace(each, **changes[asked.meter]) for each in requests(canvass, asked)]

    with (
        patch.object(consent, "_requests", changed),
        hushmeter.connect(town.path) as connection,
        pytest.raises(hushmeter.NoConsentError) as refusal,
    ):
        connection.query(SQL, consent=True)
    assert refusal.value.obstacles == {"elm-0": "distrusts", "elm-1": "distrusts"}


def test_a_request_outlasts_a_restart_of_gateway_and_broker(town):
    firmware, port = Firmware(engine="multikey"), free_port()
    broker, sql = ("127.0.0.1", port), "SELECT sum(kwh) FROM readings"

    def query():
        with hushmeter.connect(town.path) as connection:
            return connection.query(sql, consent=True, wait=60).rows

    @contextmanager
    def running(names):
        with (
            run_broker(port),
            run_gateway(town, broker, url, lambda: (MARCH + 3) * 1800),
            meter_files(town, store, firmware, names, Profile(channels, broker)) as files,
            run_fleet(firmware.image(), files) as consoles,
        ):
            yield consoles

    with (
        patch.object(openings, "replayed_meters", return_value=[]),
        town.cloud_url() as url,
        Store(town.gateway) as store,
        ThreadPoolExecutor() as threads,
    ):
        channels, answer = Registry(store).channels(), threads.submit(query)
        with running(NAMES[:1]) as consoles:
            consoles.wait_for("asked", NAMES[:1])
        assert not answer.done()
        with running(NAMES):
            assert answer.result() == plain(ROWS, sql)
