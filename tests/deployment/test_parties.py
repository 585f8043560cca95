"""Separate homes, credentials, certificates and the passphrase, one command at a time."""

import hashlib
import json
import os
import pty
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from hushmeter import certificates, key_locks
from hushmeter.analyst import Analyst
from hushmeter.embedded import secured_broker
from hushmeter.embedded.broker import free_port
from hushmeter.embedded.home import Home
from hushmeter.master_files import is_locked, read_master, write_master
from hushmeter.party_files import read_deployment
from hushmeter.tls_files import TlsFiles
from hushmeter_cloud.server import Server
from hushmeter_core.errors import FormatError, InputError, PolicyError
from hushmeter_core.handoff import Batch
from hushmeter_core.master import MasterKey
from hushmeter_gateway import service
from hushmeter_gateway.accounts import gateway_account, meter_accounts
from hushmeter_gateway.broker_route import tls_context
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.mqtt import Session
from hushmeter_gateway.store import Store
from hushmeter_gateway.uplink import Uplink
from hushmeter_serving.listener import Identity
from support.homes import HUSHMETER, ask, cli, load, running, street, total, wait_until

PASSPHRASE = "a café on the far bank"
SUM = "SELECT sum(kwh) FROM readings"


def at(home, *arguments, status=0):
    result = cli(*arguments, "--home", home.path, status=status)
    return result.stderr if status else result.stdout.strip()


class Apart:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.analyst, self.cloud, self.gateway = (Home(folder / name) for name in "acg")
        self.deployment = at(self.analyst, "setup", "analyst")
        url = f"https://127.0.0.1:{self.port}"
        self.invitation = at(self.cloud, "setup", "cloud", self.deployment, "--url", url)
        self.join(self.gateway, "gateway", "north")
        self.join(self.analyst, "statistics", "research")

    def join(self, home, role, name):
        how = ["gateway"] if role == "gateway" else ["client", "--role", role]
        request = at(home, "setup", *how, self.invitation, "--name", name)
        at(self.cloud, "credential", "add", request, "--role", role)

    @contextmanager
    def serving(self):
        tls = TlsFiles(self.cloud.cloud)
        with Server(self.cloud.cloud, self.port, identity=Identity(tls.certificate, tls.key)) as s:
            yield s.url

    def works(self):
        return (
            at(self.analyst, "query", "SELECT count(*) FROM totals", "--format", "csv")[-1] == "0"
        )


@pytest.fixture
def apart(tmp_path, master, monkeypatch):
    monkeypatch.setattr(MasterKey, "generate", lambda _: master)
    return Apart(tmp_path)


def test_commands_find_the_cloud_and_say_when_their_party_is_elsewhere(apart, tmp_path):
    rows, office, billing = street(range(5), range(48)), Home(tmp_path / "o"), Home(tmp_path / "b")
    apart.join(office, "operator", "office")
    apart.join(billing, "billing", "accounts")
    shutil.copy(apart.analyst.analyst / "master.key", billing.analyst)
    with apart.serving():
        load(apart.gateway, rows, "--lean", "--gateway", "north")
        load(
            apart.gateway,
            [(*row[:3], 1) for row in rows if row[2] == rows[0][2]],
            "--lean",
            "--correct",
        )
        assert ask(apart.analyst, SUM).rows == [
            (total(rows) - total(rows[::48]) + total([(0, 0, 0, 5)]),)
        ]
        assert at(office, "period", "list", "--format", "json") == "[]"
        for home, command, said in (
            (apart.gateway, ["query", SUM], "analyst is not in the home"),
            (apart.cloud, ["query", SUM], "analyst is not in the home"),
            (apart.analyst, ["gateway", "query"], "gateway is not in the home"),
            (apart.analyst, ["enroll", "a"], "gateway is not in the home"),
            (apart.analyst, ["series", "list"], "operator is not in the home"),
            (apart.analyst, ["cloud"], "cloud is not in the home"),
            (apart.gateway, ["credential", "list"], "cloud is not in the home"),
            (apart.gateway, ["gateway", "add", "south"], "setup gateway"),
            (apart.cloud, ["broker", "run"], "broker is not in the home"),
            (apart.analyst, ["bill", "--month", "2013-03"], "lacks the billing role"),
            (billing, ["query", SUM], "lacks the statistics role"),
        ):
            assert said in at(home, *command, status=1), command


