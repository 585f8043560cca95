"""An analyst with hand-made plans gets no comparison that the operator has not allowed."""

import json
import re
import shlex

import pytest
from msgspec.structs import replace

import hushmeter
from hushmeter.analyst import Analyst
from hushmeter.answers import ask
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.plans import check_plan
from hushmeter_cloud.policy import POLICY_FILE, Policy
from hushmeter_cloud.sensitivity import Contributions
from hushmeter_core.answer import Part
from hushmeter_core.channels import smallest_cohort
from hushmeter_core.errors import DegreeError, PolicyError, QueryError
from hushmeter_core.multikey.opening import Opening
from hushmeter_core.plan import DERIVED, PARTNER, SERIES, Derived, Term
from hushmeter_core.variables import ranges_of
from policy.nosy import KWH, plan, set_policy
from support.homes import MARCH, cli, kwh, load, make_home
from support.multikey import small_helper
from support.twins import write_series

# With a min-cohort of 2, elm is large enough for degree 2, and oak only for degree 1.
READINGS = {"elm": [100, 250, 1999, 2000, 2001, 7345], "oak": [500, 9000]}
ABOVE_2 = Derived(((0, 1),), 2001)
COUNT = Term((DERIVED,), (0,))


class Snoop:
    def __init__(self, home, analyst):
        self.home, self.analyst = home, analyst

    def run(self, *arguments, status=0):
        return cli(*arguments, "--home", self.home.path, status=status)

    def allow(self, *permits):
        self.run("policy", "allow", *permits)

    def query(self, sql, **options):
        with hushmeter.connect(self.home.path) as connection:
            return connection.query(sql, **options)

    def learn(self, term, *derived, cohort="elm", **more):
        """The term's value in the first slot, or None if the policy refuses it."""
        asked = plan(cohort, 0, terms=[term], derived=list(derived), **more)
        catalogue = self.analyst.cloud.catalogue()
        ranges = ranges_of(catalogue.channels, catalogue.series, derived)
        try:
            answer = ask(self.analyst, asked, {v: max(-lo, hi) for v, (lo, hi) in ranges.items()})
        except PolicyError:
            return None
        return answer.sums[term][0] if answer.readings[term][0] else "withheld"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("permits")
    home = make_home(folder / "home", small_helper(), min_cohort=2)
    rows = [
        (f"{cohort}-{number}", cohort, MARCH, value, 10 + number)
        for cohort, values in READINGS.items()
        for number, value in enumerate(values)
    ]
    load(home, rows, channels=("kwh", "kwh_export"))
    series = write_series(folder / "series.csv", {MARCH: 3})
    cli("series", "add", "tariff", series, "--secret", "--home", home.path)
    with home.cloud_url() as url, Analyst(home.analyst, url) as analyst:
        yield Snoop(home, analyst)


@pytest.fixture
def snoop(town):
    (town.home.cloud / POLICY_FILE).write_bytes(Policy("standard", 2).to_json())
    return town


def test_bisection_gets_no_further_than_the_allowed_threshold(snoop):
    assert snoop.learn(COUNT, ABOVE_2) is None
    snoop.allow("kwh > 2")
    assert snoop.learn(COUNT, ABOVE_2) == 2
    assert [snoop.learn(COUNT, Derived(((0, 1),), at)) for at in (2000, 2002, 4000)] == [None] * 3


@pytest.mark.parametrize(
    ("test", "count"),
    [
        (Derived(((0, 3),), 6001), 2),
        (Derived(((0, 3),), 6003), 2),
        (Derived(((0, -1),), -2000), 4),
        (Derived(((0, -3),), -6002), 4),
        (Derived(((0, 1),), 0, offset=-2001), 2),
        (Derived(((0, 3),), 6000), None),
        (Derived(((0, 2),), 2001), None),
        (Derived(((0, -1),), -2001), None),
        (Derived(((0, -1),), 2001), None),
        (Derived(((0, 1),), 2001, offset=1), None),
    ],
)
def test_a_scaled_or_shifted_threshold_counts_as_the_cut_that_it_makes(snoop, test, count):
    snoop.allow("kwh > 2")
    assert snoop.learn(COUNT, test) == count


def test_no_other_channel_or_series_moves_a_threshold_or_an_extreme(snoop):
    snoop.allow("kwh > 2", "kwh_export > 2", "max(kwh)", "max(kwh_export)")
    assert snoop.learn(replace(COUNT, over=(0, 1)), Derived(((0, 1), (1, 99)), 2001)) is None
    assert snoop.learn(COUNT, Derived(((0, 1), (SERIES, -1)), 2001), series=["tariff"]) is None
    assert snoop.learn(Term((DERIVED,), (0, 1), "max"), Derived(((0, 1), (1, 10**6)))) is None
    with pytest.raises(QueryError, match="once each"):
        snoop.learn(COUNT, Derived(((0, 1), (0, 1)), 2001))
    with pytest.raises(QueryError, match="of one variable"):
        snoop.learn(Term((0, 0), (0,), "max"))
    with pytest.raises(QueryError, match="must hold its factors"):
        snoop.learn(Term((DERIVED,), (1,)), ABOVE_2)


