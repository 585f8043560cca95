"""The meters of bench/gateway.py: their sealed frames, and one connection that sends them all."""

import os
import random
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass

from hushmeter_core.channels import product_channel
from hushmeter_core.frames import Enrol, Entry, Kind, Link, Reading, Receipt, Status, receipt_digest
from hushmeter_core.seeds import Seed
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.desk import enrol_meters
from hushmeter_gateway.mqtt import Message, Session
from hushmeter_gateway.reception import Reception
from hushmeter_gateway.store import Store

FIRST_SLOT = 756_720  # 2013-03-01
COHORT_SIZE = 100
# Frames under way: enough to keep any subscriber busy, and too few for Mosquitto to drop one.
WINDOW = 8000

_BURST = 500
_PATIENCE_SECONDS = 120
_CHANNELS = (0, product_channel(0, 0))


@dataclass(frozen=True)
class Traffic:
    frames: list[Message]
    receipts: list[Message]  # sealing is deterministic, so these are the very bytes that are due
    ciphertext_sum: int  # of every a


def make_traffic(store: Store, meters: int, slots: int) -> Traffic:
    """Enrol a fleet. Slot after slot, each meter sends kwh and its square, in a new order.

    An a is uniform whatever the reading, so it is drawn at random.
    """
    names: dict[str, str | None] = {f"m{n}": f"c{n // COHORT_SIZE}" for n in range(meters)}
    senders = [(link, os.urandom(8)) for link in enrol_meters(store, names, []).values()]
    _enrol(store, senders)
    frames, receipts, total = [], [], 0
    shuffle = random.Random(0).shuffle
    for slot in range(FIRST_SLOT, FIRST_SLOT + slots):
        shuffle(senders)
        for link, seed in senders:
            entries = tuple(Entry(channel, os.urandom(16)) for channel in _CHANNELS)
            total += sum(int.from_bytes(entry.a, "little") for entry in entries)
            body = Reading(seed, slot, entries).pack()
            receipt = Receipt(seed, slot, receipt_digest(Kind.LEAN_READING, body), Status.STORED)
            frames.append((link.topic("up"), link.seal(Kind.LEAN_READING, body)))
            receipts.append((link.topic("down"), link.seal(Kind.RECEIPT, receipt.pack())))
    return Traffic(frames, receipts, total)


def sum_of_a(packed: bytes) -> int:
    return sum(low + (high << 64) for low, high in struct.iter_unpack("<QQ", packed))


def send(session: Session, frames: list[Message], taken: Callable[[int], int]) -> list[Message]:
    """Publish at QoS 1 until all are taken, and return what came back.

    `taken` is given the number of answers so far, and says how many frames the subscriber has.
    """
    answers: list[Message] = []
    sent = done = 0
    progressed = time.monotonic()
    while done < len(frames):
        burst = frames[sent : sent + _BURST] if sent - done <= WINDOW - _BURST else []
        sent += len(burst)
        session.answer(burst)
        if not burst:
            time.sleep(0.002)  # so that the meters' side takes little of the machine
        answers += session.receive(0)
        if (now_done := taken(len(answers))) > done:
            done, progressed = now_done, time.monotonic()
        elif time.monotonic() - progressed > _PATIENCE_SECONDS:
            raise SystemExit(f"the subscriber stopped after {done:,} of {len(frames):,} frames")
    session.answer([])
    return answers


def _enrol(store: Store, senders: list[tuple[Link, bytes]]) -> None:
    # Neither server opens a sealed seed, so one serves for all.
    sealed = Seed.generate().seal(store.deployment.labhe_keys[-1]).data
    reception = Reception(store, Credentials(store.folder, store.key_id))
    for start in range(0, len(senders), 5000):
        reception.handle(
            (
                link.topic("up"),
                link.seal(Kind.ENROL, Enrol(0, seed, store.deployment.interval, sealed).pack()),
            )
            for link, seed in senders[start : start + 5000]
        )
