"""Has the cloud open the answers that it holds, and waits while the homes are asked."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hushmeter.client import CloudClient
from hushmeter_core.errors import FormatError, HushmeterError, InputError
from hushmeter_core.multikey.opening import Delivery, Opening
from hushmeter_core.multikey.petitions import (
    MAX_WAIT_SECONDS,
    Enquiry,
    NoConsentError,
    Petition,
    Verdict,
    checked_reason,
)

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.5


@dataclass(frozen=True)
class Petitioner:
    """`wake_meters` is called before homes are asked. Embedded mode starts its own then."""

    cloud: CloudClient
    opening: Opening
    wait: float
    reason: str
    wake_meters: Callable[[], None]

    def __post_init__(self) -> None:
        checked_reason(self.reason)
        if not 0 < self.wait <= MAX_WAIT_SECONDS:
            raise InputError(f"cannot wait {self.wait} s for the meters: give up to a day")

    def release(self, held: Sequence[Delivery]) -> list[Delivery]:
        """The deliveries that these tickets stand for."""
        if self.opening.needs_approval:
            self.wake_meters()
        tickets = [each.ticket for each in held if each.ticket]
        verdict = self._await(self.cloud.petition(Petition(tickets, self.wait, self.reason)))
        if verdict.obstacles and not verdict.deliveries:
            raise NoConsentError(verdict.obstacles)
        if len(verdict.deliveries) != len(held):
            raise FormatError(verdict.failure or "the cloud's verdict lacks answers: ask again")
        for meter, why in verdict.obstacles.items():
            log.warning("Meter %s is %s, so it gets no copy.", meter, why)
        return verdict.deliveries

    def _await(self, verdict: Verdict) -> Verdict:
        pause = _FIRST_PAUSE_SECONDS
        if verdict.awaited:
            meters = f"{verdict.awaited:,} meter{'s' * (verdict.awaited != 1)}"
            log.info("Asking %s, for up to %g s: %s", meters, self.wait, verdict.question)
        try:
            while verdict.awaited:
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                verdict = self.cloud.enquire(Enquiry(verdict.petition))
        except KeyboardInterrupt:
            with suppress(HushmeterError):
                self.cloud.enquire(Enquiry(verdict.petition, withdraw=True))
            raise
        return verdict
