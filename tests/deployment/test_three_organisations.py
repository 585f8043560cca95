"""Analyst, gateway, cloud, Mosquitto and firmware as processes in separate homes, over TLS."""

import json
import os
import re
import select
import shutil
import socket
import ssl
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from pathlib import Path

import httpx
import pytest

from hushmeter.embedded.boards import HOST, find_firmware
from hushmeter.embedded.broker import free_port
from hushmeter.embedded.fleet import feed_lines, run_fleet
from hushmeter.master_files import read_master
from hushmeter.party_files import read_deployment, read_token
from hushmeter_core.frames import Kind, Receipt, Status
from hushmeter_core.master import MasterKey
from hushmeter_gateway.accounts import gateway_account, meter_account
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.mosquitto import MAX_PACKET_BYTES
from hushmeter_gateway.mqtt import Session
from hushmeter_gateway.store import Store
from support.homes import HUSHMETER, cli, kwh, run, running, wait_until

PASSPHRASE = "seven herons on a wet roof"
READING = re.compile(rb"hushmeter/([0-9a-f]{16})/up..(\x01\x03)", re.DOTALL)


@contextmanager
def modem(broker, tls):
    """Does for the host firmware what a modem does for a board: TLS. It keeps what meters send."""
    streams = []

    def relay(meter):
        streams.append(sent := bytearray())
        with (
            meter,
            suppress(OSError),
            tls.wrap_socket(socket.create_connection(broker), server_hostname=broker[0]) as far,
        ):
            while True:
                for end in select.select([meter, far], [], [])[0]:
                    end.setblocking(False)
                    with suppress(ssl.SSLWantReadError):
                        if not (data := end.recv(1 << 16)):
                            return
                        sent += data * (end is meter)
                        (far if end is meter else meter).sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", streams
        listener.shutdown(socket.SHUT_RDWR)


def first_reading(streams):
    """A meter's id, and a frame of its own as it went over the wire."""
    for stream in map(bytes, streams):
        if found := READING.search(stream):
            length = stream[found.start() - 3]
            assert stream[found.start() - 4] & 0xF0 == 0x30 and length < 0x80
            return bytes.fromhex(found[1].decode()), stream[
                found.start(2) : found.start() - 2 + length
            ]
    raise AssertionError("no meter sent a reading")


def arguments_of_our_processes():
    """Those of this process's descendants."""
    table = subprocess.run(["ps", "-eww", "-o", "pid=,ppid=,args="], capture_output=True, text=True)
    rows, ours = [line.split(None, 2) for line in table.stdout.splitlines()], {str(os.getpid())}
    for _ in range(3):
        ours |= {pid for pid, parent, _ in rows if parent in ours}
    return "\n".join(arguments for pid, _, arguments in rows if pid in ours)


