"""Plans on the multi-key engine against plain arithmetic."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from msgspec.structs import replace

from hushmeter.weighted import weighted_sums
from hushmeter_cloud.multikey import totals
from hushmeter_cloud.policy import Policy, Privacy
from hushmeter_cloud.store import Store
from hushmeter_core.answer import Reason
from hushmeter_core.errors import InconsistentError, RangeError
from hushmeter_core.multikey.bcp import added_by_key
from hushmeter_core.multikey.calculator import Calculator
from hushmeter_core.multikey.slots import Value
from hushmeter_core.multikey.tasks import Switch
from hushmeter_core.plan import DERIVED, PARTNER, SERIES, Derived, Partner, Plan, Selection, Term
from hushmeter_core.privacy import Spending
from multikey.plans import Direct, plain, plan_of, segments, watching_link
from support.homes import MARCH, cli, kwh, load, make_home
from support.multikey import small_helper

SLOTS = [0, 1, 47, 48]
GROUPS = {0: 0, 1: 0, 47: 2, 48: 2}
COHORTS = ["elm", "oak"]
PRICES = {0: 12, 1: -3, 48: 7}
CHANNELS = ("kwh", "kwh_export")
SUM, SQUARES, MAX = Term((0,), (0,)), Term((0, 0), (0,)), Term((0,), (0,), "max")
ABOVE, NET, CHEAP, IMPORTS = range(DERIVED, DERIVED + 4)
FORMS = [
    Derived(((0, 1),), 250),
    Derived(((0, 2), (1, -3)), offset=17),
    Derived(((SERIES, -1),), 0, 7),
    Derived(((0, 1), (1, -1), (SERIES, 5)), 1),
]


def table():
    chance = random.Random(7)
    values = {
        (cohort, f"{cohort}-{meter}", slot): {
            channel: chance.choice([250, 249, -(10**6), 10**6, chance.randint(-999, 999)])
            for channel in range(2 - (meter == 0 and slot == 1))
        }
        for cohort, meters in zip(COHORTS, (3, 2), strict=True)
        for meter in range(meters)
        for slot in SLOTS
    }
    return [(*place, row) for place, row in values.items()]


def as_file(rows):
    return [(meter, cohort, MARCH + slot, row[0], row.get(1)) for cohort, meter, slot, row in rows]


ROWS = table()
PRICED = [(c, m, s, row | ({SERIES: PRICES[s]} if s in PRICES else {})) for c, m, s, row in ROWS]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Two cohorts' keys and a series'. One reading was corrected, under yet another key."""
    home = make_home(tmp_path_factory.mktemp("plans") / "home", small_helper(), policy="open")
    first, *others = as_file(ROWS)
    load(home, [(*first[:3], 5, first[4]), *others], channels=CHANNELS)
    (home.path / "importer" / "witness").unlink()
    load(home, [first], "--correct", channels=CHANNELS)
    lines = [
        f"{datetime.fromtimestamp((MARCH + s) * 1800, UTC)},{kwh(v)}" for s, v in PRICES.items()
    ]
    (prices := home.path.with_name("prices.csv")).write_text("\n".join(["ts,price", *lines]))
    cli("series", "add", "price", prices, "--secret", "--decimals", 3, "--home", home.path)
    return home


@pytest.fixture(scope="module")
def late_home(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("late") / "home", small_helper(), min_cohort=2)
    for meters in (range(3), range(3, 5)):
        load(home, [(f"elm-{meter}", "elm", MARCH, 2**meter) for meter in meters])
    return home


@pytest.fixture(scope="module")
def link():
    return watching_link()


@pytest.fixture
def analyst(home, link):
    return Direct(home, link)


def assert_plain(analyst, plan, rows=PRICED, groups=GROUPS):
    answer = analyst.ask(plan)
    meters = answer.meters if analyst.policy.is_open else None
    assert answer.sums == {term: plain(plan, term, rows, groups, meters) for term in plan.terms}
    return answer


