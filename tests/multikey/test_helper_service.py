"""Four parties in homes of their own, with helper and cloud as processes over TLS."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest

from hushmeter import circuits
from hushmeter.embedded.broker import free_port
from hushmeter.embedded.home import Home
from hushmeter.party_files import read_deployment, read_token, write_token
from hushmeter_core.errors import UnavailableError, WrongKeyError
from hushmeter_core.multikey import helper_key
from hushmeter_helper.server import HelperServer
from support.homes import HUSHMETER, ask, cli, kwh, load, running, street, total, wait_until
from support.multikey import small_helper
from support.openings import audit_trail

ROWS = street(range(3), range(2))
QUERY = "SELECT sum(kwh), max(kwh) FROM readings"
ANSWER = [(total(ROWS), kwh(max(row[3] for row in ROWS)))]


def at(home, *arguments, status=0):
    result = cli(*arguments, "--home", home.path, status=status)
    return result.stderr if status else result.stdout.strip()


def set_up_helper(home, key, url):
    with patch.object(helper_key, "generate_helper", lambda _: key):
        return at(home, "setup", "helper", "--url", url)


class Apart(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.url = folder, f"https://127.0.0.1:{free_port()}"
        self.helper, self.cloud, self.gateway, self.analyst = (Home(folder / n) for n in "hcga")
        self.offer = set_up_helper(self.helper, small_helper(), self.url)
        place = ("--url", f"https://127.0.0.1:{free_port()}", "--policy", "open")
        self.invitation, request = at(self.cloud, "setup", "cloud", self.offer, *place).split("\n")
        at(self.helper, "helper", "approve", request)
        (listed,) = json.loads(at(self.helper, "key", "list", "--format", "json"))
        vouched = (self.invitation, "--helper-fingerprint", listed["fingerprint"])
        for home, role, how in [
            (self.gateway, "gateway", ["gateway"]),
            (self.analyst, "statistics", ["client", "--role", "statistics"]),
        ]:
            request = at(home, "setup", *how, *vouched)
            at(self.cloud, "credential", "add", request, "--role", role)

    def start(self, party, home, *flags):
        command = [*HUSHMETER, party, "--home", home.path, *flags]
        return self.enter_context(running(command, self.folder / f"{party}.log", "listens at"))

    def start_helper(self):
        flags = ("--workers", 1, "--monitor", 0, "--log-format", "json")
        self.process = self.start("helper", self.helper, *flags)

    def log(self):
        lines = (self.folder / "helper.log").read_text().splitlines()
        return "\n".join(json.loads(line)["message"] for line in lines)

    def monitor(self, route):
        return httpx.get(re.search(r"http://\S+", self.log())[0] + route, trust_env=False).text

    def answer(self):
        return ask(self.analyst, QUERY).rows

    def greet(self):
        with circuits.open_cloud(self.cloud.path) as cloud:
            cloud.helper.greet()


@pytest.fixture(scope="module")
def apart(tmp_path_factory):
    with Apart(tmp_path_factory.mktemp("apart")) as made:
        made.cloud_process = made.start("cloud", made.cloud)
        load(made.gateway, ROWS)  # with no helper yet
        assert f"the helper at {made.url} does not answer" in at(made.cloud, "status")
        made.start_helper()
        yield made


def children_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def test_a_query_crosses_four_homes_and_each_secret_stays_in_its_own(apart):
    assert apart.answer() == ANSWER
    assert re.search(r"hushmeter_helper_round_trips_total [1-9]", apart.monitor("/metrics"))
    assert '"cloud_approved": true' in apart.monitor("/health/ready")
    assert "takes this cloud's token" in at(apart.cloud, "status", "--exit-status")
    assert f"it runs at {apart.url}" in at(apart.helper, "status", "--exit-status")
    token = read_token(apart.cloud.cloud / "helper.token", read_deployment(apart.cloud.cloud))
    factor = small_helper().trapdoor.factors[0].to_bytes(48, "little")
    files = {path: path.read_bytes() for path in apart.folder.rglob("*") if path.is_file()}
    for secret, holder in [
        (token.encode(), "c/cloud/helper.token"),
        (factor, "h/helper/helper.key"),
    ]:
        assert [path for path, data in files.items() if secret in data] == [apart.folder / holder]
    for home in (apart.helper, apart.cloud, apart.analyst):
        at(home, "check")


def test_a_query_whose_helper_is_killed_says_so_and_succeeds_after_its_restart(apart):
    assert apart.answer() == ANSWER
    (worker,) = children_of(apart.process)
    os.kill(worker, signal.SIGSTOP)  # so that the query is surely in the helper's hands
    with ThreadPoolExecutor() as pool:
        try:
            asked = pool.submit(apart.answer)
            wait_until(lambda: "helper_requests_at_work 1" in apart.monitor("/metrics"))
        finally:
            apart.process.kill()
            apart.process.wait()
            os.kill(worker, signal.SIGCONT)
        with pytest.raises(UnavailableError) as raised:
            asked.result()
    assert f"the helper at {apart.url} broke off in the middle of its work" in str(raised.value)
    assert "start it with `hushmeter helper`, and ask again" in str(raised.value)
    wait_until(lambda: has_ended(worker))
    apart.start_helper()
    assert apart.answer() == ANSWER
    assert apart.cloud_process.poll() is None


def test_a_query_whose_client_has_gone_is_dropped_by_cloud_and_helper(apart):
    assert apart.answer() == ANSWER
    (worker,) = children_of(apart.process)
    os.kill(worker, signal.SIGSTOP)  # so that the query cannot end by itself
    try:
        with subprocess.Popen([*HUSHMETER, "query", QUERY, "--home", apart.analyst.path]) as client:
            try:
                wait_until(lambda: "helper_requests_at_work 1" in apart.monitor("/metrics"))
            finally:
                client.kill()
        wait_until(lambda: "helper_requests_at_work 0" in apart.monitor("/metrics"))
    finally:
        os.kill(worker, signal.SIGCONT)
    wait_until(lambda: "the caller left" in audit_trail(apart.cloud, "query")[-1]["detail"])


def test_a_wrong_token_is_refused_and_a_token_is_replaced_with_no_gap(apart):
    path = apart.cloud.cloud / "helper.token"
    right = path.read_bytes()
    write_token(path, read_deployment(path.parent), "a-wrong-token")
    assert "does not know this token" in at(apart.analyst, "query", QUERY, status=1)
    assert "refused 127.0.0.1" in apart.log()
    path.write_bytes(right)

    request = at(apart.cloud, "helper", "request", "--name", "cloud-2")
    assert "the old token stays" in at(apart.cloud, "helper", "switch", status=1)
    apart.greet()
    assert "already" in at(apart.helper, "helper", "approve", request, "--name", "cloud", status=1)
    at(apart.helper, "helper", "approve", request)
    at(apart.cloud, "helper", "switch")
    at(apart.helper, "helper", "revoke", "cloud")
    assert apart.answer() == ANSWER
    listed = json.loads(at(apart.helper, "helper", "credentials", "--format", "json"))
    assert {row["name"]: bool(row["revoked"]) for row in listed} == {
        "cloud": True,
        "cloud-2": False,
    }
    first = apart.cloud.cloud / "cloud.request"
    assert "was revoked" in at(apart.helper, "helper", "approve", first, status=1)


def test_another_deployments_helper_is_refused_at_every_step(apart, tmp_path, shared_link):
    other, key = Home(tmp_path / "other"), shared_link.helper
    offer = set_up_helper(other, key, f"http://127.0.0.1:{(port := free_port())}")
    assert "that helper has the key" in at(apart.cloud, "helper", "join", offer, status=1)
    request = apart.cloud.cloud / "cloud.request"
    assert "another deployment" in at(other, "helper", "approve", request, status=1)
    address = apart.cloud.cloud / "helper.json"
    address.write_text(json.dumps({"url": f"http://127.0.0.1:{port}"}))
    try:
        with (
            HelperServer(other.helper, key, port, workers=0),
            pytest.raises(WrongKeyError, match="serves another deployment"),
        ):
            apart.answer()
    finally:
        at(apart.cloud, "helper", "join", apart.offer)
    joining = ("setup", "gateway", apart.invitation, "--helper-fingerprint", "0" * 32)
    assert "are not the helper's" in at(Home(tmp_path / "g"), *joining, status=1)


def test_the_cloud_trusts_its_helpers_authority_alone(apart):
    at(apart.helper, "tls", "renew", "--new-ca")
    with pytest.raises(UnavailableError, match=r"does not prove who it is.*hushmeter helper join"):
        apart.greet()
    at(apart.cloud, "helper", "join", apart.offer)
    apart.greet()


def test_the_helper_shares_a_home_with_nobody(apart, tmp_path):
    url = ("--url", apart.url)
    assert "with none" in at(apart.cloud, "setup", "helper", *url, status=1)
    assert "with none" in at(apart.helper, "setup", "cloud", apart.offer, *url, status=1)
    public = shutil.copy(apart.helper.helper / "deployment.json", tmp_path)
    said = at(Home(tmp_path / "c"), "setup", "cloud", public, *url, status=1)
    assert "give the helper's helper-invitation.json" in said
    plain = ("setup", "helper", "--url", "http://helper.example")
    assert "for the helper: give https://" in at(Home(tmp_path / "h"), *plain, status=1)
