"""The cloud's lattice evaluator, through its API: its sums, its cache and its refusals."""

import json
import shutil
from collections import Counter
from contextlib import ExitStack, nullcontext

import numpy as np
import pytest
from msgspec.structs import replace

pytest.importorskip("seal")

from cloud.test_dask import Dask
from hushmeter.analyst import Analyst
from hushmeter.client import CloudClient
from hushmeter.embedded.home import Home
from hushmeter.lattice.asking import ask_lattice
from hushmeter.lattice.lifting import Supplier
from hushmeter_cloud.folder import Cloud, Role
from hushmeter_cloud.lattice import cache, evaluator, needs, pools, spans, stacks
from hushmeter_cloud.lattice.cache import LATTICE_FOLDER
from hushmeter_cloud.lattice.files import LostError
from hushmeter_cloud.lattice.processes import Processes
from hushmeter_cloud.lattice.seating import seat_lines
from hushmeter_cloud.lattice.shelf import key_bytes
from hushmeter_cloud.limits import LIMITS_FILE, Limits
from hushmeter_cloud.server import Server
from hushmeter_cloud.store import Store
from hushmeter_core import messages
from hushmeter_core.answer import Forecast
from hushmeter_core.errors import FormatError, PolicyError, QueryError, UnavailableError
from hushmeter_core.lattice import library
from hushmeter_core.lattice.rings import ring_for
from hushmeter_core.lattice.wire import Lattice, Masks, Output, PublicKeys, Upload, Wanted, block_id
from hushmeter_core.plan import PARTNER, SERIES, Partner, Plan, Selection, Term
from hushmeter_core.runs import SEGMENT
from support.homes import MARCH, cli, load, make_home, street
from support.twins import write_series

KWH, SQUARE = Term((0,), (0,)), Term((0, 0), (0,))
RING = ring_for(2)
DAYS = 14  # of 15 meters: two blocks
ROWS = [row for n, row in enumerate(street(range(15), range(DAYS * 48))) if n != 100]
VALUES = {(meter, slot): value for meter, _, slot, value in ROWS}
PRICES = {MARCH + slot: slot % 7 - 2 for slot in range(40, 200)}


def segments(*stretches):
    return np.array([(MARCH + first, *rest) for first, *rest in stretches], SEGMENT).tobytes()


def plan_of(*stretches, terms=(SQUARE,)):
    stretches = stretches or [(0, DAYS * 48, 0)]
    groups = 1 + max(group for *_, group in stretches)
    return Plan("readings", groups, list(terms), [Selection("elm", segments(*stretches))])


def squares(first=0, count=DAYS * 48, values=VALUES):
    return sum(v * v for (_, slot), v in values.items() if 0 <= slot - MARCH - first < count)


class Town(ExitStack):
    def __init__(self, home):
        super().__init__()
        self.home = home

    def start(self, limits=None, **options):
        self.close()
        (self.home.cloud / LIMITS_FILE).write_bytes((limits or Limits()).to_json())
        self.url = self.enter_context(Server(self.home.cloud, **options)).url
        self.enter_context(self.home.announce(self.url))
        self.analyst = self.enter_context(Analyst(self.home.analyst, self.url))
        self.keys = self.analyst.lattice_keys.keys(RING, 2)
        return self

    def sums(self, plan):
        answer = ask_lattice(self.analyst, plan, dict.fromkeys(range(2 * SERIES), 10**6), most=9999)
        return [list(answer.sums[term]) for term in plan.terms]

    def items(self, plan, client=None):
        lattice = Lattice(2, tuple(key.id for key in self.keys))
        return list((client or self.analyst.cloud).answer(replace(plan, lattice=lattice)))

    def wanted(self, plan):
        return self.items(plan)[-1].wanted

    def files(self, prefix=""):
        return sorted((self.home.cloud / LATTICE_FOLDER).glob(f"*/{prefix}*"))

    def run(self, *words):
        return cli(*words, "--home", self.home.path).stdout


@pytest.fixture(scope="module")
def imported(tmp_path_factory, master):
    folder = tmp_path_factory.mktemp("lifted")
    home = make_home(folder / "home", master, policy="open")
    load(home, ROWS, "--lean")
    prices = write_series(folder / "prices.csv", PRICES)
    cli("series", "add", "price", prices, "--secret", "--home", home.path)
    return home


@pytest.fixture
def town(imported, tmp_path):
    shutil.copytree(imported.path, tmp_path / "home")
    with Town(Home(tmp_path / "home")) as made:
        yield made.start()