def test_a_wrong_or_changed_file_sets_up_nothing(
    apart, new_home, other_master, tmp_path, monkeypatch
):
    fresh, request = Home(tmp_path / "fresh"), apart.analyst.analyst / "research.request"
    (newer := tmp_path / "newer").write_text('{"format": 2}')
    for arguments, said in (
        (["gateway", apart.invitation, "--fingerprint", "0" * 32], "does not have that finger"),
        (["gateway", request], "is no hushmeter invitation"),
        (["gateway", newer], "has format 2"),
        (["gateway", apart.invitation, "--name", "../x"], "cannot name"),
        (["client", apart.invitation, "--role", "billing", "--name", "../x"], "cannot name"),
        (["cloud", apart.deployment, "--url", "http://cloud.example"], "loopback"),
    ):
        assert said in at(fresh, "setup", *arguments, status=1)
    assert not fresh.path.exists()
    assert "must not share" in at(apart.analyst, "setup", "gateway", apart.invitation, status=1)
    assert "must not share" in at(apart.cloud, "setup", "analyst", status=1)
    assert "never replaced" in at(apart.gateway, "setup", "gateway", apart.invitation, status=1)
    assert "needs TLS" in at(new_home(), "cloud", "--listen", "0.0.0.0", status=1)
    monkeypatch.setattr(MasterKey, "generate", lambda _: other_master)
    at(fresh, "setup", "analyst")
    assert "has not joined" in at(fresh, "query", SUM, status=1)
    assert "another deployment" in at(
        fresh, "setup", "client", apart.invitation, "--role", "billing", status=1
    )


def test_a_request_gets_only_what_the_operator_means_to_give(apart, tmp_path):
    def add(request, role, *flags, status=1):
        return at(apart.cloud, "credential", "add", request, "--role", role, *flags, status=status)

    greedy = at(Home(tmp_path / "x"), "setup", "client", apart.invitation, "--role", "operator")
    assert "asks for the operator role" in add(greedy, "statistics")
    assert "already" in add(greedy, "operator", "--name", "research", "--replace")
    twin = at(Home(tmp_path / "y"), "setup", "gateway", apart.invitation, "--name", "north")
    assert "could write its cohorts" in add(twin, "gateway", "--name", "innocent")
    old = apart.analyst.analyst / "research.request"
    add(old, "statistics", status=0)
    at(apart.cloud, "credential", "revoke", "research")
    assert "was revoked" in add(old, "statistics", "--name", "again")
    assert "no credential" in at(apart.cloud, "credential", "revoke", "nobody", status=1)
    listed = json.loads(at(apart.cloud, "credential", "list", "--format", "json"))
    assert [(r["name"], r["gateway"], bool(r["revoked"])) for r in listed] == [
        ("north", "north", False),
        ("research", None, True),
    ]


def test_a_token_is_replaced_under_a_running_gateway(apart):
    role = ("--role", "gateway")
    with (
        apart.serving() as url,
        Store(apart.gateway.gateway) as store,
        Uplink.open(store, url) as uplink,
    ):
        request = at(apart.gateway, "credential", "request", *role, "--name", "north-2")
        assert "the old token stays" in at(apart.gateway, "credential", "switch", *role, status=1)
        at(apart.cloud, "credential", "add", request, *role, "--replace")
        assert uplink.send(Batch(1800)).refusals == []
        at(apart.gateway, "credential", "switch", *role)
        at(apart.cloud, "credential", "revoke", "north")
        assert uplink.send(Batch(1800)).refusals == []
        at(apart.cloud, "credential", "revoke", "north-2")
        with pytest.raises(PolicyError, match="north-2 was revoked"):
            uplink.send(Batch(1800))


def test_an_old_store_brings_no_revoked_credential_back(apart):
    old = (store := apart.cloud.cloud / "cloud.db").read_bytes()
    at(apart.cloud, "credential", "revoke", "research")
    store.write_bytes(old)
    assert not json.loads(at(apart.cloud, "credential", "list", "--format", "json"))[1]["revoked"]
    with apart.serving():
        assert "research was revoked" in at(apart.analyst, "query", SUM, status=1)


