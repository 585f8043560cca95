"""The cloud's way to its helper. Every failure names the helper, the cause and the cure."""

import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import httpx
import msgspec

from hushmeter_core import messages
from hushmeter_core.abandoning import require_caller
from hushmeter_core.answer import Failure
from hushmeter_core.errors import FormatError, HushmeterError, UnavailableError, WrongKeyError
from hushmeter_core.multikey import trips
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.tasks import Answer, Task

# Work may take hours. But a helper at work sends a heartbeat, so silence means that it is gone.
SILENCE_SECONDS = 30

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 2  # the helper hangs up after five
_LONGEST_REFUSAL = 1 << 16
_RESTART = "have its operator start it with `hushmeter helper`, and ask again"


class Contact(NamedTuple):
    """Without an `authority`, the system's certificate authorities are trusted."""

    url: str
    token: str
    authority: Path | None = None


class RemoteHelper:
    """A `HelperLink`. It looks for the helper only when there is a task for it."""

    def __init__(
        self,
        parameters: Parameters,
        contact: Callable[[], Contact],
        *,
        silence_seconds: float = SILENCE_SECONDS,
        piece_bytes: int = trips.PIECE_BYTES,
    ) -> None:
        self.public, self.group, self.dgk = parameters, parameters.group, parameters.dgk
        self.round_trips = 0
        self._contact, self._silence, self._piece_bytes = contact, silence_seconds, piece_bytes
        self._client: httpx.Client | None = None
        self._name, self._lock = "the helper", threading.Lock()

    def answer(self, tasks: Sequence[Task]) -> list[Answer]:
        answers: list[Answer] = []
        for piece in trips.pieces(tasks, self._piece_bytes):
            answers += self._ask(piece)
        self.round_trips += bool(tasks)
        return answers

    def greet(self) -> None:
        """Raises unless the helper is there, is this deployment's and takes the token."""
        self._ask(trips.Piece(False, []))

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def _ask(self, piece: trips.Piece) -> list[Answer]:
        client, waited = self._connected(), 0
        body, began = messages.encode(self.public.key_id, piece), False
        try:
            while True:
                require_caller()
                with client.stream("POST", trips.ROUTE, content=body) as response:
                    if began := response.is_success:
                        return self._answers(response, len(piece.tasks))
                    refusal = self._refusal(response.status_code, response.iter_raw())
                after = response.headers.get("retry-after", "")
                if not (delay := messages.retry_delay(response.status_code, after, waited)):
                    raise refusal
                time.sleep(delay)
                waited += delay
        except httpx.HTTPError as error:
            raise self._lost(error, began=began) from None

    def _answers(self, response: httpx.Response, count: int) -> list[Answer]:
        answers: list[Answer] = []
        for reply in trips.decode_replies(self.public.key_id, _while_wanted(response.iter_raw())):
            if reply.failure:
                kind = type(messages.error_from(reply.failure))
                raise kind(f"{self._name} says: {reply.failure.message}")
            answers += reply.answers
            if len(answers) > count:
                break
        if len(answers) != count:
            raise UnavailableError(
                f"{self._name} gave {len(answers):,} answers to {count:,} tasks: check its "
                "address and its log, and ask again"
            )
        return answers

    def _refusal(self, status: int, chunks: Iterable[bytes]) -> HushmeterError:
        """Whoever asked the cloud did no wrong, so this is never the policy's error."""
        body = b""
        for chunk in chunks:
            if len(body := body + chunk) > _LONGEST_REFUSAL:
                break
        try:
            cause = msgspec.json.decode(body, type=Failure).message
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            cause = f"HTTP {status}: check that the address is the helper's"
        kind = WrongKeyError if status == 409 else UnavailableError
        return kind(f"{self._name} refuses the cloud: {cause}")

    def _lost(self, error: httpx.HTTPError, *, began: bool) -> UnavailableError:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            cure = messages.certificate_cure(error) or (
                "give the cloud its newest invitation, with `hushmeter helper join`"
            )
            return UnavailableError(f"{self._name} does not prove who it is ({error}): {cure}")
        if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
            return UnavailableError(
                f"{self._name} has been silent for {self._silence:g} s: check its host and the "
                f"network, or {_RESTART}"
            )
        what = "broke off in the middle of its work" if began else "does not answer"
        return UnavailableError(f"{self._name} {what} ({error}): {_RESTART}")

    def _connected(self) -> httpx.Client:
        with self._lock:
            if self._client is None:
                url, token, authority = self._contact()
                options = messages.client_options(url, token)
                options["headers"][trips.DEPLOYMENT_HEADER] = self.public.key_id.hex()
                if options["verify"]:
                    options["verify"] = _trusting(authority)
                timeout = httpx.Timeout(self._silence, connect=_CONNECT_SECONDS)
                limits = httpx.Limits(keepalive_expiry=_IDLE_SECONDS)
                self._client = httpx.Client(**options, timeout=timeout, limits=limits)
                self._name = f"the helper at {url}"
            return self._client


def _while_wanted(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Heartbeats count too. Hanging up makes the helper drop the rest."""
    for chunk in chunks:
        require_caller()
        yield chunk


def _trusting(authority: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authority)
    except OSError:
        raise FormatError(
            f"{authority} holds no certificate of the helper's: restore it, or take it afresh "
            "with `hushmeter helper join`"
        ) from None
