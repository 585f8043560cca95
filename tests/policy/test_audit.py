"""The audit log, and the operator's changes to the policy."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from billing.books import add_series, add_week
from hushmeter_cloud.audit import AuditLog, verify_log
from hushmeter_cloud.folder import Cloud
from hushmeter_core import messages
from hushmeter_core.errors import FormatError, PolicyError, UnavailableError
from hushmeter_core.plan import Plan, Selection
from policy.nosy import KWH, SQUARE, Nosy, plan, rows, set_policy, slots
from support.homes import MARCH, cli, load


@pytest.fixture
def nosy(new_home):
    with Nosy(new_home()) as nosy:
        load(nosy.home, rows("elm", range(6), [0]) + rows("elm", range(4), [1]), "--lean")
        yield nosy


def audit(home, *flags):
    return json.loads(cli("audit", "--home", home.path, "--format", "json", *flags).stdout)


def tamper(home, statement):
    with closing(sqlite3.connect(home.cloud / "audit.db")) as db:
        db.executescript(statement)


def test_it_says_who_asked_what_and_what_came_of_it(nosy):
    home, asked = nosy.home, plan("elm", 0, 1)
    chosen = Plan("readings", 1, [KWH], [Selection("elm", by_meter={"elm-3": slots(0)})])
    nosy.learn(asked, chosen)
    answered, refused = audit(home, "--action", "query")
    slips = cli("audit", "--home", home.path, "--action", "queries", "--caller", "stats").stderr
    assert "action 'queries'" in slips and "query" in slips and "statistics" in slips
    body = messages.encode(nosy.analyst.deployment.key_id, asked)
    assert list(answered.values())[2:] == [
        *("statistics", "statistics", "127.0.0.1", "query"),
        "sum(kwh) of readings in elm; 2013-03-01 00:00:00+00:00 to 2013-03-01 00:30:00+00:00; "
        "2 groups",
        *("answered", "withheld 4 kwh thin", 0, hashlib.sha256(body).hexdigest()),
    ]
    assert "meters elm-3" in refused["summary"]
    assert "never chosen meters" in refused["detail"]
    add_series(home, "flat", {MARCH: 1})
    add_week(home)
    cli("series", "assign", "flat", "--all", "--home", home.path)
    cli("bill", "--period", "week", "--home", home.path, status=1)
    with pytest.raises(PolicyError):
        nosy.analyst.billing_cloud.catalogue()
    seen = {(row["caller"], row["action"]): row for row in audit(home)}
    assert seen["operator", "period"]["summary"] == "define week, 2013-03-01 to 2013-03-07"
    assert seen["operator", "assignment"]["summary"] == "flat to all meters"
    assert seen["operator", "series"]["summary"].startswith("add 1 value to flat")
    assert seen["statistics", "seeds"]["summary"].startswith("6 sealed seeds")
    assert seen["billing", "bill"]["detail"] == "0 bills; withheld 6 unfinished"
    assert audit(home, "--outcome", "refused") == [refused, seen["billing", "access"]]
    assert audit(home, "--last", 1, "--caller", "billing") == [seen["billing", "access"]]
    assert audit(home, "--to", "2013-03-01") == []
    assert audit(home, "--from", "2013-03-01") == audit(home)
    for form in ("table", "csv"):
        assert "withheld 4 kwh thin" in cli("audit", "--home", home.path, "--format", form).stdout


def test_no_answer_leaves_unless_its_question_is_on_record(nosy):
    tamper(
        nosy.home, "CREATE TRIGGER t BEFORE INSERT ON entries BEGIN SELECT RAISE(FAIL, 'x'); END"
    )
    for terms in ([KWH], [SQUARE]):  # whole, and streamed
        with pytest.raises(UnavailableError):
            next(nosy.analyst.cloud.answer(plan("elm", 0, terms=terms)))


def test_entries_cannot_be_changed_and_a_change_is_found(nosy):
    home, deployment = nosy.home, nosy.analyst.deployment
    nosy.learn(plan("elm", 0), plan("elm", 1))
    head = cli("audit", "--verify", "--home", home.path).stdout.strip()
    nosy.learn(plan("elm", 0))
    nosy.close()
    cli("audit", "--head", head, "--home", home.path)
    sound = shutil.copy(home.cloud / "audit.db", home.path / "sound.db")
    for statement, message in {
        "UPDATE entries SET caller = 'other' WHERE number = 2": "entry 2 ",
        "DELETE FROM entries WHERE number = 3": "entry 3 ",
        "REPLACE INTO entries SELECT number, 0, spent, caller, role, peer, action, summary, "
        "outcome, detail, digest, charged, about, hash FROM entries WHERE number = 4": "entry 4 ",
        "DELETE FROM entries WHERE number > 2": "cut short",
    }.items():
        shutil.copy(sound, home.cloud / "audit.db")
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            tamper(home, statement)
        unlocked = "DROP TRIGGER no_update; DROP TRIGGER no_delete; DROP TRIGGER in_order;"
        tamper(home, unlocked + statement)
        assert message in cli("audit", "--head", head, "--home", home.path, status=1).stderr
    (home.cloud / "audit.db").write_bytes(b"")
    for attempt in (verify_log, AuditLog):
        with pytest.raises(FormatError, match="audit store"):
            attempt(home.cloud, deployment)


def test_a_running_cloud_follows_a_new_policy_and_each_change_is_on_record(nosy):
    home = nosy.home
    assert nosy.learn(plan("elm", 0)) != [0]
    set_policy(home, "--min-cohort", 7)
    assert nosy.learn(plan("elm", 0)) == [0]
    assert "can only rise" in set_policy(home, "--min-cohort", 6, status=1)
    assert "--budget too" in set_policy(home, "--epsilon", 1, status=1)
    assert "over the budget" in set_policy(home, "--budget", 1, "--epsilon", 2, status=1)
    for bad in ("0", "nan", "-1", "1e999999999", "much"):
        assert "cannot be an epsilon" in set_policy(home, "--budget", bad, status=2)
    (shown,) = json.loads(cli("policy", "show", "--home", home.path, "--format", "json").stdout)
    assert (shown["min_cohort"], shown["min_cohort_for_squares"]) == (7, 21)
    path = home.cloud / "policy.json"
    path.write_text(path.read_text().replace('"min_cohort": 7', '"min_cohort": 6'))
    assert nosy.learn(plan("elm", 0)) != [0]
    changes = [(row["summary"], row["outcome"]) for row in audit(home, "--action", "policy")]
    assert changes == [
        (f"standard, min-cohort {n}", how) for n, how in ((5, "found"), (7, "done"), (6, "found"))
    ]


def test_privacy_needs_the_standard_policy_and_is_not_ended_by_accident(new_home):
    home = new_home(policy="open")
    assert "--standard" in set_policy(home, "--budget", 1, status=1)
    set_policy(home, "--budget", 1, "--standard")
    assert "end the privacy guarantee" in set_policy(home, "--no-privacy", status=1)
    assert Cloud(home.cloud).policy.describe().endswith("5, privacy budget 1, epsilon 0.1 a query")
    set_policy(home, "--no-privacy", "--yes")
    assert Cloud(home.cloud).policy.privacy is None
