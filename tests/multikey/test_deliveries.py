"""Results for named recipients and for the homes, which the analyst cannot open."""

import hashlib
import stat
from contextlib import contextmanager

import msgspec
import pytest

import hushmeter
from hushmeter import ResultFile
from hushmeter.analyst import Analyst
from hushmeter.importer.ledger import locked_ledger
from hushmeter.openings.recipients import RecipientKey, own_key
from hushmeter_core.errors import FormatError, InconsistentError, QueryError, WrongKeyError
from hushmeter_core.multikey.enrolment import key_of, pack_member, unpack_member
from hushmeter_core.multikey.opening import Opening, Recipient
from hushmeter_core.multikey.possession import Member
from hushmeter_core.plan import Plan, Term
from support.homes import MARCH, cli, load, make_home, street
from support.multikey import small_helper
from support.openings import audit_trail, new_recipient, plain, printed
from support.twins import write_series

# elm-4 ties with elm-2, and the last reading is alone in its slot, so the policy withholds it.
ELM = street(range(4), range(3)) + [("elm-4", *row[1:]) for row in street([2], range(3))]
ROWS = ELM + street(range(5), range(2), "oak")
LONE = ("elm-0", "elm", MARCH + 3, 9000)
SQL = "SELECT cohort, sum(kwh) AS kwh, count(*) AS n FROM readings GROUP BY 1 ORDER BY 1"
PARAMETERS = small_helper().public


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("deliveries") / "town", small_helper())
    load(home, [*ROWS, LONE])
    with home.cloud_url() as url, home.announce(url):
        yield home


@pytest.fixture(scope="module")
def council(town):
    return new_recipient(town, "council", town.path.parent)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "answer.result"


@contextmanager
def policy_with(home, *words):
    before = (home.cloud / "policy.json").read_bytes()
    cli("policy", *words, "--home", home.path)
    yield
    (home.cloud / "policy.json").write_bytes(before)


def ledger_key(home, delivered, meter):
    with locked_ledger(home.importer, delivered.deployment) as ledger:
        return key_of(ledger.history(meter).seeds[-1].seed, PARAMETERS.group)


def assert_opens_none(secret, delivered, but=None):
    packs = [
        pack
        for delivery in delivered.record.deliveries
        for reader, own in delivery.packs.items()
        for pack in own
        if reader != but
    ]
    assert packs
    for pack in packs:
        with pytest.raises(InconsistentError):
            secret.decrypt(secret.public.unpack(pack))


def test_a_recipient_alone_opens_what_the_query_would_print(town, council, file):
    said = cli("query", SQL, "--to", "council", "-o", file, "--home", town.path)
    assert said.stdout == "" and "for council" in said.stderr
    assert printed("result", "open", file, "--key", council) == plain(ROWS, SQL)
    for form in ("table", "csv", "parquet"):
        opened = cli("result", "open", file, "--key", council, "--format", form)
        asked = cli("query", SQL, "--home", town.path, "--format", form)
        assert opened.stdout_bytes == asked.stdout_bytes
        assert "withheld 1 kwh readings" in opened.stderr
    assert "not for analyst" in cli("result", "open", file, "--home", town.path, status=1).stderr
    assert_opens_none(own_key(town.analyst, PARAMETERS).secret, ResultFile.read(file))
    assert f"question: {SQL}\nfor: council" in cli("result", "show", file).stdout
    assert "recipient council" in str(audit_trail(town, "query"))


def test_a_dry_run_says_who_would_learn_the_result_and_asks_nobody(town):
    about = {row[1] for row in printed("query", SQL, "--joint", "--dry-run", "--home", town.path)}
    assert {"each home learns", "consent"} <= about and "analyst learns" not in about