def test_sums_of_any_degree_under_any_keys(analyst):
    terms = [Term((0,) * degree, (0,)) for degree in (1, 2, 3, 5)]
    terms += [Term((0, 1), (0, 1)), Term((0,), (0, 1)), Term((0, SERIES), (0,))]
    terms += [Term((SERIES,), (0,)), Term((0, 1, SERIES, SERIES), (0, 1))]
    answer = assert_plain(analyst, plan_of(terms, GROUPS, COHORTS, series=["price"]))
    assert answer.readings[terms[4]].tolist() == [8, 0, 10]


def test_a_factor_too_wide_for_a_slot_has_the_whole_message(link):
    key, wide = link.group.unowned, 2**710
    calculator = Calculator(link)
    factors = tuple(Value.within(key.encrypt(value), value) for value in (wide, 3))
    (found,) = added_by_key(calculator.sums([(0, factors)])[0] + calculator.faults())
    assert link.trapdoor.decrypt(found) == 3 * wide


def test_derived_variables_and_thresholds(analyst):
    factors = [(ABOVE,), (NET,), (0, ABOVE), (NET, NET), (CHEAP,), (IMPORTS,), (0, ABOVE, CHEAP)]
    terms = [Term(each, (0, 1)) for each in factors]
    assert_plain(analyst, plan_of(terms, GROUPS, COHORTS, series=["price"], derived=FORMS))


@pytest.mark.parametrize("batch", [1 << 15, 20])
def test_extremes_and_where_they_first_occur(analyst, monkeypatch, batch):
    monkeypatch.setattr(totals, "BATCH_FACTORS", batch)
    terms = [replace(MAX, reduce=kind) for kind in ("max", "min", "arg_max", "arg_min")]
    terms += [Term((NET, ABOVE), (0, 1), "max"), SQUARES]
    assert_plain(analyst, plan_of(terms, GROUPS, COHORTS, series=["price"], derived=FORMS))


def test_the_standard_policy_withholds_as_on_labhe_and_names_no_meter(analyst):
    analyst.policy = Policy("standard", 1, allowed=("max(kwh)",))
    plan = plan_of([replace(MAX, reduce="arg_max"), SUM], {1: 0, 47: 0}, COHORTS)
    answer = assert_plain(analyst, plan, [row for row in ROWS if row[0] == "elm"], {1: 0, 47: 0})
    assert answer.withheld == {(0, Reason.THIN): {"oak": 4}}


@pytest.mark.parametrize("source", ["readings", "totals"])
def test_whole_cohorts_sums_come_from_folds(analyst, monkeypatch, source):
    blocks = Store.blocks

    def without_ciphertexts(*arguments, with_beta):
        assert not with_beta
        return blocks(*arguments, with_beta=False)

    monkeypatch.setattr(Store, "blocks", without_ciphertexts)
    assert_plain(analyst, plan_of([SUM, Term((1,), (1,))], GROUPS, COHORTS, source))
    (delivery,) = analyst.link.trips
    assert {type(task) for task in delivery} == {Switch}


@pytest.mark.parametrize("source", ["readings", "totals"])
def test_late_readings_count_only_in_whole_batches(late_home, link, source):
    def answer(minimum):
        analyst = Direct(late_home, link, Policy("standard", minimum))
        found = analyst.ask(plan_of([SUM], {0: 0}, ["elm"], source))
        return found.sums[SUM], {reason: n["elm"] for (_, reason), n in found.withheld.items()}

    assert answer(2) == ([1 + 2 + 4 + 8 + 16], {})
    assert answer(3) == ([1 + 2 + 4], {Reason.LATE: 2})