def test_certificates_are_renewed_and_replaced_under_a_running_cloud(apart, tmp_path):
    tls, own = TlsFiles(apart.cloud.cloud), TlsFiles(tmp_path)
    first = tls.current()
    with apart.serving():
        at(apart.cloud, "tls", "renew", "--within", "30d")
        assert tls.current() == first
        at(apart.cloud, "tls", "renew", "--within", "400d", "--host", "cloud.example")
        assert tls.current().public_key() != first.public_key() and apart.works()
        assert "127.0.0.1 cloud.example" in at(apart.cloud, "tls", "show", "--format", "csv")

        install = ["tls", "install", "--cert", own.certificate, "--key", own.key]
        own.issue(["elsewhere.example"])
        assert "would not take" in at(apart.cloud, *install, "--ca", own.authority, status=1)
        own.issue(["127.0.0.1"])
        assert "would not take" in at(apart.cloud, *install, status=1)
        assert "is not the key" in at(apart.cloud, *install, "--key", tls.key, status=1)
        assert apart.works()

        (both := tmp_path / "both.pem").write_bytes(
            own.authority.read_bytes() + own.authority_key.read_bytes()
        )
        invitation = at(apart.cloud, *install, "--ca", both)
        assert "PRIVATE" not in Path(invitation).read_text()
        assert "does not prove that it is the cloud" in at(apart.analyst, "query", SUM, status=1)
        at(apart.analyst, "setup", "update", invitation)
        assert apart.works()
        assert "your own" in at(apart.cloud, "tls", "renew", status=1)


def test_an_expired_certificate_is_not_installed(apart, tmp_path, monkeypatch):
    monkeypatch.setattr(certificates, "SERVER_DAYS", 0.5)
    (own := TlsFiles(tmp_path)).issue(["127.0.0.1"])
    flags = ("--cert", own.certificate, "--key", own.key, "--ca", own.authority)
    assert "expired" in at(apart.cloud, "tls", "install", *flags, status=1)


def test_a_bad_certificate_or_authority_is_named_with_its_cure(apart, monkeypatch):
    def complaints(host):
        """The analyst's, the gateway's over HTTP, and over MQTT, which fails as early."""
        url, trust = (
            f"https://{host}:{apart.port}",
            ssl.create_default_context(cafile=tls.authority),
        )
        with apart.serving():
            yield at(apart.analyst, "query", SUM, "--cloud", url, status=1)
            yield at(apart.gateway, "enroll", "house", "--cloud", url, status=1)
            with pytest.raises(ConnectionError) as refused:
                Session((host, apart.port), "a", None, trust)
            yield str(refused.value)

    tls = TlsFiles(apart.cloud.cloud)
    assert ["use a host name" in said for said in complaints("localhost")] == [True] * 3
    monkeypatch.setattr(certificates, "SERVER_DAYS", 0.5)
    tls.issue(["127.0.0.1"])
    assert ["tls renew" in said for said in complaints("127.0.0.1")] == [True] * 3

    for folder in (apart.analyst.analyst, apart.gateway.gateway):
        (folder / "cloud-ca.pem").write_text("damaged")
    assert ["holds no certificate" in said for said in complaints("127.0.0.1")][:2] == [True] * 2
    (apart.gateway.gateway / "broker-ca.pem").write_text("damaged")
    with pytest.raises(FormatError, match="holds no certificate"):
        tls_context(apart.gateway.gateway, ("mqtt.example", 8883))


