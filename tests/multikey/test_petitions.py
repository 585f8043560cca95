"""Requests for consent between cloud and gateway, step by step, with scripted meters."""

import pytest

from hushmeter.analyst import Analyst
from hushmeter.embedded.gateways import add_gateway
from hushmeter_cloud.multikey.openings_question import word_question
from hushmeter_core import messages
from hushmeter_core.errors import InconsistentError, InputError, QueryError
from hushmeter_core.frames import Kind
from hushmeter_core.multikey.consent import Request
from hushmeter_core.multikey.frames import ConsentAnswer, ConsentRequest, ConsentStatus
from hushmeter_core.multikey.opening import Opening
from hushmeter_core.multikey.petitions import Canvasses, Enquiry, Obstacle, Petition, Replies, Reply
from hushmeter_core.plan import Plan, Selection, Term
from hushmeter_core.runs import segments_of
from hushmeter_gateway.fleet import Fleet
from hushmeter_gateway.store import Store
from hushmeter_gateway.uplink import Uplink
from support.homes import MARCH, ask, load, make_home
from support.keyed import KeyedRig
from support.meter_steps import share_for
from support.multikey import small_helper
from support.openings import audit_trail

PARAMETERS = small_helper().public


class Street(KeyedRig):
    """Each cohort has three meters, which have reported 7 each."""

    def cohort(self, name):
        meters = self.meters(3, name)
        for meter in meters:
            meter.report(MARCH, 7)
        self.settle()
        return meters

    def hold(self, cohort, way="consent"):
        opening = Opening(self.analyst.key.public if way == "consent" else None, way)
        chosen = Selection(cohort, segments_of([(0, 2 * MARCH)]).tobytes())
        plan = Plan("readings", 1, [Term((0,), (0,))], [chosen], opening=opening)
        *_, results = self.analyst.cloud.answer(plan)
        assert results.delivery.packs == {}
        return results.delivery.ticket

    def petition(self, *tickets, wait=600):
        return self.analyst.cloud.petition(Petition(list(tickets), wait)).petition

    def verdict(self, petition, **options):
        return self.analyst.cloud.enquire(Enquiry(petition, **options))

    def turn(self, seconds=0):
        self.reception.call_cloud(self.store, self.desk.uplink)
        self.now += seconds
        self.work()


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("petitions") / "town", small_helper(), policy="open")
    with Street(home) as rig:
        rig.analyst = rig.enter_context(Analyst(home.analyst, rig.url))
        rig.elm = rig.cohort("elm")
        yield rig


def requests_of(meter):
    bodies = [body for kind, body in meter.received() if kind == Kind.CONSENT_REQUEST]
    return [ConsentRequest.unpack(body, PARAMETERS.group.width) for body in bodies]


def share(meter, asked):
    request = Request(asked.key, asked.a, asked.opening, asked.question, asked.signature)
    return share_for(request, meter.secret, PARAMETERS.verifier)


def answer(meter, status=ConsentStatus.APPROVED, using=None):
    (asked,) = requests_of(meter)
    given = b"" if status else share(using or meter, asked)
    meter.post(Kind.CONSENT_ANSWER, ConsentAnswer(asked.id, asked.seed, status, given).pack())
    return asked


def approve_all(meters):
    """Returns what the last was asked."""
    return [answer(meter) for meter in meters].pop()


def test_steps_share_one_question_and_outlast_a_restart_of_the_gateway(rig):
    petition = rig.petition(rig.hold("elm"), rig.hold("elm"))
    rig.turn()
    first = approve_all(rig.elm)
    rig.restart()  # with those answers not yet handed in
    rig.turn()
    assert approve_all(rig.elm) == first
    rig.turn()
    assert ask(rig.home, "SELECT sum(kwh * 1000) FROM totals WHERE cohort = 'elm'").rows == [(21,)]
    assert rig.verdict(petition).awaited == 3
    second = approve_all(rig.elm)
    assert second.question == first.question and second.a != first.a
    assert first.question.startswith("statistics asks to open for analyst (key ")
    assert "sum(kwh) of readings in elm" in first.question
    rig.turn()
    assert list(map(rig.analyst.open, rig.verdict(petition).deliveries)) == [[21], [21]]
    assert "approved by every meter, 3 in all" in audit_trail(rig.home, "opening")[-1]["detail"]


