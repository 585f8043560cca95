"""The analyst's keys, lifts and checks, against a real cloud."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

import hushmeter
from hushmeter.client import CloudClient
from hushmeter.lattice import asking, lifting
from hushmeter.lattice.keys import KEYS_FILE, LatticeKeys
from hushmeter_core.errors import FormatError, InconsistentError, UnavailableError
from hushmeter_core.lattice.rings import ring_for
from hushmeter_core.lattice.secret import LatticeKey
from hushmeter_core.lattice.wire import PLACED_RUN, Output, Wanted, WantedBlock
from hushmeter_core.plan import Plan, Selection, Term
from hushmeter_core.runs import segments_of
from support.homes import MARCH, cli, flip_bit, kwh, load, make_home, street

pytest.importorskip("seal")

ROWS = street(range(3), range(50)) + street(range(2), range(5), "oak")
SQL = "SELECT cohort, sum(kwh * kwh), sum(kwh) FROM readings GROUP BY 1 ORDER BY 1"
EXPECTED = [
    (name, *(sum(kwh(row[3]) ** power for row in ROWS if row[1] == name) for power in (2, 1)))
    for name in ("elm", "oak")
]
RING = ring_for(2)


@pytest.fixture(scope="module")
def home(tmp_path_factory, master):
    home = make_home(tmp_path_factory.mktemp("analyst") / "home", master, policy="open")
    load(home, ROWS, "--lean")
    return home


@pytest.fixture(scope="module")
def connection(home):
    with hushmeter.connect(home.path) as connection:
        yield connection


@pytest.fixture
def analyst(connection):
    return connection._analyst


@pytest.fixture
def squares(connection, analyst):
    analyst.lattice_keys.forget()
    return lambda: connection.query(SQL, evaluator="lattice").rows


def test_a_second_query_uploads_nothing_even_from_another_connection(home, analyst, squares):
    before = analyst.uploaded
    assert squares() == EXPECTED
    assert analyst.uploaded > before
    with hushmeter.connect(home.path) as other:
        assert other.query(SQL, evaluator="lattice").rows == EXPECTED
        assert other._analyst.uploaded == 0


def test_keys_are_private_and_encrypted_and_a_damaged_one_is_made_anew(home, analyst):
    analyst.lattice_keys.forget()
    (key,), path = analyst.lattice_keys.keys(RING, 1), home.analyst / KEYS_FILE
    assert path.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(path)) as db:
        assert key.secret[-64:] not in db.execute("SELECT secret FROM keys").fetchone()[0]
    flip_bit(path, "keys", "secret")
    with hushmeter.connect(home.path) as other:
        (new,) = other._analyst.lattice_keys.keys(RING, 1)
    assert key.id != new.id == analyst.lattice_keys.keys(RING, 1)[0].id
    cli("check", "--home", home.path)


def test_a_ruined_key_store_may_be_deleted(analyst, tmp_path):
    (tmp_path / KEYS_FILE).write_bytes(b"ruined" * 1000)
    with pytest.raises(FormatError, match=f"delete {KEYS_FILE}"):
        LatticeKeys(tmp_path, analyst.deployment, analyst.masters).forget()


@pytest.mark.parametrize("fault", ["range allows", "noise budget"])
def test_a_spoilt_block_is_an_error_until_the_keys_are_forgotten(home, squares, monkeypatch, fault):
    encrypt = LatticeKey.encrypt_masks

    def spoilt(key, places, masks):
        if fault == "noise budget":
            return encrypt(LatticeKey.generate(key.context), places, masks)
        wrong = masks.copy()
        wrong[0, 1] ^= 1 << 40 if key.context.number else 0
        return encrypt(key, places, wrong)

    with monkeypatch.context() as patch, pytest.raises(InconsistentError, match=fault):
        patch.setattr(LatticeKey, "encrypt_masks", spoilt)
        squares()
    with pytest.raises(InconsistentError, match="hushmeter key forget-lattice"):
        squares()
    assert "2 lattice keys" in cli("key", "forget-lattice", "--home", home.path).stderr
    assert squares() == EXPECTED


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda output: [], InconsistentError),
        (lambda output: [output, output], InconsistentError),
        (lambda output: [replace(output, term=0)], FormatError),
        (lambda output: [replace(output, groups=output.groups[4:])], FormatError),
        (lambda output: [replace(output, groups=b"\x07" * len(output.groups))], FormatError),
        (lambda output: [replace(output, ciphertexts=output.ciphertexts[:1])], FormatError),
    ],
    ids=["lost", "repeated", "term", "short", "group", "modulus"],
)
def test_outputs_that_are_not_the_plans_give_no_number(connection, monkeypatch, change, error):
    answer = CloudClient.answer

    def changed(cloud, plan):
        for item in answer(cloud, plan):
            yield from change(item) if isinstance(item, Output) else [item]

    monkeypatch.setattr(CloudClient, "answer", changed)
    with pytest.raises(error):
        connection.query(SQL, evaluator="lattice")


def test_too_low_a_guess_at_the_rows_is_asked_again_with_more_moduli(analyst):
    term, magnitude = Term((0, 0), (0,)), 1 << (2 * RING.plain_bits - 46) // 2
    segments = segments_of([(MARCH, MARCH + 50)]).tobytes()
    plan = Plan("readings", 1, [term], [Selection("elm", segments)])
    assert [asking.parameters_for(plan, {0: magnitude}, n)[1] for n in (1, 150)] == [2, 3]
    analyst.lattice_keys.forget()
    answer = asking.ask_lattice(analyst, plan, {0: magnitude}, most=1)
    assert answer.sums[term] == [EXPECTED[0][1] * 10**6]
    assert analyst.lattice_keys.forget() == 3


def test_a_lift_is_encrypted_ahead_within_a_bound_and_sent_after_the_survey(squares, monkeypatch):
    monkeypatch.setattr(lifting, "AHEAD_BYTES", RING.block_bytes)
    monkeypatch.setattr("hushmeter_cloud.lattice.needs._BLOCKS_PER_PORTION", 1)
    events = []

    def log(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: events.append(name) or real(*a))

    log(lifting.Supplier, "_make")
    log(lifting.Supplier, "send")
    log(CloudClient, "lift")
    assert squares() == EXPECTED
    assert events == ["_make", "send", "lift", *["_make", "lift"] * 3]  # two keys, two blocks


def test_a_failed_upload_ends_the_query_and_the_next_lifts_the_rest(squares, monkeypatch):
    def fail_on_masks(client, upload, lift=CloudClient.lift):
        if upload.masks:
            raise UnavailableError("the link is down")
        return lift(client, upload)

    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="link is down"):
        patch.setattr(CloudClient, "lift", fail_on_masks)
        squares()
    assert squares() == EXPECTED


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_large_lift_shows_its_progress_on_a_terminal(squares, monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(lifting, "PROGRESS_BYTES", 1)
    monkeypatch.setattr("rich.console.Console.is_terminal", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    assert squares() == EXPECTED
    out, err = capsys.readouterr()
    assert not out
    assert ("Lifting, " in err and "100%" in err) if is_terminal else not err.strip()


def test_a_cloud_that_keeps_wanting_is_given_up_on(squares, monkeypatch):
    monkeypatch.setattr(lifting.Supplier, "send", lambda _: None)
    with pytest.raises(UnavailableError, match="lattice_bytes"):
        squares()


@pytest.mark.parametrize(
    ("places", "number"), [([0, 3], 0), ([RING.slots - 3], 0), ([], 0), ([0], 1)]
)
def test_a_wanted_block_must_fit_the_ring_and_the_keys(analyst, places, number):
    runs = np.array([(place, MARCH, 4, 1, 0) for place in places], PLACED_RUN).tobytes()
    wanted = Wanted(blocks=[WantedBlock(0, runs, [number])])
    with pytest.raises(FormatError):
        lifting.Supplier(analyst, analyst.lattice_keys.keys(RING, 1)).note(wanted)