def test_steps_series_and_the_clock_are_replayed(town, council, tmp_path):
    prices = write_series(tmp_path / "price.csv", {MARCH + n: 2 for n in range(4)})
    cli("series", "add", "price", prices, "--home", town.path)
    sql = """SELECT sum(kwh * value), (SELECT max(kwh) FROM totals WHERE cohort = 'oak'), now()
             FROM readings JOIN price USING (ts) WHERE ts < now()"""
    with hushmeter.connect(town.path) as connection:
        delivered = ResultFile.from_bytes(connection.deliver(sql, "council").to_bytes())
    ((cost, peak, now),) = delivered.open(council).rows
    assert [(cost / 2, peak)] == plain(
        ROWS, "SELECT sum(kwh), (SELECT max(kwh) FROM totals WHERE cohort = 'oak') FROM readings"
    )
    assert delivered.open(council).rows[0][2] == now


def test_sums_are_not_read_as_those_of_another_query(town, council):
    with hushmeter.connect(town.path) as connection:
        delivered = connection.deliver(
            "SELECT sum(kwh) FROM totals WHERE cohort = 'elm'", "council"
        )
    delivered.record.sql = delivered.record.sql.replace("elm", "oak")
    with pytest.raises(FormatError, match="planned otherwise"):
        delivered.open(council)


def test_noisy_steps_are_paid_for_once_and_keep_their_error_bars(town, council):
    sql = "SELECT sum(kwh), (SELECT sum(kwh) FROM readings WHERE cohort = 'oak') FROM readings"
    dependent = "SELECT sum(kwh * (SELECT sum(kwh) FROM readings)) FROM readings"
    with policy_with(town, "set", "--budget", "10"), hushmeter.connect(town.path) as connection:
        opened = connection.deliver(sql, "council", epsilon=2).open(council)
        with pytest.raises(QueryError, match="planned from an earlier step"):
            connection.deliver(dependent, "council")
        assert opened.cost.epsilon == 2 and connection.budget() == 8
    assert all(bar > 0 for bar in opened.errors[0])


def test_each_home_covered_opens_with_its_own_key_only(town, file):
    sql = "SELECT sum(kwh) FROM readings WHERE cohort = 'elm'"
    cli("query", sql, "--to", "homes", "-o", file, "--home", town.path)
    opening, delivered = ("result", "open", file, "--home", town.path), ResultFile.read(file)
    assert list(delivered.homes) == [f"elm-{n}" for n in range(5)]
    assert printed(*opening, "--meter", "elm-3") == plain(ROWS, sql)
    assert "not for meter oak-1" in cli(*opening, "--meter", "oak-1", status=1).stderr
    assert_opens_none(ledger_key(town, delivered, "elm-3"), delivered, but="elm-3")
    assert_opens_none(own_key(town.analyst, PARAMETERS).secret, delivered)


def test_a_comparison_tells_each_home_its_own_row(town, file):
    asking = ("compare", "--cohort", "elm", "--month", "2013-03", "-o", file, "--home", town.path)
    assert "policy allow 'rank(kwh)'" in cli(*asking, "--rank", status=1).stderr
    said = cli(*asking).stderr
    assert "no ranks" in said and "withheld 1 kwh readings" in said
    opening = ("result", "open", file, "--home", town.path, "--meter")
    assert printed(*opening, "elm-0")[0][-1] is None
    with policy_with(town, "allow", "rank(kwh)"):
        cli(*asking)
    expected = plain(
        ELM,
        """SELECT meter, 'elm', '2013-03-01', '2013-03-31', count(*), sum(kwh),
                  (avg(sum(kwh)) OVER ())::DECIMAL(9, 4), 5, rank() OVER (ORDER BY sum(kwh))
           FROM readings GROUP BY meter ORDER BY meter""",
    )
    assert [printed(*opening, row[0])[0] for row in expected] == expected
    assert [row[-1] for row in expected] == [1, 2, 3, 5, 3]
    delivered = ResultFile.read(file)
    assert_opens_none(ledger_key(town, delivered, "elm-1"), delivered, but="elm-1")
    assert_opens_none(own_key(town.analyst, PARAMETERS).secret, delivered)
    trail = audit_trail(town, "compare")
    assert [entry["outcome"] for entry in trail] == ["refused", "answered", "answered"]