def test_once_lifted_any_grouping_needs_no_upload_and_no_stored_reading(town, monkeypatch):
    assert town.sums(plan_of(terms=[SQUARE, KWH])) == [[squares()], [sum(VALUES.values())]]
    assert len(town.files("block-")) == 4 and not town.files("waiting-")
    uploaded, halves = town.analyst.uploaded, [(0, 301, 1), (301, DAYS * 48 - 301, 0)]
    monkeypatch.delattr(Store, "blocks")
    early = sum(value for (_, slot), value in VALUES.items() if slot < MARCH + 301)
    assert town.sums(plan_of(*halves, terms=[SQUARE, KWH])) == [
        [squares(301), squares(0, 301)],
        [sum(VALUES.values()) - early, early],
    ]
    assert town.analyst.uploaded == uploaded


def test_new_days_and_corrections_lift_only_their_own_blocks(town):
    plan, values = plan_of((0, 2000, 0)), dict(VALUES)
    town.sums(plan)
    for rows, flags in [
        (street(range(15), [DAYS * 48]), ["--lean"]),
        ([("elm-3", "elm", MARCH + 5, 777)], ["--lean", "--correct"]),
    ]:
        load(town.home, rows, *flags)
        values |= {(meter, slot): value for meter, _, slot, value in rows}
        assert len(town.wanted(plan).blocks) == 1
        assert town.sums(plan) == [[squares(0, 2000, values)]]


def test_partners_and_series_are_factors_in_a_compacted_store(town, tmp_path):
    town.run("store", "compact")
    own = {"elm-1": segments((0, 150, 0)), "elm-2": segments((30, 100, 1))}
    partner = Partner("elm", -50, {"elm-1": "elm-0", "elm-2": "elm-2"})
    terms = [Term((0, PARTNER), (0, PARTNER)), Term((0, SERIES), (0, PARTNER))]
    plan = Plan("readings", 2, terms, [Selection("elm", b"", own, partner)], ["price"])
    prices = dict(PRICES)

    def sums(meter, slots):
        pairs = [(s, VALUES.get((partner.meters[meter], s - 50))) for s in slots]
        pairs = [(VALUES[meter, s], other, prices.get(s, 0)) for s, other in pairs if other]
        return sum(v * other for v, other, _ in pairs), sum(v * price for v, _, price in pairs)

    first, second = (
        sums("elm-1", range(MARCH, MARCH + 150)),
        sums("elm-2", range(MARCH + 30, MARCH + 130)),
    )
    products, costs = town.sums(plan)
    scale = 10 ** town.analyst.cloud.catalogue().series[0].decimals
    assert products == [first[0], second[0]] and costs == [first[1] * scale, second[1] * scale]
    plan = replace(plan_of((0, 300, 0), terms=[Term((0, SERIES), (0,))]), series=["price"])
    for more in ({}, {MARCH + 250: 3}):
        if more:
            town.run("series", "add", "price", write_series(tmp_path / "p.csv", more), "--secret")
        prices |= more
        cost = sum(value * prices.get(slot, 0) for (_, slot), value in VALUES.items())
        assert town.sums(plan) == [[cost * scale]]


def test_no_output_shows_part_of_a_group(town, monkeypatch):
    monkeypatch.setattr(stacks, "BLOCKS_PER_SUM", 1)
    town.sums(plan := plan_of())
    key, seen = town.keys[0], Counter()
    for _ in range(2):
        outputs = [item for item in town.items(plan) if isinstance(item, Output)]
        used = [np.frombuffer(each.groups, "<i4") == 0 for each in outputs]
        slots = [key.open(each.ciphertexts[0]) for each in outputs]
        parts = [sum(s[u].tolist()) % key.context.modulus for s, u in zip(slots, used, strict=True)]
        assert len(parts) == 2 and sum(parts) % key.context.modulus == squares()
        seen.update(parts)
    assert len(seen) == 4


@pytest.mark.parametrize("slots", [8192, 16384])
@pytest.mark.parametrize("meters", [1, 7, 32, 45, 3000])
def test_each_line_has_one_place_and_few_are_wasted(slots, meters):
    per_tile, end = slots // 48, max(8192 // meters, 3) + 13
    pages = np.repeat(np.arange(13, end), meters)
    pages = pages[(meters == 32) | (np.random.default_rng(1).random(len(pages)) < 0.95)]
    seats = seat_lines(pages, end, slots)
    assert sorted(seats[seats >= 0]) == list(range(len(pages)))
    assert len(seats) <= len(pages) / (1 if slots == RING.slots else 0.9)
    if (end + 1) % 16:
        longer = seat_lines(np.append(pages, [end] * meters), end + 1, slots)
        assert np.array_equal(longer[: len(seats)], seats) and len(seats) >= per_tile


