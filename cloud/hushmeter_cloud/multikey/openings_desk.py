"""Keeps held answers and open ballots between requests. Nothing here waits, or is stored."""

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hushmeter_cloud.multikey.openings import HeldBack
from hushmeter_cloud.multikey.openings_ballot import Ballot
from hushmeter_core.errors import InputError, UnavailableError
from hushmeter_core.multikey.opening import Opening
from hushmeter_core.multikey.petitions import Canvass, Enquiry, Reply, Verdict

_MAX_HELD = 256
_MAX_BALLOTS = 64
_KEPT_SECONDS = 3600  # a verdict that nobody fetches


@dataclass(frozen=True)
class Held:
    caller: str
    opening: Opening
    summary: str
    answer: HeldBack


@dataclass
class Sitting:
    """`conclude` closes the ballot, and is told whether the asker withdrew."""

    caller: str
    question: str
    ballot: Ballot
    deadline: float
    conclude: Callable[[bool], Verdict]
    verdict: Verdict | None = None


class Desk:
    def __init__(self) -> None:
        self._held: dict[bytes, Held] = {}
        self._sittings: dict[bytes, Sitting] = {}
        self._lock = threading.Lock()

    def hold(self, held: Held) -> bytes:
        ticket = secrets.token_bytes(16)
        with self._lock:
            self._held[ticket] = held
            if len(self._held) > _MAX_HELD:
                del self._held[next(iter(self._held))]
        return ticket

    def summary(self, caller: str, tickets: Sequence[bytes]) -> str:
        """For the audit log."""
        with self._lock:
            steps = [self._held[ticket] for ticket in tickets if ticket in self._held]
        own = [f"{step.opening.way}: {step.summary}" for step in steps if step.caller == caller]
        return " AND ".join(own) or "no answer that is held"

    def redeem(self, caller: str, tickets: Sequence[bytes]) -> list[Held]:
        """A ticket serves once, and only whoever it was given to."""
        with self._lock:
            own = {t for t in tickets if t in self._held and self._held[t].caller == caller}
            if len(own) != len(tickets):
                raise _forgotten("answer")
            return [self._held.pop(ticket) for ticket in tickets]

    def open(self, petition: bytes, sitting: Sitting) -> None:
        with self._lock:
            self._advance()
            if sum(each.verdict is None for each in self._sittings.values()) >= _MAX_BALLOTS:
                raise UnavailableError(
                    f"{_MAX_BALLOTS} requests for consent are open already: ask again later"
                )
            self._sittings[petition] = sitting

    def verdict(self, caller: str, enquiry: Enquiry) -> Verdict:
        with self._lock:
            self._advance()
            sitting = self._sittings.get(enquiry.petition)
            if not sitting or sitting.caller != caller:
                raise _forgotten("request for consent")
            if not (sitting.verdict or enquiry.withdraw):
                return Verdict(enquiry.petition, sitting.question, len(sitting.ballot.awaited))
            del self._sittings[enquiry.petition]
            return sitting.verdict or sitting.conclude(True)

    def canvass(self, gateway: str, replies: Sequence[Reply]) -> list[Canvass]:
        """Takes a gateway's replies, and gives it all that its meters have yet to answer."""
        with self._lock:
            self._advance()
            ballots = [each.ballot for each in self._sittings.values() if not each.verdict]
            by_request = {request: ballot for ballot in ballots for request in ballot.request_ids}
            for reply in replies:
                if ballot := by_request.get(reply.request):
                    ballot.count(gateway, reply)
            return [found for ballot in ballots if (found := ballot.canvass(gateway))]

    def _advance(self) -> None:
        now = time.monotonic()
        for petition, sitting in list(self._sittings.items()):
            if not sitting.verdict and (now >= sitting.deadline or not sitting.ballot.awaited):
                sitting.verdict = sitting.conclude(False)
            if now > sitting.deadline + _KEPT_SECONDS:
                del self._sittings[petition]


def _forgotten(what: str) -> InputError:
    return InputError(
        f"the cloud holds no such {what}, as after a restart. Nothing was opened: ask again"
    )