@pytest.mark.parametrize(
    ("setting", "said"),
    [(["--require-consent"], "homes' consent"), (["--budget", "1"], "differential privacy")],
)
def test_a_comparison_does_not_pass_by_the_policy(town, file, setting, said):
    asking = ("compare", "--cohort", "elm", "--month", "2013-03", "-o", file, "--home", town.path)
    with policy_with(town, "set", *setting):
        assert said in cli(*asking, status=1).stderr


DEPENDENT = "SELECT sum(kwh * (SELECT avg(kwh) FROM readings)) FROM readings"


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["query", DEPENDENT, "--to", "analyst"], 1, "planned from an earlier step's result"),
        (["query", SQL, "--to", "nobody"], 1, "no recipient 'nobody'"),
        (["query", "SELECT count(*) FROM readings", "--joint"], 1, "sums no reading"),
        (["query", SQL, "--joint"], 1, "imported, so no meter can answer for elm-0, elm-1, elm-2"),
        (["query", SQL, "--joint", "--to", "analyst"], 2, "for the homes alone"),
        (["query", SQL, "--to", "homes", "--format", "csv"], 2, "for its reader to print"),
        (["query", SQL, "--to", "homes", "--wait", "5"], 2, "go with --consent"),
        (["query", SQL, "--joint", "--reason", "a\nb"], 1, "one line"),
        (["compare", "--month", "2013-03"], 1, "one of elm, oak"),
        (["compare", "--cohort", "elm", "--month", "2013-04"], 1, "no single readings"),
        (["compare", "--cohort", "elm", "--from", "2013-03-02", "--to", "2013-03-01"], 1, "cannot"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(town, file, arguments, status, said):
    assert said in cli(*arguments, "-o", file, "--home", town.path, status=status).stderr
    assert not file.exists()


def test_a_key_is_private_is_never_overwritten_and_must_match_its_fingerprint(town, council):
    assert stat.S_IMODE(council.stat().st_mode) == 0o600
    home, public, before = ("--home", town.path), council.with_suffix(".pub"), council.read_bytes()
    again = cli("recipient", "new", "council", "--folder", council.parent, *home, status=1)
    assert "exists" in again.stderr and council.read_bytes() == before
    cli("recipient", "add", public, "--fingerprint", "0" * 32, *home, status=1)
    fingerprint = hashlib.sha256(public.read_bytes()).hexdigest()[:32]
    assert ("council", fingerprint) in printed("recipient", "list", *home)
    other = council.parent / "other.pub"
    other.write_bytes(RecipientKey.generate("council", PARAMETERS).public.to_bytes(PARAMETERS))
    assert "another key already" in cli("recipient", "add", other, *home, status=1).stderr
    assert "found 'recipient-key'" in cli("recipient", "add", council, *home, status=1).stderr


def test_the_cloud_takes_no_recipient_without_its_proof(town):
    """This key is g^x over a home's, so that their product would open without that home."""
    with town.cloud_url() as url, Analyst(town.analyst, url) as analyst:
        own = unpack_member(PARAMETERS, "", analyst.key.public.key)
        home = RecipientKey.generate("home", PARAMETERS).secret.public
        group = PARAMETERS.group
        rogue = PARAMETERS.key(group.pack(own.key.h * pow(home.h, -1, group.square) % group.square))
        forged = Recipient("analyst", pack_member(Member("", rogue, own.challenge, own.response)))
        renamed = msgspec.structs.replace(analyst.key.public, name="council")
        for recipient in (forged, renamed):
            plan = Plan(
                "readings", 1, [Term((0,), (0,))], [], opening=Opening(recipient, "consent")
            )
            with pytest.raises(WrongKeyError, match="has not shown"):
                list(analyst.cloud.answer(plan))


def test_the_labhe_engine_refuses_them_all(new_home, file):
    home = new_home()
    for words in (
        ["query", SQL, "--consent"],
        ["query", SQL, "--to", "homes", "-o", file],
        ["compare", "--month", "2013-03", "-o", file],
        ["recipient", "list"],
    ):
        assert "--engine multikey" in cli(*words, "--home", home.path, status=1).stderr
