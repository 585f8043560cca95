"""Opens held answers: to each home, or after every home has approved."""

import secrets
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from hushmeter_cloud import audit_summaries
from hushmeter_cloud.audit_requests import Question
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.multikey.home_keys import HomeKey, home_keys
from hushmeter_cloud.multikey.openings import HeldBack, checked_opening, key_of, unite
from hushmeter_cloud.multikey.openings_ballot import Ballot
from hushmeter_cloud.multikey.openings_desk import Desk, Held, Sitting
from hushmeter_cloud.multikey.openings_question import word_question
from hushmeter_cloud.store_pool import StorePool
from hushmeter_core.answer import Results
from hushmeter_core.channels import Channel
from hushmeter_core.errors import HushmeterError, InconsistentError, PolicyError, QueryError
from hushmeter_core.multikey.bcp import Ciphertext
from hushmeter_core.multikey.consent import Locked, lock
from hushmeter_core.multikey.opening import Delivery, Opening
from hushmeter_core.multikey.petitions import (
    Enquiry,
    NoConsentError,
    Obstacle,
    Petition,
    Verdict,
    require_few_packs,
)
from hushmeter_core.multikey.protocols import run_together, trans_dec
from hushmeter_core.plan import Plan


@dataclass(frozen=True)
class _Case:
    """The steps of one query, and all the homes that any of them covers."""

    id: bytes
    opening: Opening
    steps: Sequence[Held]
    homes: Mapping[str, HomeKey]
    keyless: Mapping[str, Obstacle]

    @property
    def packs(self) -> list[Sequence[Ciphertext]]:
        return [pack for step in self.steps for pack in step.answer.sums]

    def deliveries(self, opened: Sequence[Sequence[Ciphertext]]) -> list[Delivery]:
        """`opened` has each pack under the recipient's key, or under each home's."""
        recipient, packs = self.opening.recipient, iter(opened)
        seeds = {} if recipient else {meter: home.seed for meter, home in self.homes.items()}
        readers = list(enumerate([recipient.name] if recipient else self.homes))
        return [
            Delivery({name: [pack[at].pack() for pack in own] for at, name in readers}, seeds)
            for own in (list(islice(packs, len(step.answer.sums))) for step in self.steps)
        ]


class Openings:
    def __init__(self, cloud: Cloud, stores: StorePool) -> None:
        self.desk = Desk()
        self._cloud, self._store = cloud, stores.borrow

    def check(self, plan: Plan) -> None:
        """Before any work is done, or paid for."""
        if plan.opening or (self._cloud.deployment.engine == "multikey" and not plan.dry):
            checked_opening(self._cloud.deployment.parameters, plan.opening)

    def hold(self, caller: str, plan: Plan, channels: Sequence[Channel], results: Results) -> None:
        """Puts a ticket in place of packs that are held back."""
        if plan.opening and isinstance(answer := results.delivery, HeldBack):
            if plan.opening.needs_approval:
                require_few_packs(len(answer.sums))
            asked = replace(plan, opening=None)
            summary = audit_summaries.of_plan(self._cloud.deployment, channels, asked)
            ticket = self.desk.hold(Held(caller, plan.opening, summary, answer))
            results.delivery = Delivery({}, ticket=ticket)

    def petition(self, petition: Petition, record: Question) -> Verdict:
        """Returns at once. `record` gets its outcome when there is one."""
        case = self._case(record.caller, petition.tickets)
        if not case.opening.needs_approval:
            return self._give_to_homes(case, record)
        require_few_packs(len(case.packs))
        summaries = [step.summary for step in case.steps]
        parameters = self._cloud.deployment.parameters
        question = word_question(
            parameters, record.caller, case.opening, summaries, petition.reason
        )
        voters = {meter: home for meter, home in case.homes.items() if not home.imported}
        unable = dict.fromkeys(case.homes.keys() - voters, Obstacle.IMPORTED) | dict(case.keyless)
        locked = self._lock(case, question) if voters or not unable else []
        ballot = Ballot(locked, voters, unable)

        def conclude(withdrawn: bool) -> Verdict:
            return _conclude(case, ballot, question, record, withdrawn=withdrawn)

        deadline = time.monotonic() + petition.wait
        self.desk.open(case.id, Sitting(record.caller, question, ballot, deadline, conclude))
        return self.desk.verdict(record.caller, Enquiry(case.id))

    def _case(self, caller: str, tickets: Sequence[bytes]) -> _Case:
        steps = self.desk.redeem(caller, tickets)
        if len({step.opening for step in steps}) > 1:
            raise QueryError("answers that open together need the same `opening`: ask again")
        meters = sorted({meter for step in steps for meter in step.answer.meters})
        with self._store() as store, store.transaction(write=False):
            homes, keyless = home_keys(store, meters)
        if steps[0].opening.goes_to_homes and not meters:
            raise QueryError("the answer covers no home's readings, so no home can get it")
        return _Case(secrets.token_bytes(16), steps[0].opening, steps, homes, keyless)

    def _give_to_homes(self, case: _Case, record: Question) -> Verdict:
        if not case.homes:
            raise QueryError("each meter that the answer covers is revoked or erased")
        keys = [home.key for home in case.homes.values()]
        with self._cloud.open_helper() as helper:
            values = unite(helper, self._cloud.deployment.parameters, case.packs)
            opened = run_together(helper, (trans_dec(value, keys) for value in values))
        record.detail = f"delivered to each home's key, {len(keys):,} in all"
        record.answered()
        return Verdict(case.id, obstacles=dict(case.keyless), deliveries=case.deliveries(opened))

    def _lock(self, case: _Case, question: str) -> list[Locked]:
        parameters, recipient = self._cloud.deployment.parameters, case.opening.recipient
        homes = [home.key for home in case.homes.values()]
        key = key_of(parameters, recipient) if recipient else None
        with self._cloud.open_helper() as helper:
            values = unite(helper, parameters, case.packs)
            return run_together(helper, (lock(value, homes, key, question) for value in values))


def _conclude(
    case: _Case, ballot: Ballot, question: str, record: Question, *, withdrawn: bool
) -> Verdict:
    """It runs inside anybody's request, so a failure goes into the verdict."""
    verdict = Verdict(case.id, question)
    try:
        opened = ballot.close()
        verdict.obstacles = ballot.obstacles
        if withdrawn:
            raise PolicyError("the request was withdrawn")
        if ballot.obstacles:
            raise NoConsentError(ballot.obstacles)
        record.detail = f"approved by every meter, {len(case.homes):,} in all: {question}"
        record.answered()
        verdict.deliveries = case.deliveries(opened)
    except InconsistentError:
        verdict.failure = "a meter's share is wrong, so nothing was opened: ask again"
        record.failed(InconsistentError(verdict.failure))
    except (HushmeterError, sqlite3.Error) as error:
        verdict.failure = str(error)
        record.failed(error)
    return verdict