def test_a_request_is_repeated_until_it_is_withdrawn(rig):
    petition, counts = rig.petition(rig.hold("elm")), []
    for seconds in (0, 0.5, 0.5, 1, 1):
        rig.turn(seconds)
        counts.append(max(len(requests_of(meter)) for meter in rig.elm))
    assert counts == [1, 0, 1, 0, 1]
    assert not rig.verdict(petition, withdraw=True).deliveries
    rig.turn(60)
    assert not requests_of(rig.elm[0])
    assert audit_trail(rig.home, "opening")[-1]["detail"] == "the request was withdrawn"


def test_a_gateway_sees_and_answers_for_only_its_own_meters(rig):
    petition = rig.petition(rig.hold("elm"))
    rig.turn()
    asked = requests_of(rig.elm[0])[0]
    with Store(add_gateway(rig.home, "east").gateway) as store, Uplink.open(store, rig.url) as east:
        refusal = Reply(asked.id, "elm-0", obstacle=Obstacle.REFUSED)
        body = east.post("/v1/consents", Replies([refusal]))
    assert messages.decode(PARAMETERS.key_id, body, Canvasses).open == []
    assert rig.verdict(petition).awaited == 3
    rig.verdict(petition, withdraw=True)
    rig.inboxes.clear()


@pytest.mark.parametrize("way", ["consent", "joint"])
def test_a_wrong_share_opens_no_number(rig, way):
    petition = rig.petition(rig.hold("elm", way))
    rig.turn()
    for meter in rig.elm:
        answer(meter, using=rig.elm[0])
    rig.turn()
    verdict = rig.verdict(petition)
    if way == "joint":
        assert "share is wrong" in verdict.failure and not verdict.deliveries
    else:
        with pytest.raises(InconsistentError):
            rig.analyst.open(*verdict.deliveries)


def test_all_that_cannot_answer_are_named_and_an_imported_past_hinders_nobody(rig):
    oak = rig.cohort("oak")
    load(rig.home, [(f"oak-{n}", "oak", MARCH - 1, 5) for n in (0, 1, 2, 9)])
    Fleet(rig.store).revoke(["oak-1"])  # which the cloud has not heard of yet
    petition = rig.petition(rig.hold("oak"), rig.hold("oak"))
    rig.turn()
    answer(oak[0])
    answer(oak[2], ConsentStatus.REFUSED)
    rig.turn()
    verdict = rig.verdict(petition)
    assert verdict.obstacles == {"oak-1": "revoked", "oak-2": "refused", "oak-9": "imported"}
    assert not verdict.deliveries and not requests_of(oak[0])
    rig.settle()
    given = rig.analyst.cloud.petition(Petition([rig.hold("oak", "homes")]))
    assert given.obstacles == {"oak-1": "revoked"}
    assert given.deliveries[0].seeds["oak-0"] == oak[0].seed.id


def test_a_ticket_serves_once_and_a_request_has_few_packs(rig):
    ticket = rig.hold("elm", "homes")
    rig.petition(ticket)
    with pytest.raises(InputError, match="holds no such answer"):
        rig.petition(ticket)
    with pytest.raises(QueryError, match="fills 9 ciphertexts"):
        rig.petition(*(rig.hold("elm") for _ in range(9)))


def test_a_question_keeps_who_asks_and_who_learns_however_long_the_plan():
    opening = Opening(way="joint")
    question = word_question(PARAMETERS, "statistics", opening, ["ä" * 300], "")
    assert question.startswith("statistics asks to open for the homes alone: ää")
    assert question.endswith("ä [cut short]") and len(question.encode()) <= 400
    with pytest.raises(InputError, match="shorten --reason"):
        word_question(PARAMETERS, "statistics", opening, ["x" * 300], "y" * 90)