def test_each_extreme_is_allowed_on_its_own_and_names_no_meter(snoop):
    def extremes():
        return [snoop.learn(Term((0,), (0,), how)) for how in ("max", "arg_max", "min", "arg_min")]

    assert extremes() == [None] * 4
    snoop.allow("max(kwh)")
    assert extremes() == [7345, (7345 << 64) + (MARCH << 32), None, None]
    assert snoop.learn(Term((DERIVED,), (0,), "max"), Derived(((0, -1),))) is None
    assert snoop.learn(Term((1,), (1,), "max")) is None
    assert snoop.query("SELECT arg_max(cohort, kwh) FROM readings").rows == [("elm",)]
    for shown in ("meter", "who", "{'m': who}"):
        with pytest.raises(PolicyError, match="never chosen meters"):
            snoop.query(f"SELECT arg_max({shown}, kwh) FROM (SELECT *, meter AS who FROM readings)")


def test_a_sum_beyond_a_threshold_needs_its_own_permit(snoop):
    lone, term = Derived(((0, 1),), 5001), Term((0, DERIVED), (0,))
    snoop.allow("kwh > 5")
    assert (snoop.learn(COUNT, lone), snoop.learn(term, lone)) == (1, None)
    snoop.allow("filtered(kwh)")
    assert snoop.learn(term, lone) == 7345
    assert snoop.learn(Term((1, DERIVED), (0, 1)), lone) is None


def test_extremes_and_higher_powers_need_larger_cohorts(snoop):
    snoop.allow("kwh > 2", "max(kwh)", "filtered(kwh)")
    assert [smallest_cohort(5, degree) for degree in range(6)] == [5, 5, 15, 30, 50, 75]
    assert snoop.learn(Term((0, 0), (0,))) == sum(x * x for x in READINGS["elm"])
    assert snoop.learn(Term((0, 0, 0), (0,))) == "withheld"
    assert snoop.learn(Term((DERIVED,) * 3, (0,)), Derived(((0, 1),))) == "withheld"
    assert snoop.learn(COUNT, ABOVE_2, cohort="oak") == 1
    assert snoop.learn(Term((0, DERIVED), (0,)), ABOVE_2, cohort="oak") == "withheld"
    result = snoop.query("SELECT max(kwh) FROM readings")
    assert result.rows == [(kwh(7345),)]
    assert "(oak): fewer than 6 meters" in str(*result.withheld)


def test_powers_above_the_fourth_need_the_permits_of_both_extremes(snoop):
    def powers():
        shifted = Term((DERIVED,) * 5, (0,)), Derived(((0, 1),), offset=-(10**6))
        return [snoop.learn(Term((0,) * 5, (0,))), snoop.learn(*shifted)]

    assert snoop.learn(Term((0,) * 4, (0,))) == "withheld"
    snoop.allow("max(kwh)")
    assert powers() == [None] * 2
    snoop.allow("min(kwh)")
    assert powers() == ["withheld"] * 2


def test_a_partners_extreme_with_no_selection_is_refused_like_any(snoop):
    asked = replace(plan("elm", 0, terms=[Term((PARTNER,), (PARTNER,), "max")]), selections=[])
    with Cloud(snoop.home.cloud).open_store() as store, pytest.raises(PolicyError, match="max"):
        check_plan(store, Policy("standard", 2), asked)


def test_squares_beside_a_cube_against_the_same_squares_alone(new_multikey_home):
    """At 12 meters cubes have their minimum, and at 14 the squares have their second batch."""
    home, square, found = new_multikey_home(min_cohort=2), Term((0, 0), (0,)), set()
    with home.cloud_url() as url, Analyst(home.analyst, url) as analyst:
        for meters in (range(8), range(8, 12), range(12, 14)):
            load(home, [(f"m{m}", "elm", MARCH, 1000 + m) for m in meters])
            for terms in ([square], [square, Term((0, 0, 0), (0,))]):
                found |= {*ask(analyst, plan("elm", 0, terms=terms), {0: 10**6}).sums[square]}
    assert found == {sum((1000 + m) ** 2 for m in range(meters)) for meters in (0, 8, 14)}


def test_a_refusal_quotes_the_command_that_lifts_it_and_all_is_audited(snoop):
    sql = "SELECT count_if(2 * kwh = 4), min(kwh) FROM readings"
    with pytest.raises(PolicyError) as refusal:
        snoop.query(sql)
    (command,) = re.findall("`hushmeter (.*)`", str(refusal.value))
    assert command == "policy allow 'kwh > 2' 'kwh >= 2' 'min(kwh)'"
    snoop.run(*shlex.split(command))
    assert snoop.query(sql).rows == [(1, kwh(100))]
    snoop.run("policy", "withdraw", "KWH<=2.0004")
    (shown,) = json.loads(snoop.run("policy", "show", "--format", "json").stdout)
    assert shown["allowed"] == ["kwh >= 2", "min(kwh)"]
    with pytest.raises(PolicyError, match="allow 'kwh > 2'`"):
        snoop.query(sql)
    log = json.loads(snoop.run("audit", "--last", 4, "--format", "json").stdout)
    assert [row["outcome"] for row in log] == ["done", "answered", "done", "refused"]
    assert log[2]["summary"].endswith("allows kwh >= 2, allows min(kwh)")
    for words in ("min(kwh)", "thresholds kwh >= 2, kwh > 2", "deliver", "analyst"):
        assert words in log[1]["summary"]