def test_a_client_that_waits_for_an_answer_probes_its_connection(apart):
    with (
        apart.serving() as url,
        Analyst(apart.analyst.analyst, url) as analyst,
        analyst.cloud._request("/v1/catalogue") as response,
    ):
        assert response._connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def test_a_new_master_key_reaches_each_home_from_the_analyst_alone(
    apart, other_master, tmp_path, monkeypatch
):
    def fingerprint():
        return hashlib.sha256(Path(apart.deployment).read_bytes()).hexdigest()[:32]

    def accept(home):
        at(home, "key", "accept", apart.deployment, "--fingerprint", fingerprint())

    old, new = street(range(5), [0]), street(range(5), [1])
    south, second = Home(tmp_path / "south"), Home(tmp_path / "second")
    stale = shutil.copy(apart.invitation, tmp_path)
    monkeypatch.setattr(MasterKey, "generate", lambda _: other_master)
    with apart.serving():
        load(apart.gateway, old, "--lean")
        at(apart.analyst, "key", "rotate")
        accept(apart.gateway)
        assert "the cloud says: master key" in load(apart.gateway, new, "--lean", status=1)
    assert fingerprint() in at(apart.analyst, "key", "list")
    accept(apart.cloud)
    with apart.serving():
        load(apart.gateway, new, "--lean")
        assert ask(apart.analyst, SUM).rows == [(total(old + new),)]

    vouched = ("--analyst-fingerprint", fingerprint())
    assert "not the analyst's" in at(south, "setup", "gateway", stale, *vouched, status=1)
    assert not south.path.exists()
    at(south, "setup", "gateway", apart.invitation, *vouched)
    at(south, "setup", "client", stale, "--role", "operator")
    assert [read_deployment(folder).newest for folder in south.clients] == [1, 1]

    at(second, "setup", "client", stale, "--role", "billing")
    assert "key accept" in cli("setup", "update", apart.invitation, "--home", second.path).stderr
    assert read_deployment(second.analyst).newest == 0
    assert "copy it from the analyst" in at(second, "query", SUM, status=1)


def test_the_brokers_files_are_held_to_their_fingerprints(apart, tmp_path, monkeypatch):
    apart.join(south := Home(tmp_path / "south"), "gateway", "south")
    authority, accounts = at(apart.gateway, "broker", "setup"), at(south, "broker", "accounts")
    for home, command, taken in (
        (south, ("use", "127.0.0.1:1", "--ca", authority), south.gateway / "broker-ca.pem"),
        (
            apart.gateway,
            ("sync", "--admit", accounts),
            apart.gateway.broker / "guests" / "gateway-south.accounts",
        ),
    ):
        right = hashlib.sha256(Path(command[-1]).read_bytes()).hexdigest()[:32]
        assert "not the file" in at(home, "broker", *command, "--fingerprint", "0" * 32, status=1)
        assert "give --" in at(home, "broker", *command[:-2], "--fingerprint", right, status=2)
        assert not taken.exists()
        at(home, "broker", *command, "--fingerprint", right)
        assert taken.exists() and right in cli("broker", *command, "--home", home.path).stderr
    # A large fleet's accounts are longer than any other public file.
    monkeypatch.setattr("hushmeter.exchange._LARGEST_FILE", 16)
    at(apart.gateway, "broker", "sync", "--admit", accounts, "--fingerprint", right)


def test_a_broker_serves_a_gateway_of_another_home_and_rotated_meters(apart, tmp_path):
    south, address = Home(tmp_path / "south"), ("127.0.0.1", free_port())
    apart.join(south, "gateway", "south")
    authority = at(apart.gateway, "broker", "setup", "--port", address[1])
    at(south, "broker", "use", f"127.0.0.1:{address[1]}", "--ca", authority)
    with apart.serving():
        at(south, "enroll", "house", "--cohort", "oak")
    at(south, "meter", "rotate", "house")
    with Store(south.gateway) as store:
        credentials = Credentials(south.gateway, store.key_id)
        own, (_, rotated) = gateway_account(store, credentials), meter_accounts(store, credentials)
    accounts, tls = at(south, "broker", "accounts"), tls_context(south.gateway, address)
    twice = at(apart.gateway, "broker", "accounts")
    assert "two gateways" in at(apart.gateway, "broker", "sync", "--admit", twice, status=1)
    assert "not a gateway's" in at(apart.gateway, "broker", "sync", "--admit", authority, status=1)
    at(apart.gateway, "broker", "sync", "--admit", accounts)
    with running(
        [*HUSHMETER, "broker", "run", "--home", apart.gateway.path], tmp_path / "log", " running"
    ):
        up, down = (f"hushmeter/{rotated.meter_id}/{way}" for way in ("up", "down"))
        with (
            Session(address, "hushmeter/+/up", own, tls) as gateway,
            Session(address, down, rotated, tls) as meter,
        ):
            meter.answer(
                [(f"hushmeter/{'0' * 16}/up", b"no"), *[(up, b"frame")] * 200, (up, b"end")]
            )
            heard = []
            while (up, b"end") not in heard:
                heard += gateway.receive(1)
            assert heard[:-1] == [(up, b"frame")] * 200
            gateway.answer([(down, b"receipt")])
            assert wait_until(lambda: meter.receive(1)) == [(down, b"receipt")]

            before = gateway._socket.getpeercert()
            at(apart.gateway, "tls", "renew")

            def is_renewed():
                with Session(address, down, rotated, tls) as again:
                    return again._socket.getpeercert() != before

            wait_until(is_renewed, 20)
            at(apart.gateway, "broker", "sync", "--dismiss", "south")
            with pytest.raises(OSError):
                gateway.receive(20)
        at(apart.gateway, "tls", "renew", "--new-ca")
    assert secured_broker.sync(apart.gateway) == 1
    assert tls_context(south.gateway, ("127.0.0.1", 1)) is None
    assert tls_context(south.gateway, ("mqtt.example", 1883)).check_hostname


