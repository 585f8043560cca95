"""Answers meters' frames. It knows nothing of MQTT: frames in, one commit, frames out."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import FormatError
from hushmeter_core.frames import (
    RECEIPT_BODY,
    Enrol,
    FrameError,
    Hello,
    Kind,
    SeedState,
    Status,
    Welcome,
    receipt_digest,
)
from hushmeter_core.seeds import SealedSeed
from hushmeter_gateway.admission import Admission
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.links import link_tag
from hushmeter_gateway.mqtt import Message
from hushmeter_gateway.registry import Meter, Origin, Registry
from hushmeter_gateway.senders import Sender, Senders
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store
from hushmeter_gateway.uplink import Uplink

log = logging.getLogger(__name__)

Clock = Callable[[], float]  # UTC seconds
Outcome = tuple[bytes, int, Status]  # seed, slot, and what became of the frame

_ANY_METER = re.compile("hushmeter/[0-9a-f]{16}/up")
_READINGS = frozenset({Kind.LEAN_READING.value, Kind.FULL_READING.value})
_RECEIPT = Kind.RECEIPT.value
_OF_OTHER_KEYS = ("wrong master key", "forged or damaged")
_CAUSES = {
    Status.COVERED: "slot already stored",
    Status.CONFLICT: "label used twice",
    Status.RETIRED: "retired seed",
    Status.UNKNOWN_SEED: "unknown seed",
    Status.STALE: "stale enrolment",
    Status.DUPLICATE: "duplicate seed",
    Status.INVALID: "invalid content",
}


class Reception:
    """For the labhe engine, whose every answer is ready at once."""

    def __init__(self, store: Store, credentials: Credentials, clock: Clock | None = None) -> None:
        """A `clock` replaces the wall clock, and its jumps come with the operator's word."""
        self.senders = Senders(store, credentials)
        self._store = store
        self._registry = Registry(store)
        self._admission = Admission(store, self.senders)
        self._clock = clock
        self._own_ending = f"{link_tag(store.settings().name).hex()}/up"
        self._rejections: dict[str, tuple[int, str]] = {}
        self._answers: list[Message] = []

    @property
    def is_busy(self) -> bool:
        """Whether `step` has work waiting."""
        return False

    def step(self, now: float) -> list[Message]:
        """A short stretch of work between reads, and what is to be sent after it."""
        return []

    def call_cloud(self, store: Store, uplink: Uplink) -> None:
        """From the thread that talks to the cloud, after each batch."""

    def handle(self, messages: Iterable[Message]) -> list[Message]:
        """Return the answers, which may be sent at once: what they confirm is on the disk."""
        ending = self._own_ending
        own = [m for m in messages if m[0].endswith(ending) or not _ANY_METER.fullmatch(m[0])]
        if not own:
            return []
        known = self.senders.by_topic
        with self._commit() as shelf:
            for topic, frame in own:
                try:
                    self._answer(known.get(topic) or self.senders.load(topic), frame, shelf)
                except FrameError as error:
                    self._reject_frame(error, topic)
        return self._answers

    @contextmanager
    def _commit(self) -> Iterator[Shelf]:
        self._answers, self._rejections = [], {}
        with self.senders.transaction() as shelf:
            yield shelf
            for cause, (count, detail) in self._rejections.items():
                self._store.count_rejection(cause, detail, count)

    def _open(self, sender: Sender, frame: bytes) -> tuple[int, bytes]:
        try:
            return sender.link.open(frame)
        except FrameError as error:
            if error.cause not in _OF_OTHER_KEYS:
                raise
            return self.senders.open_under_other_keys(sender, frame)

    def _answer(self, sender: Sender, frame: bytes, shelf: Shelf) -> None:
        kind, body = self._open(sender, frame)
        if kind in _READINGS:
            self._receipt(sender, kind, body, self._admission.take(sender, kind, body, shelf))
        elif kind == Kind.HELLO:
            welcome = self._welcome(sender, Hello.unpack(body)).pack()
            self._answers.append((sender.answers_to, sender.link.seal(Kind.WELCOME, welcome)))
        elif kind == Kind.ENROL:
            enrol = Enrol.unpack(body)
            whole = _is_sealed_seed(self._store.public_key(sender.link.key_id), enrol.sealed)
            status = self._enrol(sender, enrol, shelf) if whole else Status.INVALID
            self._receipt(sender, kind, body, (enrol.seed, 0, status))
        else:
            raise FrameError("unknown kind")

    def _receipt(
        self, sender: Sender, kind: int, body: bytes, outcome: Outcome, cause: str | None = None
    ) -> None:
        seed, slot, status = outcome
        if status:
            self._reject(cause or _CAUSES[status], f"meter {sender.meter}, slot {slot}")
            if status is Status.CONFLICT:
                log.error(
                    "meter %s sent a second ciphertext for slot %d: refused", sender.meter, slot
                )
        receipt = RECEIPT_BODY.pack(seed, slot, receipt_digest(kind, body), status)
        self._answers.append((sender.answers_to, sender.link.seal(_RECEIPT, receipt)))

    def _reject_frame(self, error: FrameError, topic: str) -> None:
        self._reject(f"frame: {error.cause}", f"topic {topic[:60]!r}")

    def _reject(self, cause: str, detail: str) -> None:
        self._rejections[cause] = (self._rejections.get(cause, (0, ""))[0] + 1, detail)

    def _meter(self, sender: Sender) -> Meter:
        if (meter := self._registry.meter(sender.meter)) is None:
            raise FrameError("unknown meter")
        return meter

    def _welcome(self, sender: Sender, hello: Hello) -> Welcome:
        meter = self._meter(sender)
        self._registry.note_hello(meter, hello.out_of_range, hello.dropped, hello.refused)
        if self._clock:
            now, confirmed = self._clock(), True
        else:
            now = time.time()
            confirmed = now < self._store.settings().clock_confirmed_until
        state, mark = SeedState.UNKNOWN, 0
        if hello.seed == sender.seed:
            state, mark = SeedState.CURRENT, sender.mark
        elif seed := self._registry.firmware_seed(meter.name, hello.seed):
            state, mark = SeedState.RETIRED, seed.mark
        return Welcome(hello.challenge, int(now * 1000), confirmed, state, meter.generation, mark)

    def _enrol(self, sender: Sender, enrol: Enrol, shelf: Shelf) -> Status:
        """A seed is sealed under the key that its enrolment's frame names."""
        if enrol.interval != self._store.deployment.interval:
            return Status.INVALID
        self.senders.file(sender.meter, shelf)
        shelf.write()  # a seed retires with its last mark
        meter, link = self._meter(sender), sender.link
        if self._clock is None:
            self._registry.note_live(meter)
        sealed = SealedSeed(enrol.seed, enrol.sealed)
        status = self._registry.enrol(meter, sealed, link.key_id, Origin.FIRMWARE, enrol.generation)
        self.senders.load(link.topic("up"))
        return status


def _is_sealed_seed(public: MasterPublic, data: bytes) -> bool:
    try:
        public.unpack(data[: public.width])
        public.unpack(data[public.width :])
    except FormatError:
        return False
    return True
