"""Hand-made batches and plans against the cloud's routes."""

import shutil
import socket
from contextlib import closing

import httpx
import numpy as np
import pytest
from msgspec.structs import replace

from hushmeter.analyst import Analyst
from hushmeter.client import CloudClient
from hushmeter_cloud.folder import Cloud, Role
from hushmeter_core import messages
from hushmeter_core.errors import (
    DegreeError,
    FormatError,
    InputError,
    PolicyError,
    QueryError,
    WrongKeyError,
)
from hushmeter_core.folds import fold_blocks
from hushmeter_core.handoff import Batch, RosterEntry
from hushmeter_core.plan import PARTNER, SERIES, Partner, Plan, Selection, Term, Weighting
from hushmeter_core.runs import SEGMENT
from hushmeter_core.seeds import Seed
from hushmeter_gateway.shelf import shelved
from hushmeter_gateway.uplink import Uplink
from hushmeter_serving.http_protocol import MAX_HEAD_BYTES
from support.homes import MARCH, ask, cli, kwh, withheld

SUM = "SELECT count(*), sum(kwh) FROM readings"


@pytest.fixture
def town(rig):
    """Fifteen meters, one of them full, with two slots stored and closed."""
    for meter in rig.meters(14) + rig.meters(1, lean=False, start=14):
        meter.report(MARCH, 10)
        meter.report(MARCH + 1, 20)
    rig.settle()
    rig.blocks = [entry.item for entry in shelved(rig.store, "channel = 0")]
    token = Cloud(rig.home.cloud).issue_token(Role.GATEWAY)
    rig.uplink = rig.enter_context(Uplink(rig.url, token, rig.store.key_id))
    rig.analyst = rig.enter_context(Analyst(rig.home.analyst, rig.url)).cloud
    return rig


def refusals(town, **contents):
    return {r.cause: r.count for r in town.uplink.send(Batch(1800, **contents)).refusals}


def plan(*segments, term=(0,), source="readings", selections=None):
    packed = np.array(list(segments), SEGMENT).tobytes()
    return Plan(source, 1, [Term(term, (0,))], selections or [Selection("elm", packed)])


def test_a_repeat_is_a_no_op_and_another_ciphertext_is_refused(town):
    block = town.blocks[0]
    receipt = town.uplink.send(Batch(1800, blocks=[block]))
    assert (receipt.stored, receipt.repeated, receipt.refusals) == (0, 2, [])
    changed = replace(block, a=block.a[:16] + bytes(16))
    assert refusals(town, blocks=[changed]) == {"label used twice": 1}
    assert ask(town.home, SUM).rows == [(30, kwh(450))]


def test_seeds_and_blocks_that_do_not_fit_are_refused(town, master):
    block, seed = town.blocks[0], Seed.generate()
    entry = RosterEntry(seed.id, block.meter, "elm", 99, seed.seal(master.public).data, MARCH + 2)
    assert refusals(town, blocks=[replace(block, seed=seed.id)]) == {"unknown seed": 2}
    assert refusals(town, roster=[replace(entry, seed=town.blocks[1].seed)]) == {
        "duplicate seed": 1
    }
    assert refusals(town, roster=[replace(entry, cohort="oak")]) == {"meter in another cohort": 1}
    assert refusals(town, blocks=[replace(block, a=b"short")]) == {"invalid content": 2}
    assert refusals(town, blocks=[replace(block, channel=5)]) == {"invalid content": 2}
    revived = [entry, replace(entry, retired_at=None)]
    assert refusals(town, roster=revived, blocks=[replace(block, seed=seed.id, present=0b110)]) == {
        "slot already stored": 1,
        "retired seed": 1,
    }
    assert ask(town.home, SUM).rows == [(30, kwh(450))]


def test_a_meter_is_folded_once_and_the_cloud_checks_a_folds_size_itself(town, master):
    assert refusals(town, folds=fold_blocks(master.public, town.blocks[:5], 1)) == {
        "meter folded twice": 2
    }
    later = [replace(block, page=block.page + 1) for block in town.blocks[:2]]
    doubled = fold_blocks(master.public, later * 3, 1)
    assert refusals(town, folds=doubled) == {"fold with an unknown or doubled member": 2}
    assert refusals(town, blocks=later, folds=fold_blocks(master.public, later, 1)) == {}
    result = ask(town.home, SUM)
    assert (result.rows, withheld(result)) == ([(30, kwh(450))], {"thin": 4})
    assert ask(town.home, "SELECT count(*) FROM totals").rows == [(2,)]


