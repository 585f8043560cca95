"""Answers the frames of a multi-key deployment's meters."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress

from hushmeter_core.errors import FormatError
from hushmeter_core.frames import READING_HEAD, Enrol, FrameError, Hello, Kind, Status
from hushmeter_core.multikey.enrolment import unpack_member
from hushmeter_core.multikey.frames import MemberRequest
from hushmeter_core.multikey.possession import is_proven
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.records import DamagedError
from hushmeter_gateway.consent import Canvasser
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.mqtt import Message
from hushmeter_gateway.multikey.announcer import Announcer, Answer
from hushmeter_gateway.multikey.chains import ChainError, Patience, UnknownSeedError
from hushmeter_gateway.multikey.intake import Intake
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.multikey.publisher import Publisher
from hushmeter_gateway.multikey.queue import NotYetError, Queue, Waiting
from hushmeter_gateway.reception import Clock, Reception
from hushmeter_gateway.senders import Sender
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store
from hushmeter_gateway.uplink import Uplink

log = logging.getLogger(__name__)

_WORK_SECONDS = 0.05  # between two reads of the broker, and then the power that has begun
_LOOK_SECONDS = 0.2
_RECEIPTED = frozenset({Kind.ENROL, Kind.KEYED_READING, Kind.CHAIN})


class KeyedReception(Reception):
    """A frame that needs powers waits in a queue, so that it holds up no other meter's receipt."""

    def __init__(self, store: Store, credentials: Credentials, clock: Clock | None = None) -> None:
        super().__init__(store, credentials, clock)
        self._parameters = store.deployment.parameters
        self._products = Products(store, credentials)
        self._publisher = Publisher(store, credentials)
        self._announcer = Announcer(store, self._products, self._page())
        self._intake = Intake(store, credentials, self.senders)
        self._canvasser = Canvasser(self._parameters)
        self._queue = Queue()
        self._patience = Patience()
        self._next_look = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._queue)

    def call_cloud(self, store: Store, uplink: Uplink) -> None:
        self._canvasser.call_cloud(store, uplink)

    def step(self, now: float) -> list[Message]:
        self._patience.now = now
        news: set[str] = set()
        if now >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            self._publisher.step(now, self._page())
            news = self._announcer.news(self._page())
        ready, requests = list(self._queue.ready(_WORK_SECONDS)), self._canvasser.due(now)
        if not (news or ready or requests):
            return []
        with self._commit() as shelf:
            for waiting in ready:
                self._resume(waiting, shelf)
            for member in filter(None, map(self._linked, news)):
                self._send(member, self._announcer.product_for(member, self._page()))
            for meter, body in requests:
                if sender := self._linked(meter):
                    self._send(sender, [(Kind.CONSENT_REQUEST, body)])
        return self._answers

    def _answer(self, sender: Sender, frame: bytes, shelf: Shelf) -> None:
        kind, body = self._open(sender, frame)
        if kind in _RECEIPTED:
            waiting = Waiting(sender.link.topic("up"), frame)
            if waiting.topic in self._queue or not self._take(sender, kind, body, waiting, shelf):
                self._queue.append(waiting)
        elif kind == Kind.HELLO:
            hello = Hello.unpack(body)
            self._send(sender, [(Kind.WELCOME, self._welcome(sender, hello).pack())])
            if hello.seed == sender.seed:
                self._send(sender, self._announcer.product_for(sender, self._page()))
        elif kind == Kind.MEMBER_REQUEST:
            request = MemberRequest.unpack(body)
            self._send(sender, self._announcer.answer(sender, request, self._page()))
        elif kind == Kind.CONSENT_ANSWER:
            self._canvasser.take(sender.meter, body)
        else:
            raise FrameError("unknown kind")

    def _resume(self, waiting: Waiting, shelf: Shelf) -> None:
        """The frame is opened again, since its meter may have been revoked meanwhile."""
        try:
            sender = self.senders.by_topic.get(waiting.topic) or self.senders.load(waiting.topic)
            if not self._take(sender, *self._open(sender, waiting.frame), waiting, shelf):
                self._queue.put_back(waiting)
        except FrameError as error:
            self._reject_frame(error, waiting.topic)

    def _take(self, sender: Sender, kind: int, body: bytes, waiting: Waiting, shelf: Shelf) -> bool:
        """Return whether it has its receipt. If not, `waiting` has the work that it needs."""
        cause = None
        try:
            if kind == Kind.ENROL:
                enrol = Enrol.unpack(body)
                status, cause = self._enrol_key(sender, enrol, waiting, shelf)
            elif kind == Kind.CHAIN:
                status = self._intake.chain(sender, body, waiting, shelf)
                cause = "chain: overlaps a stored reading" if status is Status.COVERED else None
            else:
                status = self._intake.reading(sender, body, waiting, shelf)
        except NotYetError as error:
            waiting.work.update(error.work)
            return False
        except ChainError as error:
            if isinstance(error, UnknownSeedError) and self._patience.lasts(sender.meter):
                raise FrameError("a hop has yet to enrol") from None
            status, cause = Status.INVALID, f"chain: {error}"
        if kind == Kind.CHAIN and status is Status.STORED:
            self._patience.renew(sender.meter)
        seed, slot = (enrol.seed, 0) if kind == Kind.ENROL else READING_HEAD.unpack_from(body)
        self._receipt(sender, kind, body, (seed, slot, status), cause)
        return True

    def _enrol_key(
        self, sender: Sender, enrol: Enrol, waiting: Waiting, shelf: Shelf
    ) -> tuple[Status, str | None]:
        try:
            member = unpack_member(self._parameters, enrol.seed.hex(), enrol.sealed)
        except FormatError:
            return Status.INVALID, None
        if self._products.is_gateways(enrol.seed):  # every roster shows it, with a good proof
            return Status.DUPLICATE, None
        with suppress(DamagedError):  # which an unknown seed is too
            if enrol.sealed.startswith(self._products.key_of(enrol.seed)):
                return self._enrol(sender, enrol, shelf), None
            return Status.DUPLICATE, None
        if waiting.results({"proof": lambda: bytes([is_proven(member)])}) == [b"\1"]:
            return self._enrol(sender, enrol, shelf), None
        log.error("meter %s has not shown that it holds its key's secret: refused", sender.meter)
        return Status.INVALID, "rogue key"

    def _send(self, sender: Sender, answers: Iterable[Answer]) -> None:
        self._answers += [(sender.answers_to, sender.link.seal(*answer)) for answer in answers]

    def _linked(self, name: str) -> Sender | None:
        meter = self._registry.meter(name)
        with suppress(FrameError):
            return self.senders.find(meter.link_id) if meter and meter.link_id else None
        return None

    def _page(self) -> int:
        return int((self._clock or time.time)()) // self._store.deployment.interval // PAGE_SLOTS
