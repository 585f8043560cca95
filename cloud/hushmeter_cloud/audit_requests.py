"""Puts a request on record before it is served, and then what came of it."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from starlette.requests import Request

from hushmeter_cloud.audit import AuditLog, Entry, Event
from hushmeter_core.errors import HushmeterError, PolicyError


class Question:
    """If it cannot be put on record it is not answered. `detail` is for its outcome."""

    def __init__(
        self, log: AuditLog, request: Request, body: bytes, action: str, summary: str
    ) -> None:
        caller, peer = request.state.caller, _peer(request)
        self.caller: str = caller.name
        self.detail = ""
        self._log = log
        self._event = Event(caller.name, str(caller.role), peer, action, summary, "asked")
        self._digest = hashlib.sha256(body).hexdigest()
        self._number, self._is_answered = 0, False

    def record(self, *, durable: bool) -> None:
        asked = self._event._replace(digest=self._digest)
        self._number = self._log.append(asked, durable=durable).number

    def answered(self, *, charge: int = 0, budget: int | None = None) -> Entry:
        outcome = self._outcome("answered", self.detail)._replace(charged=charge)
        entry = self._log.append(outcome, durable=False, budget=budget)
        self._is_answered = True
        return entry

    def failed(self, error: Exception) -> None:
        """The caller is to hear of `error`, even if the log fails too."""
        if self._is_answered:  # some sums have left, and a question has one outcome
            return
        outcome = "refused" if isinstance(error, PolicyError) else "failed"
        with suppress(HushmeterError, sqlite3.Error):
            self._log.append(self._outcome(outcome, str(error)), durable=False)

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (HushmeterError, sqlite3.Error) as error:
            self.failed(error)
            raise

    def _outcome(self, outcome: str, detail: str) -> Event:
        return self._event._replace(summary="", outcome=outcome, detail=detail, about=self._number)


@contextmanager
def audited(
    log: AuditLog, request: Request, body: bytes, action: str, summary: str, *, durable: bool = True
) -> Iterator[Question]:
    question = Question(log, request, body, action, summary)
    question.record(durable=durable)
    with question.noting_failure():
        yield question
    question.answered()


def _peer(request: Request) -> str:
    return request.client.host if request.client else ""
