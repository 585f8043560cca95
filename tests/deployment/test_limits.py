"""Each limit of the cloud, lowered so that a small request meets it."""

import json
import socket
import threading
from contextlib import ExitStack, closing

import httpx
import numpy as np
import pytest

from hushmeter.client import CloudClient
from hushmeter.tls_files import TlsFiles
from hushmeter_cloud import server as server_module
from hushmeter_cloud.audit import AuditLog
from hushmeter_cloud.folder import Cloud, Role
from hushmeter_cloud.limits import LIMITS_FILE, Limits
from hushmeter_cloud.rates import Rates
from hushmeter_cloud.server import Server
from hushmeter_core import messages
from hushmeter_core.answer import Part, Results
from hushmeter_core.errors import FormatError, QueryError
from hushmeter_core.handoff import Batch, Claim
from hushmeter_core.plan import Plan, Selection, Term
from hushmeter_core.runs import SEGMENT
from hushmeter_gateway.uplink import Uplink
from hushmeter_serving.listener import Identity
from support.homes import MARCH, ROOT, cli, wait_until


class Limited(ExitStack):
    def __init__(self, home, tls, limits):
        super().__init__()
        (home.cloud / LIMITS_FILE).write_bytes(Limits(**limits).to_json())
        self.cloud, files = Cloud(home.cloud), TlsFiles(home.cloud)
        self.key_id = self.cloud.deployment.key_id
        if tls:
            files.issue(["127.0.0.1"])
        identity = Identity(files.certificate, files.key) if tls else None
        self.server = self.enter_context(Server(home.cloud, identity=identity))

    def connect(self, data=b""):
        connection = self.enter_context(
            socket.create_connection(("127.0.0.1", self.server.port), 30)
        )
        connection.sendall(data)
        return connection

    def post(self, path, token, length=None, body=b""):
        framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
        head = f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {token}\r\n{framing}\r\n\r\n"
        return self.connect(head.encode() + body)

    def http(self, token):
        return self.enter_context(httpx.Client(**messages.client_options(self.server.url, token)))

    def analyst(self):
        token = self.cloud.issue_token(Role.STATISTICS)
        return self.enter_context(closing(CloudClient(self.server.url, token, self.key_id)))

    def gateway(self):
        token = self.cloud.issue_token(Role.GATEWAY)
        return self.enter_context(Uplink(self.server.url, token, self.key_id))

    def refusals(self):
        with AuditLog(self.cloud.folder, self.cloud.deployment) as log:
            return [e.event for e in log.entries() if e.event.action == "access"]


@pytest.fixture
def limited(new_home):
    with ExitStack() as stack:
        yield lambda tls=False, **limits: stack.enter_context(Limited(new_home(), tls, limits))


def plan(groups=1, term=(0,)):
    segments = np.array([(MARCH, 1, 0)], SEGMENT).tobytes()
    return Plan("readings", groups, [Term(term, (0,))], [Selection("elm", segments)])


def heard(connection):
    try:
        return connection.recv(1 << 16)
    except ConnectionResetError:
        return b""


def test_a_large_body_is_refused_before_it_is_sent_and_one_at_the_limit_is_read(limited):
    town = limited(batch_bytes=100, plan_bytes=200, request_bytes=300)
    for path, role, most in (
        ("/v1/batches", Role.GATEWAY, 100),
        ("/v1/queries", Role.STATISTICS, 200),
        ("/v1/series", Role.OPERATOR, 300),
    ):
        token = town.cloud.issue_token(role)
        chunk = b"%x\r\n%s\r\n" % (most + 1, bytes(most + 1))
        assert heard(town.post(path, token, most + 1)).startswith(b"HTTP/1.1 413")
        assert heard(town.post(path, token, None, chunk)).startswith(b"HTTP/1.1 413")
        assert heard(town.post(path, token, most, bytes(most))).startswith(b"HTTP/1.1 400")
    with pytest.raises(FormatError, match=r"request_bytes = 300.*setup limits"):
        town.gateway().negotiate(Claim(cohorts={f"{n:0100}": "elm" for n in range(50_000)}))


@pytest.mark.parametrize("term", [(0,), (0, 0)], ids=["whole", "streamed"])
def test_a_large_answer_is_refused_before_the_work_or_else_cut_off(limited, monkeypatch, term):
    evaluated = []

    def evaluate(_store, _policy, asked, _runner):
        evaluated.append(asked.groups)
        yield from [Part("elm", ["m" * 500], [], [])] * asked.groups
        yield Results([])

    monkeypatch.setattr(server_module, "evaluate", evaluate)
    analyst = limited(answer_bytes=1600).analyst()
    assert len(list(analyst.answer(plan(1, term)))) == 2
    for groups in (5, 101):
        with pytest.raises(QueryError, match="answer_bytes = 1,600"):
            list(analyst.answer(plan(groups, term)))
    assert evaluated == [1, 5]


def test_a_bucket_refills_and_its_table_is_bounded():
    now = [0.0]
    rates = Rates(2, 3, lambda: now[0])
    assert [rates.wait("a") for _ in range(5)] == [0, 0, 0, 0.5, 0.5]
    assert rates.wait("b") == 0
    now[0] = 0.5
    assert [rates.wait("a") for _ in range(2)] == [0, 0.5]
    now[0] = 1000
    assert [rates.wait("a") for _ in range(4)] == [0, 0, 0, 0.5]
    for address in range(20_000):
        rates.wait(address)
    assert len(rates._buckets) == 10_000