def test_chosen_meters_partners_and_a_series_alone(analyst):
    names, values = ["elm-0", "elm-2"], {(m, s): row[0] for _, m, s, row in ROWS}
    by_meter = {name: segments(dict.fromkeys(SLOTS, at)) for at, name in enumerate(names)}
    chosen = Selection("elm", by_meter=by_meter)
    sums = [sum(values[name, slot] for slot in SLOTS) for name in names]
    assert analyst.ask(Plan("readings", 2, [SUM], [chosen])).sums == {SUM: sums}

    paired = replace(chosen, partner=Partner("oak", 1, dict.fromkeys(names, "oak-1")))
    product, later = Term((0, PARTNER), (0, PARTNER)), Term((PARTNER,), (0, PARTNER))
    assert analyst.ask(Plan("readings", 2, [product, later], [paired])).sums == {
        product: [sum(values[n, s] * values["oak-1", s + 1] for s in (0, 47)) for n in names],
        later: [values["oak-1", 1] + values["oak-1", 48]] * 2,
    }
    plan = plan_of([Term((SERIES,))], GROUPS, ["price"], "series", series=["price"])
    assert analyst.ask(plan).sums == {Term((SERIES,)): [9, 0, 7]}


def test_secret_weights(analyst):
    plan = plan_of([SUM], GROUPS, COHORTS)
    answer = analyst.ask(plan)
    with analyst.server.open_store() as store:
        channel = store.channels()[0]
    counts, (first, _, last) = answer.readings[SUM], answer.sums[SUM]
    found = weighted_sums(analyst, plan, channel, (0,), counts, [1, 0, 1], [-5, 9, 2**50])
    assert found == [0, -5 * first + 2**50 * last]


def test_counts_dry_plans_and_refusals_need_no_helper(analyst):
    count = Term((), (0,))
    assert analyst.ask(plan_of([count], GROUPS, COHORTS)).rows[count].tolist() == [10, 0, 10]
    assert not analyst.link.trips
    dry = analyst.ask(plan_of([MAX], GROUPS, COHORTS, dry=True))
    assert dry.readings[MAX].tolist() == [10, 0, 10] and not analyst.link.trips
    assert analyst.ask(plan_of([MAX], {9: 0}, COHORTS)).sums == {MAX: [0]}
    with pytest.raises(RangeError, match="spare bits"):
        analyst.ask(plan_of([Term((0,) * 37, (0,))], GROUPS, COHORTS))
    assert not analyst.link.trips


def test_noise_is_added_under_the_encryption(analyst):
    analyst.policy = Policy("standard", 1, privacy=Privacy(Decimal(10), Decimal(1)))
    spending = Spending(10**6)
    plan = plan_of([SUM, SQUARES], {1: 0}, ["elm"], spending=spending)
    answers = [analyst.ask(plan) for _ in range(3)]
    for term in plan.terms:
        (exact,) = plain(plan, term, ROWS[:12], {1: 0})
        errors = {answer.sums[term][0] - exact for answer in answers}
        assert len(errors) > 1 and max(map(abs, errors)) < 40 * answers[0].scales[term]


def test_round_trips_follow_the_depth_and_not_the_size(analyst):
    def trips(term, slots):
        analyst.ask(plan_of([term], dict.fromkeys(slots, 0), ["oak"], derived=FORMS[:1]))
        return len(analyst.link.trips) - 1  # the last delivers

    terms = [SUM, SQUARES, Term((0,) * 4, (0,)), Term((0,) * 8, (0,)), Term((ABOVE,), (0,))]
    assert [trips(term, [0]) for term in terms] == [0, 1, 2, 3, 2]
    assert [trips(term, SLOTS) for term in terms] == [0, 1, 2, 3, 2]
    assert [trips(MAX, SLOTS[:count]) for count in (1, 2, 4)] == [2, 4, 6]


@pytest.mark.parametrize("error", [2**100, 2**128 + 12345, 3**400])
@pytest.mark.parametrize(
    "term", [SQUARES, MAX, replace(MAX, reduce="min"), Term((ABOVE,), (0,))], ids=str
)
def test_a_wrong_ciphertext_is_inconsistent_even_where_it_is_only_compared(
    analyst, monkeypatch, term, error
):
    read = totals.ciphertexts

    def one_wrong(*arguments):
        first, *others = read(*arguments)
        return [first + error, *others]

    monkeypatch.setattr(totals, "ciphertexts", one_wrong)
    with pytest.raises(InconsistentError, match="inconsistent"):
        analyst.ask(plan_of([term], {0: 0, 1: 0}, ["oak"], derived=FORMS[:1]))