@pytest.mark.parametrize(
    ("verb", "text", "words"),
    [
        ("allow", "kwh", "not a comparison"),
        ("allow", "max(watts)", "no channel 'watts'"),
        ("allow", "kwh > 1000", "same for every reading"),
        ("allow", "kwh = 0.0005", "same for every reading"),
        ("withdraw", "min(kwh)", "not allowed now"),
    ],
)
def test_a_bad_permit_changes_nothing(snoop, verb, text, words):
    assert words in snoop.run("policy", verb, text, "min(kwh)", status=1).stderr
    assert Cloud(snoop.home.cloud).policy == Policy("standard", 2)


def test_under_privacy_counts_get_noise_and_extremes_are_refused(snoop):
    snoop.allow("kwh > 2", "max(kwh)")
    set_policy(snoop.home, "--budget", 10**5)
    with pytest.raises(PolicyError, match="one household decides"):
        snoop.query("SELECT max(kwh) FROM readings")
    with pytest.raises(PolicyError, match="which groups exist"):
        snoop.query("SELECT cohort FROM readings WHERE kwh > 2 GROUP BY cohort")
    explained = snoop.query("EXPLAIN SELECT count_if(kwh > 2) FROM readings", epsilon=0.01)
    assert any("within +-300 at" in detail for *_, detail in explained)
    assert snoop.query("SELECT count_if(kwh > 2) FROM readings", epsilon=100).rows == [(3,)]


@pytest.mark.parametrize(
    ("factors", "width"),
    [
        ((DERIVED,), 1),
        ((0, DERIVED), 2 * 10**6),
        ((0, 0, DERIVED), 10**12),
        ((0, 0, 0), 2 * 10**18),
        ((0, 0, 0, 0), 10**24),
        ((DERIVED + 1,), 14 * 10**6),
    ],
)
def test_the_sensitivity_covers_all_that_a_row_can_add(snoop, factors, width):
    derived = [ABOVE_2, Derived(((0, 3), (1, -4)), offset=5)]
    asked = plan("elm", 0, terms=[Term(factors, (0, 1))], derived=derived)
    counting = replace(asked, terms=[Term((), (0, 1))], derived=[], dry=True)
    with Cloud(snoop.home.cloud).open_store() as store:
        contributions = Contributions(store, asked)
    contributions.add(next(p for p in snoop.analyst.cloud.answer(counting) if isinstance(p, Part)))
    assert [(each.rows, each.width) for each in contributions.sensitivities()] == [(1, width)]


def test_under_require_consent_nothing_is_delivered(snoop):
    assert snoop.learn(KWH) == sum(READINGS["elm"])
    set_policy(snoop.home, "--require-consent")
    assert snoop.learn(KWH) is None
    policy = Cloud(snoop.home.cloud).policy
    for way in ("consent", "joint"):
        policy.check(plan("elm", 0, opening=Opening(way=way)))
    with pytest.raises(PolicyError, match="--no-require-consent"):
        policy.check(plan("elm", 0, opening=Opening(way="homes")))
    assert "without the homes' consent" in set_policy(snoop.home, "--no-require-consent", status=1)


@pytest.mark.parametrize(
    "more",
    [
        {"terms": [Term((0, 0, 0), (0,))]},
        {"terms": [Term((0,), (0,), "max")]},
        {"terms": [COUNT], "derived": [ABOVE_2]},
        {"opening": Opening()},
    ],
)
def test_a_labhe_cloud_refuses_what_its_engine_lacks(new_home, more):
    cloud = Cloud(new_home(policy="open").cloud)
    refused = pytest.raises((QueryError, DegreeError), match="init --engine multikey")
    with cloud.open_store() as store, refused:
        check_plan(store, cloud.policy, plan("elm", 0, **more))


def test_a_labhe_home_has_no_permits_and_no_consent(new_home):
    home = new_home()
    for arguments in (["allow", "kwh > 2"], ["set", "--require-consent"]):
        assert (
            "--engine multikey" in cli("policy", *arguments, "--home", home.path, status=1).stderr
        )
    with hushmeter.connect(home.path) as connection:
        for call in ("max(kwh)", "count_if(kwh > 1)", "sum(kwh ^ 9)", "sum(abs(kwh))"):
            with pytest.raises((QueryError, DegreeError), match="init --engine multikey"):
                connection.query(f"SELECT {call} FROM readings")
