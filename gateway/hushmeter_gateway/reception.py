"""Answers meters' frames. It knows nothing of MQTT: frames in, one commit, frames out."""

import logging
import time
from collections.abc import Callable, Iterable
from functools import lru_cache

from hushmeter_core.blocks import Block
from hushmeter_core.channels import PRODUCT_BASE, Channel, factors, is_declared
from hushmeter_core.errors import FormatError
from hushmeter_core.frames import (
    Enrol,
    FrameError,
    Hello,
    Kind,
    Reading,
    Receipt,
    SeedState,
    Status,
    Welcome,
    meter_id_of,
    receipt_digest,
)
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS
from hushmeter_core.seeds import SealedSeed
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.registry import KnownSeed, Meter, Origin, Registry
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store

log = logging.getLogger(__name__)

Message = tuple[str, bytes]  # topic, frame
Clock = Callable[[], float]  # UTC seconds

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
    def __init__(self, store: Store, credentials: Credentials, clock: Clock | None = None) -> None:
        """A `clock` replaces the wall clock, and its jumps come with the operator's word."""
        self._store = store
        self._registry = Registry(store)
        self._link = lru_cache(maxsize=1 << 17)(credentials.link)
        self._clock = clock

    def handle(self, messages: Iterable[Message]) -> list[Message]:
        """Return the answers, which may be sent at once: what they confirm is on the disk."""
        answers = []
        with self._store.transaction():
            shelf, channels = Shelf(self._store), self._registry.channels()
            for topic, frame in messages:
                try:
                    answers.append(self._answer(topic, frame, shelf, channels))
                except FrameError as error:
                    self._store.count_rejection(f"frame: {error.cause}", f"topic {topic[:60]!r}")
            shelf.write()
        return answers

    def _answer(self, topic: str, frame: bytes, shelf: Shelf, channels: list[Channel]) -> Message:
        link_id = meter_id_of(topic)
        meter = self._registry.linked_meter(link_id)
        if meter is None:
            raise FrameError("unknown meter")
        link = self._link(link_id)
        kind, body = link.open(frame)
        if kind == Kind.HELLO:
            shelf.write()  # the welcome's mark must count the readings that came just before
            welcome = self._welcome(meter, Hello.unpack(body))
            return link.topic("down"), link.seal(Kind.WELCOME, welcome.pack())
        if kind == Kind.ENROL:
            enrol = Enrol.unpack(body)
            seed, slot, status = enrol.seed, 0, self._enrol(meter, enrol)
        elif kind in (Kind.LEAN_READING, Kind.FULL_READING):
            width = self._store.deployment.public.width if kind == Kind.FULL_READING else 0
            reading = Reading.unpack(body, width)
            seed, slot = reading.seed, reading.slot
            status = self._take(meter, reading, shelf, channels)
        else:
            raise FrameError("unknown kind")
        if status is not Status.STORED:
            self._store.count_rejection(_CAUSES[status], f"meter {meter.name}, slot {slot}")
        if status is Status.CONFLICT:
            log.error("meter %s sent a second ciphertext for slot %d: refused", meter.name, slot)
        receipt = Receipt(seed, slot, receipt_digest(kind, body), status)
        return link.topic("down"), link.seal(Kind.RECEIPT, receipt.pack())

    def _welcome(self, meter: Meter, hello: Hello) -> Welcome:
        self._registry.note_counts(meter, hello.out_of_range, hello.dropped, hello.refused)
        if self._clock:
            now, confirmed = self._clock(), True
        else:
            now = time.time()
            confirmed = now < self._store.settings().clock_confirmed_until
        state, mark = SeedState.UNKNOWN, 0
        if seed := self._own_seed(meter, hello.seed):
            state, mark = SeedState.RETIRED if seed.retired else SeedState.CURRENT, seed.mark
        return Welcome(hello.challenge, int(now * 1000), confirmed, state, meter.generation, mark)

    def _enrol(self, meter: Meter, enrol: Enrol) -> Status:
        public = self._store.deployment.public
        try:
            public.unpack(enrol.sealed[: public.width])
            public.unpack(enrol.sealed[public.width :])
        except FormatError:
            return Status.INVALID
        if enrol.interval != self._store.deployment.interval:
            return Status.INVALID
        if self._clock is None:
            self._registry.note_live(meter)
        sealed = SealedSeed(enrol.seed, enrol.sealed)
        return self._registry.enrol(meter, sealed, Origin.FIRMWARE, enrol.generation)

    def _take(
        self, meter: Meter, reading: Reading, shelf: Shelf, channels: list[Channel]
    ) -> Status:
        """Store all of a reading's channels or none, so a square never outlives its value."""
        seed = self._own_seed(meter, reading.seed)
        if seed is None:
            return Status.UNKNOWN_SEED
        page, offset = divmod(reading.slot, PAGE_SLOTS)
        blocks = [
            Block(
                meter.name, meter.cohort, e.channel, page, reading.seed, 0, 1 << offset, e.a, e.beta
            )
            for e in reading.entries
        ]
        if page >= PAGE_LIMIT or not self._well_formed(blocks, channels):
            return Status.INVALID
        verdicts = [shelf.judge(block) for block in blocks]
        if any(verdict.conflicting for verdict in verdicts):
            return Status.CONFLICT
        if any(verdict.covered for verdict in verdicts):
            return Status.COVERED
        fresh = [block for block, verdict in zip(blocks, verdicts, strict=True) if verdict.fresh]
        if fresh and seed.retired:
            return Status.RETIRED
        for block in fresh:
            shelf.add(block)
        return Status.STORED

    def _well_formed(self, blocks: list[Block], channels: list[Channel]) -> bool:
        sent = [block.channel for block in blocks]
        if not sent or sent != sorted(set(sent)):
            return False
        for block in blocks:
            if not is_declared(block.channel, channels) or set(factors(block.channel)) - set(sent):
                return False
            if block.channel >= PRODUCT_BASE and block.beta:
                return False
            try:
                block.check(self._store.deployment.public)
            except FormatError:
                return False
        return True

    def _own_seed(self, meter: Meter, seed_id: bytes) -> KnownSeed | None:
        seed = self._registry.seed(seed_id)
        return seed if seed and (seed.meter, seed.origin) == (meter.name, Origin.FIRMWARE) else None