def test_a_hasty_credential_is_told_to_wait_and_our_clients_do(limited, monkeypatch):
    monkeypatch.setattr(
        "hushmeter_cloud.guard.Rates", lambda *rate: Rates(*rate, lambda: sum(slept))
    )
    slept = []
    town = limited(requests_per_second=1, burst_seconds=2)
    http, analyst, gateway = (
        town.http(town.cloud.issue_token(Role.STATISTICS)),
        town.analyst(),
        town.gateway(),
    )
    replies = [http.get("/v1/catalogue") for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert replies[2].headers["Retry-After"] == "1"
    clock = type("Clock", (), {"sleep": slept.append, "monotonic": lambda: sum(slept)})
    for module in ("hushmeter.transport", "hushmeter_gateway.uplink"):
        monkeypatch.setattr(f"{module}.time", clock)
    assert [analyst.catalogue().min_cohort for _ in range(3)] == [5] * 3
    assert [gateway.send(Batch(1800)).refusals for _ in range(4)] == [[]] * 4
    assert slept == [1, 1, 1]


def test_a_client_does_not_wait_without_end():
    cases = [(429, "7", 0), (429, "soon", 0), (429, "²", 0), (429, "7", 55), (503, "1", 0)]
    assert [messages.retry_delay(*case) for case in cases] == [7, 1, 1, None, None]


def test_a_flood_without_a_token_shuts_nobody_out_and_cannot_fill_the_audit_log(
    limited, monkeypatch
):
    monkeypatch.setattr("hushmeter_cloud.guard.Rates", lambda *rate: Rates(*rate, lambda: 0))
    town = limited(anonymous_per_second=1, burst_seconds=5)
    http = town.http("guess")
    assert [http.get("/v1/catalogue").status_code for _ in range(50)] == [401] * 5 + [429] * 45
    assert [http.get("/health").status_code for _ in range(6)] == [200] * 5 + [429]
    assert town.analyst().catalogue().min_cohort == 5
    assert [(e.caller, e.peer) for e in town.refusals()] == [("(unknown)", "127.0.0.1")] * 2
    town.close()
    assert [e.summary.split()[0] for e in town.refusals()] == ["GET", "GET", "4", "44"]


@pytest.mark.parametrize("limit", ["queries_at_once", "requests_at_once"])
def test_a_streaming_query_keeps_its_place_until_it_ends(limited, monkeypatch, limit):
    go_on = threading.Event()

    def evaluate(*_):
        yield Part("elm", [], [], [])
        assert go_on.wait(30)
        yield Results([])

    monkeypatch.setattr(server_module, "evaluate", evaluate)
    town = limited(**{limit: 1})
    token, body = (
        town.cloud.issue_token(Role.STATISTICS),
        messages.encode(town.key_id, plan(1, (0, 0))),
    )
    http = town.http(token)
    assert heard(town.post("/v1/queries", token, len(body), body)).startswith(b"HTTP/1.1 200")
    refused = http.post("/v1/queries", content=body)
    assert refused.status_code == 429 and limit in refused.json()["message"]
    assert town.analyst().catalogue().min_cohort == 5
    go_on.set()
    wait_until(lambda: http.post("/v1/queries", content=body).status_code == 200)


@pytest.mark.parametrize("limit", ["connections", "connections_per_address"])
def test_a_connection_too_many_is_closed_until_another_ends(limited, limit):
    town, ask = limited(**{limit: 2}, head_seconds=600), b"GET /health HTTP/1.1\r\n\r\n"
    first, _ = town.connect(), town.connect()
    assert heard(town.connect()) == b""
    first.close()
    wait_until(lambda: heard(town.connect(ask)).startswith(b"HTTP/1.1 200"))


def test_peers_that_stall_are_hung_up_on(limited, monkeypatch):
    def evaluate(*_):
        yield from [Part("elm", ["m" * (1 << 20)], [], [])] * 1000

    monkeypatch.setattr(server_module, "evaluate", evaluate)
    town = limited(head_seconds=1, body_seconds=1, reader_seconds=1, queries_at_once=1)
    token, body = (
        town.cloud.issue_token(Role.STATISTICS),
        messages.encode(town.key_id, plan(1, (0, 0))),
    )
    in_handshake = limited(tls=True, head_seconds=1).connect(b"\x16\x03\x01")
    idle, in_head = town.connect(), town.connect(b"GET /health HTTP/1.1\r\nA: b")
    in_body, refused = (
        town.post("/v1/seeds", token, 10, b"x"),
        town.post("/v1/seeds", "x", 10, b"x"),
    )
    unread = town.post("/v1/queries", token, len(body), body)
    assert heard(unread).startswith(b"HTTP/1.1 200")
    assert [heard(connection) for connection in (in_handshake, idle, in_head)] == [b""] * 3
    assert heard(in_body).startswith(b"HTTP/1.1 408")
    assert b"".join(iter(lambda: heard(refused), b"")).startswith(b"HTTP/1.1 401")
    http = town.http(token)
    wait_until(lambda: http.post("/v1/queries", content=b"x").status_code == 400, 30)


def test_the_operator_changes_limits_and_the_docs_list_each(new_home):
    place = ("--home", new_home().path)
    cli("setup", "limits", "plan_bytes=2MiB", *place)
    rows = json.loads(cli("setup", "limits", "connections=9", *place, "--format", "json").stdout)
    changed = {row["limit"]: row["value"] for row in rows if row["value"] != row["default"]}
    assert changed == {"plan_bytes": 2 << 20, "connections": 9}
    for change, said in (("format=2", "choose from"), ("connections=0", "from 1")):
        assert said in cli("setup", "limits", change, *place, status=1).stderr
    page = (ROOT / "docs" / "deployment.md").read_text()
    assert [row["limit"] for row in rows if f"| `{row['limit']}` |" not in page] == []
