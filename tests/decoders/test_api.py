"""The cloud's API, on a real server with data: it is as described, and no request breaks it."""

import json
import logging
import shutil
import sqlite3
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import cycle, product
from unittest.mock import patch

import msgspec
import pytest
import requests
import schemathesis
from hypothesis import given
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from starlette.applications import Starlette

from decoders.mutations import fuzzing, reshaped
from decoders.openapi import OPEN_ROUTES, OPERATIONS, PATH, ROLES, describe
from hushmeter_cloud.folder import Cloud, Role
from hushmeter_cloud.limits import LIMITS_FILE, Limits
from hushmeter_cloud.policy import POLICY_FILE
from hushmeter_cloud.server import Server
from hushmeter_core import envelope, messages
from hushmeter_core.answer import Failure
from hushmeter_core.errors import HushmeterError
from support.homes import cli

POLICIES = {
    "open": {"name": "open", "min_cohort": 1},
    "standard": {"name": "standard", "min_cohort": 1, "trust_analyst": True},
    "private": {"name": "standard", "min_cohort": 1, "privacy": {"budget": 1000, "epsilon": 0.01}},
}
WITH_BODIES = [route for route, operation in OPERATIONS.items() if operation.request]
NAMES = ["elm", "oak", "elm-1", "oak-2", "price", "hidden", "week"]


class Target:
    """A copy of the world's cloud, under one policy, with a token for each role."""

    def __init__(self, world, policy):
        self.key_id, self.statuses = world.key_id, Counter()
        self.home = world.scratch / policy
        folder = self.home / "cloud"
        # Copying SQLite's files here would drop the locks of the world's own server.
        shutil.copytree(world.home.cloud, folder, ignore=shutil.ignore_patterns("*.db*"))
        for path in world.home.cloud.glob("*.db"):
            copy_database(path, folder / path.name)
        (folder / POLICY_FILE).write_text(json.dumps(POLICIES[policy]))
        limits = Limits(answer_bytes=1 << 20, anonymous_per_second=10**6)
        (folder / LIMITS_FILE).write_bytes(limits.to_json())
        self.tokens = {role: Cloud(folder).issue_token(Role(role)) for role in ROLES}
        self.tokens["stranger"] = "unknown"
        self.server = Server(folder)
        self.session = requests.Session()
        self.session.trust_env = False

    def headers(self, role):
        return messages.request_headers(self.tokens[role])

    def send(self, route, role, body):
        method, path = route.split()
        url, headers = self.server.url + path, self.headers(role)
        response = self.session.request(method, url, data=body, headers=headers, timeout=120)
        return self.check(route, response.status_code, response.content)

    def check(self, route, status, content):
        """An answer has the described type, and a refusal names one of the product's errors."""
        assert status in (200, 400, 401, 403, 409), (status, content)
        if status != 200:
            cause = msgspec.json.decode(content, type=Failure).message
            self.statuses["malformed" if cause.startswith("malformed message") else status] += 1
            return status
        self.statuses[status] += 1
        if isinstance(kind := OPERATIONS[route].response, type):
            messages.decode(self.key_id, content, kind)
        else:
            try:
                list(messages.decode_items(self.key_id, [content]))
            except HushmeterError as error:
                assert "broke off" not in str(error) and "malformed message" not in str(error)
        return status


def copy_database(source, copy):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(copy)) as new:
        old.backup(new)


@pytest.fixture(scope="module")
def targets(world):
    """Each request goes to all, since making one costs more than answering it."""
    made = [Target(world, policy) for policy in POLICIES]
    with ExitStack() as stack:
        for target in made:
            stack.enter_context(target.server)
            stack.enter_context(target.session)
        yield made
    statuses = sum((target.statuses for target in made), Counter())
    print(f"\n{statuses.total():,} requests: {dict(statuses)}")


@pytest.fixture(autouse=True)
def no_crash(caplog):
    """One that comes after an answer has begun changes no status."""
    yield
    crashes = [r for r in caplog.get_records("call") if r.exc_info and r.levelno >= logging.ERROR]
    assert not crashes, logging.Formatter().format(crashes[0])


def real_bodies(world, route):
    kind = OPERATIONS[route].request
    return [messages.encode(world.key_id, m) for m in world.messages[kind]] if kind else [b""]


def test_the_published_description_is_current():
    current = json.loads(json.dumps(describe()))
    assert json.loads(PATH.read_text()) == current, "see tests/decoders/openapi.py"
    schemathesis.openapi.from_dict(current).validate()