def test_a_cloud_that_hangs_does_not_hold_up_a_gateways_stop(new_home, monkeypatch):
    monkeypatch.setattr(service, "_STOP_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        with service.Service(new_home().gateway, ("127.0.0.1", free_port()), url) as gateway:
            connection, _ = mute.accept()
        with connection:
            assert connection.recv(4) == b"POST" and gateway._threads[1].is_alive()
    for thread in gateway._threads:
        thread.join()
    gateway._resources.close()


@pytest.fixture
def locked(new_home, master, monkeypatch):
    monkeypatch.setattr(key_locks, "_COST", 14)
    monkeypatch.delenv("HUSHMETER_PASSPHRASE_FILE", raising=False)
    home = new_home()
    write_master(home.analyst, read_deployment(home.analyst), master, PASSPHRASE)
    return home


def test_a_locked_secret_opens_with_its_passphrase_alone(
    locked, master, tmp_path, monkeypatch, caplog
):
    place = (locked.analyst, read_deployment(locked.analyst), master.public.key_id)
    assert is_locked(locked.analyst / "master.key")
    with pytest.raises(InputError, match=r"no terminal.*HUSHMETER_PASSPHRASE_FILE"):
        read_master(*place)
    with pytest.raises(InputError, match="does not open"):
        read_master(*place, PASSPHRASE + "!")
    monkeypatch.setenv("HUSHMETER_PASSPHRASE_FILE", PASSPHRASE)
    assert PASSPHRASE not in at(locked, "query", SUM, status=1)

    (file := tmp_path / "phrase").write_text(PASSPHRASE.replace("é", "e\u0301") + "\r\n")
    file.chmod(0o644)
    (locked.analyst / "master.key").chmod(0o640)
    monkeypatch.setenv("HUSHMETER_PASSPHRASE_FILE", str(file))
    assert read_master(*place).to_bytes() == master.to_bytes()
    assert caplog.text.count("chmod 600") == 2
    file.write_text("short")
    assert "easy to guess" in at(Home(tmp_path / "new"), "init", "--passphrase", status=1)


@pytest.mark.parametrize("party", ["cloud", "gateway"])
def test_a_server_refuses_a_locked_master_secret_too(locked, party):
    shutil.copy(locked.analyst / "master.key", locked.path / party / "notes")
    assert "is the master secret" in at(locked, party, status=1)


def test_a_terminal_is_asked_and_shows_nothing():
    script = "from hushmeter.passphrases import *; print('length', len(obtain_new_passphrase()))"
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if "PASSPHRASE" not in k}
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        [sys.executable, "-c", script], **ends, env=environment, start_new_session=True
    ):
        shown = b""
        for prompt, typed in (
            (b"master secret: ", True),
            (b"again: ", True),
            (b"length 14", False),
        ):
            while prompt not in shown:
                shown += os.read(ours, 100)
            os.write(ours, b"twelve or more\n" * typed)
    os.close(ours)
    os.close(theirs)
    assert b"twelve" not in shown