def test_a_deck_with_empty_places_is_one_output_for_any_groups(town):
    days, first = 320, MARCH // 48 // 2048 * 2048 * 48 - MARCH  # within one span
    rows = street(range(3), range(first + 5, first + 48 * days, 48), "oak")
    rows = [(*row[:3], n % 1000 - 300) for n, row in enumerate(rows) if n % 40]
    load(town.home, rows, "--lean")
    weeks = [(first + 336 * week, 336, week) for week in range(days // 7 + 1)]
    cube, expected = Term((0, 0, 0), (0,)), [0] * len(weeks)
    for *_, slot, value in rows:
        expected[(slot - MARCH - first) // 336] += value**3
    plan = Plan("readings", len(weeks), [cube], [Selection("oak", segments(*weeks))])
    answer = ask_lattice(town.analyst, plan, {0: 1000}, most=21)
    assert list(answer.sums[cube]) == expected
    keys = town.analyst.lattice_keys.keys(ring_for(3), ring_for(3).moduli_for(21 * 1000**3))
    items = town.analyst.cloud.answer(replace(plan, lattice=Lattice(3, tuple(k.id for k in keys))))
    assert sum(isinstance(item, Output) for item in items) == 1


def test_a_correction_and_a_raised_policy_outdate_a_survey(town):
    town.run("policy", "set", "--standard", "--min-cohort", 5, "--trust-analyst")
    plan = plan_of((0, 48, 0))
    assert town.start().sums(plan) == [[squares(0, 48)]]
    late = [(*row[:3], row[3] + 1) for row in street(range(15), [7])]
    load(town.home, late, "--lean", "--correct")
    values = VALUES | {(meter, slot): value for meter, _, slot, value in late}
    assert town.sums(plan) == [[squares(0, 48, values)]]
    town.run("policy", "set", "--min-cohort", 6, "--yes")
    assert town.sums(plan) == [[0]]


def test_the_cache_leaves_the_end_of_the_disk_to_the_store(town, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(cache, "_SPARE_BYTES", shutil.disk_usage(town.home.cloud).total)
        with pytest.raises(UnavailableError, match=r"leaves the store .* free some disk"):
            town.sums(plan_of((0, 48, 0)))
    assert not town.files()
    assert town.sums(plan_of((0, 48, 0))) == [[squares(0, 48)]]


@pytest.mark.parametrize("evicts", [True, False])
def test_a_query_whose_sums_began_to_leave_is_logged_once_as_answered(town, monkeypatch, evicts):
    town.sums(plan := plan_of((0, 48, 0)))
    before, outputs_of = (
        len(json.loads(town.run("audit", "--format", "json"))),
        evaluator.outputs_of,
    )

    def cut_short(*arguments):
        yield from outputs_of(*arguments)
        if evicts:
            town.files("block-")[0].unlink()
        raise LostError("lost")

    monkeypatch.setattr(evaluator, "outputs_of", cut_short)
    with nullcontext() if evicts else pytest.raises(UnavailableError, match="lost"):
        *_, output, results = town.items(plan)
        assert isinstance(output, Output) and results.wanted
    (entry,) = json.loads(town.run("audit", "--format", "json"))[before:]
    assert entry["outcome"] == "answered" and not entry["detail"]


@pytest.mark.parametrize("prefix", ["block-", "public-", "tiling-"])
def test_damaged_files_are_made_again(town, prefix):
    town.sums(plan := plan_of())
    for path in (damaged := town.files(prefix)):
        data = bytearray(path.read_bytes())
        data[-8] ^= 1
        path.write_bytes(data)
    wanted = town.wanted(plan)
    if prefix == "tiling-":
        assert damaged and wanted is None
    else:
        assert len(wanted.keys) + sum(len(b.numbers) for b in wanted.blocks) == len(damaged)
    assert town.sums(plan) == [[squares()]]


def test_the_least_used_blocks_go_first_and_too_large_a_query_is_refused(town):
    first, second, third = (plan_of((48 * day, 48, 0)) for day in range(3))
    for plan in (first, second):
        town.sums(plan)
    limit = sum(path.stat().st_size for path in town.files()) + RING.block_bytes // 2
    town.start(Limits(lattice_bytes=limit))
    assert town.wanted(first) is None
    assert town.sums(third) == [[squares(96, 48)]]
    assert sum(path.stat().st_size for path in town.files()) <= limit
    assert town.wanted(first) is None and town.wanted(second).blocks
    town.start(Limits(lattice_bytes=limit - 2 * RING.block_bytes))
    with pytest.raises(QueryError, match=r"lattice_bytes = .*fewer days"):
        town.sums(plan_of())
    with pytest.raises(QueryError, match="answer_bytes"):
        town.start(Limits(answer_bytes=100_000)).items(plan_of())


def test_another_credential_shares_and_spoils_nothing(town):
    town.sums(plan := plan_of((0, 48, 0)))
    token = Cloud(town.home.cloud).issue_token(Role.STATISTICS)
    other = CloudClient(town.url, token, town.analyst.deployment.key_id)
    town.callback(other.close)
    wanted, key = town.items(plan, other)[-1].wanted, town.keys[0]
    (block,), wrong = wanted.blocks, type(key).generate(key.context)
    assert wanted.keys == block.numbers == [0, 1]
    masks = wrong.encrypt_masks(np.arange(1), np.ones((1, 2), np.uint64))
    upload = Upload(
        [PublicKeys(key.id, 2, 0, *wrong.public_keys())],
        [
            Masks(block_id(block.channel, block.runs), key.id, masks),
            Masks(bytes(16), key.id, masks),
        ],
    )
    assert other.lift(upload).blocks == 1
    uploaded = town.analyst.uploaded
    assert town.sums(plan) == [[squares(0, 48)]] and town.analyst.uploaded == uploaded


def test_a_bad_upload_is_refused_and_can_be_sent_again(town):
    wanted, key = town.wanted(plan := plan_of((0, 48, 0))), town.keys[0]
    name = block_id(wanted.blocks[0].channel, wanted.blocks[0].runs)
    for upload in (
        Upload(masks=[Masks(name, key.id, b"no ciphertext")]),
        Upload(keys=[PublicKeys(key.id, 2, 1, *key.public_keys())]),
    ):
        with pytest.raises(FormatError, match="damaged, or not of this query's parameters"):
            town.analyst.cloud.lift(upload)
    body = messages.encode_bulk(key_id := town.analyst.deployment.key_id, upload)
    assert messages.decode(key_id, body, Upload) == upload
    with pytest.raises(FormatError, match="checksum"):
        messages.decode(key_id, body[:-1] + bytes([body[-1] ^ 1]), Upload)
    supplier = Supplier(town.analyst, town.keys)
    supplier.note(wanted)
    supplier.send()
    assert town.wanted(plan) is None


def test_erasure_and_retention_clear_the_cache_and_backups_leave_it_out(town, tmp_path):
    def status():
        return json.loads(town.run("store", "status", "--format", "json"))[0]

    town.sums(plan := plan_of())
    assert int(status()["lattice_blocks"]) == 4
    town.run("backup", tmp_path / "saved", "--party", "cloud")
    assert (
        sum(p.stat().st_size for p in (tmp_path / "saved").iterdir())
        < int(status()["lattice_bytes"]) / 3
    )
    town.run("store", "erase", "elm-3", "--yes")
    assert not town.files() and int(status()["lattice_bytes"]) == 0
    values = {place: value for place, value in VALUES.items() if place[0] != "elm-3"}
    assert town.sums(plan) == [[squares(values=values)]]
    town.run("store", "retain", "--days", "2013-03-03", "--yes")
    assert not town.files()
    assert town.sums(plan) == [[squares(96, values=values)]]


def test_the_policy_and_a_missing_library_say_what_to_do(town, monkeypatch):
    def refusals(error, cure):
        offer = town.analyst.cloud.catalogue().lattice
        assert not offer.is_open and cure in offer.missing + offer.forbidden
        for ask in (lambda: town.items(plan_of()), lambda: town.analyst.cloud.lift(Upload())):
            with pytest.raises(error, match=cure):
                ask()

    with monkeypatch.context() as patched:
        patched.setattr(library, "is_installed", lambda: False)
        refusals(UnavailableError, "pip install")
    with pytest.raises(QueryError, match="more factors than its degree"):
        town.items(plan_of(terms=[Term((0, 0, 0), (0,))]))
    town.run("policy", "set", "--standard", "--min-cohort", 5)
    town.start()
    refusals(PolicyError, "--trust-analyst")
    town.run("policy", "set", "--trust-analyst")
    # The slot that lacks a meter has too few for squares, and for the sum beside them.
    whole = {place: value for place, value in VALUES.items() if place[1] != MARCH + 100}
    assert town.sums(plan_of(terms=[SQUARE, KWH])) == [
        [squares(values=whole)],
        [sum(whole.values())],
    ]
    entries = json.loads(town.run("audit", "--format", "json"))
    details = {(each["action"], each["detail"]) for each in entries}
    assert {("query", "put off for 2 keys and 4 blocks"), ("lift", "lifted 4 blocks")} <= details
    town.run("policy", "set", "--budget", 1)
    refusals(PolicyError, "differential privacy")


def test_a_forecast_counts_the_powers_that_moments_leave(town):
    def forecast(cohort, **changes):
        plan = replace(plan_of(), selections=[Selection(cohort, segments((0, 96, 0)))], **changes)
        return town.analyst.cloud.forecast(plan)

    load(town.home, street(range(2), [0, 1, 48, 49], "oak"))
    assert (forecast("elm"), forecast("oak")) == (Forecast(0), Forecast(8))
    priced = forecast("elm", terms=[Term((0, SERIES), (0,))], series=["price"])
    assert "lean readings by a secret series" in priced.obstacle
    town.run("store", "compact")
    assert forecast("oak") == Forecast(0)


def test_worker_processes_give_the_same_sums_though_one_is_killed(town, monkeypatch):
    monkeypatch.setattr(pools, "usable_cores", lambda: 2)
    monkeypatch.setattr(spans, "LINES_PER_SPAN", 120)
    started, start = [], Processes._process
    monkeypatch.setattr(Processes, "_process", lambda s: started.append(p := start(s)) or p)
    assert town.start().sums(plan_of((0, 48, 0))) == [[squares(0, 48)]] and not started
    monkeypatch.setattr(pools, "WORTH_PROCESSES", 0)
    assert town.sums(plan_of()) == [[squares()]]
    started[0].child.kill()
    town.files("block-")[0].write_bytes(b"")
    assert town.sums(plan_of()) == [[squares()]]
    town.close()
    assert all(each.child.poll() is not None for each in started)


def test_workers_start_during_a_lift_and_then_take_its_products(town, monkeypatch):
    monkeypatch.setattr(pools, "usable_cores", lambda: 2)
    monkeypatch.setattr(pools, "WORTH_READY_PROCESSES", 0)
    sent, submit = [], Processes.submit
    monkeypatch.setattr(Processes, "submit", lambda s, f, *a: sent.append(f) or submit(s, f, *a))
    assert town.start().sums(plan_of()) == [[squares()]]
    assert [getattr(each, "func", each).__name__ for each in sent[:3]] == [
        "prepare",
        "prepare",
        "run_job",
    ]


def test_workers_that_products_started_take_smaller_ones_too(monkeypatch):
    monkeypatch.setattr(pools, "usable_cores", lambda: 2)
    own = pools.Pools(None)
    assert [own.for_products(s).width() for s in (0.5, 2, 0.5, 0.01)] == [1, 2, 2, 1]


def test_portions_are_counted_in_the_log_and_a_limit_after_one_lifts_nothing(town, monkeypatch):
    monkeypatch.setattr(needs, "_BLOCKS_PER_PORTION", 1)
    monkeypatch.setattr(spans, "LINES_PER_SPAN", 15)
    *portions, results = town.items(plan := plan_of())
    assert len(portions) == DAYS and results.wanted == Wanted()
    entry = json.loads(town.run("audit", "--format", "json"))[-1]
    assert entry["detail"] == f"put off for 2 keys and {2 * DAYS} blocks"
    town.start(Limits(lattice_bytes=2 * key_bytes(RING) + 5 * RING.block_bytes))
    with pytest.raises(QueryError, match="lattice_bytes"):
        town.sums(plan)
    *_, query, seeds = json.loads(town.run("audit", "--format", "json"))
    assert (query["outcome"], seeds["action"]) == ("failed", "seeds") and not town.analyst.uploaded


def test_dask_workers_survey_sum_and_conceal(town, tmp_path):
    with Dask(tmp_path) as dask, town:
        dask.workers(1)
        town.start(scheduler=dask.address)
        assert town.sums(plan_of(terms=[SQUARE, KWH])) == [[squares()], [sum(VALUES.values())]]
        loaded = dask.client.submit(eval, "list(__import__('sys').modules)").result()
    assert {"seal", "hushmeter_cloud.lattice.tiles"} <= set(loaded)
    assert "hushmeter_core.lattice.secret" not in loaded
