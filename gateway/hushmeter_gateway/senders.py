"""What reception keeps in memory of each meter, so that an ordinary reading needs no look-up."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from hushmeter_core.frames import FrameError, Link, meter_id_of
from hushmeter_gateway import journal
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.journal import Journalled
from hushmeter_gateway.registry import Origin
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store

_METERS_PER_STEP = 500
_ENTRY_BYTES = 200  # what Python adds to a reading that waits in memory


class Sender(msgspec.Struct, gc=False):
    meter: str
    cohort: str
    link: Link
    answers_to: str
    seed: bytes | None  # its firmware's current one
    mark: int  # that seed's
    horizon: int  # no seed of the meter has reached this slot


class Senders:
    """Memory follows the store: it is dropped after a failed commit or another writer's change."""

    def __init__(self, store: Store, credentials: Credentials) -> None:
        self.by_topic: dict[str, Sender] = {}
        self.unfiled_bytes = 0
        self._store = store
        self._credentials = credentials
        self._epoch: int | None = None
        self._unfiled: dict[str, dict[int, Journalled]] = {}  # by meter and slot
        self._cohorts: dict[str, str] = {}  # of those meters
        self._fresh: list[Journalled] = []
        self._sweep: list[str] = []
        self._swept_row = 0

    @contextmanager
    def transaction(self) -> Iterator[Shelf]:
        expected, self._epoch = self._epoch, None
        self._fresh = []
        with self._store.transaction():
            if self._store.epoch() != expected:
                self.by_topic.clear()
                self._unfiled, self._cohorts, self._sweep, self.unfiled_bytes = {}, {}, [], 0
                journal.file_journal(self._store)
            shelf = Shelf(self._store)
            yield shelf
            shelf.write()
            if self._fresh:
                journal.append(self._store, self._fresh)
            epoch = self._store.advance_epoch()
        self._epoch = epoch

    def load(self, topic: str) -> Sender:
        link_id = meter_id_of(topic)
        found = self._store.db.execute(
            """SELECT name, meters.cohort, id, mark, origin = ? AND NOT retired
               FROM meters LEFT JOIN seeds ON meter = name WHERE link_id = ?""",
            (Origin.FIRMWARE.value, link_id),
        ).fetchall()
        # Another spelling of the topic would give one meter two memories.
        if not found or (link := self._credentials.link(link_id)).topic("up") != topic:
            raise FrameError("unknown meter")
        sender = Sender(found[0][0], found[0][1], link, link.topic("down"), None, 0, 0)
        for _, _, seed, mark, current in found:
            sender.horizon = max(sender.horizon, mark or 0)
            if current:
                sender.seed, sender.mark = seed, mark
        self.by_topic[topic] = sender
        return sender

    def journal(self, sender: Sender, slot: int, reading: Journalled) -> None:
        """Take a reading of the current seed, at or past the horizon."""
        sender.mark = sender.horizon = slot + 1
        if (own := self._unfiled.get(sender.meter)) is None:
            own = self._unfiled[sender.meter] = {}
            self._cohorts[sender.meter] = sender.cohort
        own[slot] = reading
        self._fresh.append(reading)
        self.unfiled_bytes += len(reading[1]) + _ENTRY_BYTES

    def is_journalled(self, sender: Sender, slot: int, reading: Journalled) -> bool:
        return self._unfiled.get(sender.meter, {}).get(slot) == reading

    def file(self, meter: str, shelf: Shelf) -> None:
        if own := self._unfiled.pop(meter, None):
            width = self._store.deployment.public.width
            journal.file_readings(shelf, meter, self._cohorts.pop(meter), own.values(), width)
            self.unfiled_bytes -= sum(len(body) + _ENTRY_BYTES for _, body in own.values())

    def file_some(self) -> bool:
        """One short step of a sweep over the meters that wait. Return whether it has more."""
        db = self._store.db
        if not self._unfiled and not db.execute("SELECT 1 FROM journal LIMIT 1").fetchone():
            return False
        with self.transaction() as shelf:
            if not self._sweep:
                # By cohort, so that neighbours in a fold are neighbours on the disk.
                self._sweep = sorted(self._cohorts, key=self._cohorts.__getitem__, reverse=True)
                (self._swept_row,) = db.execute("SELECT max(id) FROM journal").fetchone()
            for _ in range(min(_METERS_PER_STEP, len(self._sweep))):
                self.file(self._sweep.pop(), shelf)
            if not self._sweep:
                db.execute("DELETE FROM journal WHERE id <= ?", (self._swept_row,))
        return bool(self._sweep)