def test_every_route_is_described(world):
    spy = patch.object(Starlette, "__init__", autospec=True, side_effect=Starlette.__init__)
    with spy as made, Server(world.home.cloud):
        routes = made.call_args.args[0].routes
    served = {f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"}}
    assert served == {*OPERATIONS, *(f"GET {path}" for path in OPEN_ROUTES)}


def test_each_route_takes_the_described_roles_and_type(targets):
    target = targets[0]
    for route, operation in OPERATIONS.items():
        for role in target.tokens:
            # With no body, only a role that is let in gets as far as the decoder.
            with patch.object(messages, "decode", wraps=messages.decode) as decode:
                status = target.send(route, role, b"")
            if role not in operation.roles.split():
                assert status == (401 if role == "stranger" else 403), (route, role)
            elif operation.request:
                assert status == 400 and decode.call_args.args[2] is operation.request, route
            else:
                assert status == 200, (route, role)


def serialise(key_id, kind, value):
    """JSON's base64 and text keys become bytes and integers, where the value fits its type."""
    with suppress(msgspec.ValidationError, HushmeterError, TypeError, ValueError):
        value = msgspec.convert(value, kind, str_keys=True)
    try:
        payload = msgspec.msgpack.encode(value)
    except (OverflowError, UnicodeEncodeError, TypeError):  # MessagePack cannot say it
        payload = repr(value).encode()
    return envelope.wrap("message", key_id, payload)


def with_known_names(schema):
    """Left to chance, no name would be in the store and no base64 would be well formed."""
    if isinstance(schema, list):
        return [with_known_names(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("contentEncoding") == "base64":
        sizes = [8] if "maxLength" in schema else [0, 8, 12, 16, 18, 256, 512]
        return {"enum": [msgspec.to_builtins((b"\1\0\0\0" * 128)[:size]) for size in sizes]}
    if schema.get("type") == "string" and "maxLength" in schema:
        return {"anyOf": [{"enum": NAMES}, schema]}
    return {key: with_known_names(value) for key, value in schema.items()}


@pytest.fixture(scope="module")
def schema(world):
    @schemathesis.serializer(messages.MEDIA_TYPE)
    def _(context, value):
        return serialise(world.key_id, OPERATIONS[context.case.operation.label].request, value)

    document = json.loads(json.dumps(describe()))
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    return schemathesis.openapi.from_dict(with_known_names(document), config=config)


@pytest.mark.parametrize("route", [*OPERATIONS, *(f"GET {path}" for path in OPEN_ROUTES)])
def test_schemathesis_finds_no_server_error(schema, targets, route):
    method, path = route.split()
    described = OPERATIONS.get(route)
    modes = list(schemathesis.GenerationMode) if route in WITH_BODIES else ["positive"]
    cases = [schema[path][method].as_strategy(schemathesis.GenerationMode(m)) for m in modes]
    others = cycle(targets[0].tokens)

    @fuzzing(5)
    @given(st.one_of(cases))
    def check(case):
        roles = sorted({*(described.roles.split() if described else ()), next(others)})
        for target, role in product(targets, roles):
            response = case.call(target.server.url, target.session, target.headers(role))
            case.validate_response(response, checks=[not_a_server_error])
            if described:
                target.check(route, response.status_code, response.content)

    check()


@pytest.mark.parametrize("route", WITH_BODIES)
def test_a_real_request_with_a_few_changes_gets_no_server_error(world, targets, route):
    """These reach what a generated request cannot: evaluation, intake and billing."""
    payloads = [envelope.unwrap("message", body)[1] for body in real_bodies(world, route)]
    changed = st.one_of([reshaped(payload, msgspec.msgpack) for payload in payloads])

    def fits_its_type(payload):
        with suppress(msgspec.DecodeError, HushmeterError):
            return msgspec.msgpack.decode(payload, type=OPERATIONS[route].request) is not None
        return False

    @fuzzing(40 if route.endswith(("queries", "batches")) else 8)
    @given(changed.filter(fits_its_type), st.sampled_from(OPERATIONS[route].roles.split()))
    def check(payload, role):
        for target in targets:
            target.send(route, role, envelope.wrap("message", world.key_id, payload))

    check()


def test_what_such_requests_have_stored_breaks_nothing(world, targets):
    for target, _ in product(targets, ["before compaction", "after it"]):
        answered = set()
        for route, operation in OPERATIONS.items():
            for body in real_bodies(world, route):
                if target.send(route, operation.roles.split()[0], body) == 200:
                    answered.add(route)
        assert {"POST /v1/batches", "POST /v1/holdings", "GET /v1/catalogue"} <= answered
        cli("store", "compact", "--home", target.home)