def test_the_cloud_refuses_a_plan_whatever_the_client(town):
    chosen = Selection("elm", by_meter={"elm-0": np.array([(MARCH, 1, 0)], SEGMENT).tobytes()})
    once = plan((MARCH, 1, 0)).selections
    lagged = replace(once[0], partner=Partner("elm", 1, {}))
    for bad, error in (
        (plan(selections=[chosen]), PolicyError),
        (plan(selections=[lagged]), PolicyError),
        (replace(plan((MARCH, 1, 0)), weighting=Weighting(1, bytes(4), bytes(256))), PolicyError),
        (replace(plan((MARCH, 1, 0), term=(0, SERIES)), series=["unregistered"]), QueryError),
        (plan((MARCH, 1, 0), term=(0, SERIES)), QueryError),
        (replace(plan((MARCH, 1, 0)), terms=[Term((0, PARTNER), (0, PARTNER))]), QueryError),
        (plan((MARCH, 1, 0), source="series"), QueryError),
        (plan(selections=once * 2), QueryError),
        (plan((MARCH, 2, 0), (MARCH + 1, 1, 0)), FormatError),
        (plan((MARCH, 1, 1)), FormatError),
        (plan((MARCH, 1, 0), term=(0, 0, 0)), DegreeError),
        (plan((MARCH, 1, 0), term=(3,)), QueryError),
        (plan((MARCH, 1, 0), term=(0, 0), source="totals"), QueryError),
    ):
        with pytest.raises(error):
            list(town.analyst.answer(bad))


def test_a_mixed_cohorts_squares_leave_as_one_fresh_ciphertext(town):
    first, second = (
        list(town.analyst.answer(plan((MARCH, 2, 0), term=(0, 0))))[-1].sums[0] for _ in "12"
    )
    assert first.a == bytes(16)
    assert first.alpha[0] != second.alpha[0]
    assert ask(town.home, "SELECT sum(kwh * kwh) FROM readings")[0][0] * 10**6 == 15 * 500


def test_a_narrow_sum_has_its_low_bits_right_and_fresh_ones_above(town, master):
    def squares(bits):
        *_, results = town.analyst.answer(replace(plan((MARCH, 2, 0), term=(0, 0)), bits=bits))
        return master.decrypt(master.public.unpack(results.sums[0].alpha[0]))

    assert squares(128) == squares(128)
    narrow = [squares(70) for _ in range(4)]
    assert {value % 2**70 for value in narrow} == {squares(128) % 2**70}
    assert len({value >> 70 for value in narrow}) == 4


def test_each_route_needs_its_own_roles_token(town):
    cloud, key_id = Cloud(town.home.cloud), town.store.key_id
    for token in ("guess", cloud.issue_token(Role.GATEWAY)):
        with closing(CloudClient(town.url, token, key_id)) as client, pytest.raises(PolicyError):
            client.catalogue()
    with (
        Uplink(town.url, cloud.issue_token(Role.STATISTICS), key_id) as uplink,
        pytest.raises(PolicyError),
    ):
        uplink.send(Batch(1800))
    with (
        Uplink(town.url, cloud.issue_token(Role.GATEWAY), bytes(8)) as uplink,
        pytest.raises(WrongKeyError),
    ):
        uplink.send(Batch(1800))


def test_a_malformed_body_is_a_refusal_and_the_service_goes_on(town):
    token = Cloud(town.home.cloud).issue_token(Role.GATEWAY)
    whole = messages.encode(town.store.key_id, Batch(1800, blocks=town.blocks))
    bodies = (
        b"",
        b"{}",
        whole[:-9],
        whole[:99] + b"?" + whole[100:],
        messages.encode(town.store.key_id, plan()),
    )
    with httpx.Client(**messages.client_options(town.url, token)) as http:
        assert [http.post("/v1/batches", content=body).status_code for body in bodies] == [400] * 5
        assert http.get("/health").json()["status"] == "ok"


def test_headers_that_do_not_end_are_refused(town):
    with socket.create_connection(("127.0.0.1", httpx.URL(town.url).port), 10) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nLong: " + b"x" * MAX_HEAD_BYTES)
        assert connection.recv(4096).startswith(b"HTTP/1.1 400 ")


@pytest.mark.parametrize(
    "url", ["http://cloud.example", "http://192.0.2.1:80", "ftp://localhost", "x"]
)
def test_plain_http_is_for_loopback_only(url):
    with pytest.raises(InputError, match="loopback"):
        messages.client_options(url, "token")


@pytest.mark.parametrize("party", ["cloud", "gateway"])
def test_a_server_refuses_a_folder_that_holds_the_master_secret(new_home, party):
    home = new_home()
    (home.path / party / "old").mkdir()
    shutil.copy(home.analyst / "master.key", home.path / party / "old" / "notes.txt")
    assert "is the master secret" in cli(party, "--home", home.path, status=1).stderr