def test_three_organisations_get_exact_answers_and_turn_the_rest_away(
    tmp_path, master, monkeypatch
):
    analyst, gateway, cloud = (tmp_path / name for name in ("retailer", "network", "hosting"))
    (post := tmp_path / "post").mkdir()
    (logs := tmp_path / "logs").mkdir()
    (phrase := tmp_path / "phrase").write_text(PASSPHRASE + "\n")
    phrase.chmod(0o600)
    monkeypatch.setenv("HUSHMETER_PASSPHRASE_FILE", str(phrase))
    monkeypatch.setattr(MasterKey, "generate", lambda _: master)
    url, broker, said = f"https://localhost:{free_port()}", ("127.0.0.1", free_port()), []

    def at(home, *arguments, status=0):
        said.append((result := cli(*arguments, "--home", home, status=status)).output)
        return result

    def send(result):
        """All that passes between homes goes through the post."""
        fingerprint = re.search(r"Its fingerprint is (\w+)", result.stderr)[1]
        return shutil.copy(result.stdout.strip(), post), "--fingerprint", fingerprint

    def query(sql):
        said.append(
            (done := run(*HUSHMETER, "query", sql, "--home", analyst, "--format", "json")).stderr
        )
        return done

    def listing(name):
        return json.loads(at(gateway, "gateway", "query", name, "--format", "json").stdout)

    deployment = send(at(analyst, "setup", "analyst", "--params", "jl2048", "--passphrase"))
    invitation = send(at(cloud, "setup", "cloud", *deployment, "--url", url))
    for role, request in {
        "gateway": at(gateway, "setup", "gateway", *invitation, "--name", "north"),
        "statistics": at(analyst, "setup", "client", *invitation, "--role", "statistics"),
        "billing": at(analyst, "setup", "client", *invitation, "--role", "billing"),
    }.items():
        at(cloud, "credential", "add", *send(request), "--role", role)
    authority, *_ = send(at(gateway, "broker", "setup", "--port", broker[1]))
    tls = ssl.create_default_context(cafile=authority)
    assert {home: sorted(p.name for p in home.iterdir()) for home in (analyst, gateway, cloud)} == {
        analyst: ["analyst"],
        gateway: ["broker", "gateway"],
        cloud: ["cloud"],
    }

    with ExitStack() as stack:
        for name, home, command, announcement in (
            ("cloud", cloud, ["cloud"], "listens at https://127.0.0.1"),
            ("broker", gateway, ["broker", "run"], " running"),
            ("gateway", gateway, ["gateway"], "The gateway is on"),
        ):
            stack.enter_context(
                running([*HUSHMETER, *command, "--home", home], logs / name, announcement)
            )
        address, streams = stack.enter_context(modem(broker, tls))

        # Meters are enrolled while the broker runs, which must reload.
        names, slot = [f"house-{number}" for number in range(5)], int(time.time()) // 1800 - 10
        flags = ("--cohort", "elm", "--broker", address, "--channel", "kwh")
        blobs = at(gateway, "enroll", *names, *flags).stdout.split()[::2]
        wait_until(lambda: "Reloading config" in (logs / "broker").read_text(), 20)
        files = {
            name: (Path(blob), tmp_path / name) for name, blob in zip(names, blobs, strict=True)
        }
        with run_fleet(find_firmware(HOST, lean=True), files) as fleet:
            lines = {
                name: f"{slot} {7 * n + 1}\n{slot + 1} {n * 300}\n" for n, name in enumerate(names)
            }
            feed_lines(fleet, lines)
            said.append(processes := arguments_of_our_processes())
        assert all(word in processes for word in ("mosquitto -c", "--blob", "hushmeter cloud"))

        with Store(gateway / "gateway") as store:
            credentials = Credentials(store.folder, store.key_id)
            accounts = [gateway_account(store, credentials)]
        links = {
            row["meter"]: credentials.link(bytes.fromhex(row["link"])) for row in listing("meters")
        }
        accounts += [meter_account(credentials, link.meter_id) for link in links.values()]
        meter_id, frame = first_reading(streams)
        name, own = next(item for item in links.items() if item[1].meter_id == meter_id)
        account, other = (
            meter_account(credentials, meter_id),
            next(k for k in links.values() if k != own),
        )

        # At the broker: no TLS, no account, and a wrong password.
        with pytest.raises(ConnectionError):
            Session(broker, own.topic("down"), account)
        for login in (None, type(account)(account.user, accounts[0].password)):
            with pytest.raises(ConnectionError, match="refused the connection"):
                Session(broker, own.topic("down"), login, tls)

        # Another meter's topic: had the first frame reached the gateway, it would count a forgery.
        # A replayed frame gets its receipt again, and is not counted again.
        with Session(broker, "hushmeter/#", account, tls) as session:
            session.answer([(other.topic("up"), frame), (own.topic("up"), frame)])
            ((topic, answer),) = wait_until(lambda: session.receive(1))
            kind, body = own.open(answer, downlink=True)
            assert (topic, kind) == (own.topic("down"), Kind.RECEIPT)
            assert (Receipt.unpack(body).slot, Receipt.unpack(body).status) == (slot, Status.STORED)
            assert listing("rejections") == []

            # The other meter's own account is let through, but the frame is not its own. The
            # first meter hears nothing of that topic, though it subscribed to all.
            with Session(
                broker, other.topic("down"), meter_account(credentials, other.meter_id), tls
            ) as second:
                second.answer([(other.topic("up"), frame)])
                rejected = wait_until(lambda: listing("rejections"))
                assert [(r["cause"], r["count"]) for r in rejected] == [
                    ("frame: forged or damaged", 1)
                ]
                assert session.receive(0.1) == []
                with pytest.raises(OSError):
                    second.answer([(other.topic("up"), bytes(MAX_PACKET_BYTES))])
                    second.receive(20)

            wait_until(
                lambda: (
                    not any(
                        listing("backlog")[0][k] for k in ("journalled", "ciphertexts", "folds")
                    )
                )
            )
            at(gateway, "meter", "revoke", name)
            with pytest.raises(OSError):
                session.receive(20)
        with pytest.raises(ConnectionError, match="refused the connection"):
            Session(broker, own.topic("down"), account, tls)

        done = query("SELECT count(*) AS n, sum(kwh) AS kwh FROM readings GROUP BY ts ORDER BY ts")
        assert json.loads(done.stdout or "0", parse_float=Decimal) == [
            {"n": 5, "kwh": kwh(75)},
            {"n": 5, "kwh": kwh(3000)},
        ], done.stderr
        assert "separates nothing" not in done.stderr

        # At the cloud: no trust, no TLS, no credential, the wrong role, and a revoked credential.
        facts = read_deployment(analyst / "analyst")
        tokens = {
            path.relative_to(tmp_path).as_posix(): read_token(path, facts)
            for path in tmp_path.glob("*/*/*.token")
        }
        for plain, trust in ((url, tls), (url.replace("https", "http"), False)):
            with pytest.raises(httpx.TransportError):
                httpx.get(f"{plain}/health", verify=trust, trust_env=False)
        trust = ssl.create_default_context(cafile=analyst / "analyst" / "cloud-ca.pem")
        with httpx.Client(base_url=url, verify=trust, trust_env=False) as http:

            def status(file):
                headers = {"Authorization": f"Bearer {tokens[file]}"} if file else {}
                return http.get("/v1/catalogue", headers=headers).status_code

            assert {file: status(file) for file in (None, *tokens)} == {
                None: 401,
                "network/gateway/cloud.token": 403,
                "retailer/analyst/billing.token": 403,
                "retailer/analyst/cloud.token": 200,
            }
            at(cloud, "credential", "revoke", "statistics")
            assert status("retailer/analyst/cloud.token") == 401
        refused = at(analyst, "query", "SELECT sum(kwh) FROM totals", status=1)
        assert "statistics was revoked" in refused.stderr
    audit = json.loads(at(cloud, "audit", "--outcome", "refused", "--format", "json").stdout)
    assert {row["caller"] for row in audit} == {"(unknown)", "north", "billing", "statistics"}

    assert read_master(analyst / "analyst", facts, facts.key_id).public == master.public
    keys = [*tmp_path.glob("*/*/tls/*.key")]
    secrets = [
        PASSPHRASE.encode(),
        master.to_bytes()[40:72],
        *(token.encode() for token in tokens.values()),
        *(account.password.encode() for account in accounts),
        *(key for link in links.values() for key in (link.uplink_key, link.downlink_key)),
        *(path.read_bytes().splitlines()[2] for path in keys),
    ]
    assert (len(keys), len(list(post.iterdir()))) == (4, 6)
    assert {path.stat().st_mode & 0o777 for path in (*keys, *tmp_path.glob("*/*/*.[kt][eo]*"))} == {
        0o600
    }
    public = [
        *post.iterdir(),
        *logs.iterdir(),
        gateway / "broker" / "passwords",
        *cloud.glob("*/*.db*"),
    ]
    public.append(analyst / "analyst" / "master.key")
    shown = b"\n".join(["\n".join(said).encode(), *map(Path.read_bytes, public)])
    assert b"PRIVATE KEY" not in shown
    for secret in secrets:
        assert not [
            form for form in (secret, secret.hex().encode(), b64encode(secret)) if form in shown
        ]
