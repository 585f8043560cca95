"""What reception keeps in memory of each meter, so that an ordinary reading needs no look-up."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import WrongKeyError
from hushmeter_core.frames import FrameError, Link, key_id_of, meter_id_of
from hushmeter_core.moves import Placement
from hushmeter_gateway import journal
from hushmeter_gateway.credentials import Credentials, Keying, MissingRootError
from hushmeter_gateway.journal import Journalled
from hushmeter_gateway.links import Links
from hushmeter_gateway.moves import placement
from hushmeter_gateway.registry import Origin
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store

_METERS_PER_STEP = 500
_ENTRY_BYTES = 200  # what Python adds to a reading that waits in memory


class Sender(msgspec.Struct, gc=False):
    meter: str
    placement: Placement
    link: Link  # that its latest frame opened under
    answers_to: str
    seed: bytes | None  # its firmware's current one
    public: MasterPublic  # that seed's
    mark: int  # likewise
    horizon: int  # no seed of the meter has reached this slot


class Senders:
    """Memory follows the store: it is dropped after a failed commit or another writer's change."""

    def __init__(self, store: Store, credentials: Credentials) -> None:
        self.by_topic: dict[str, Sender] = {}
        self.unfiled_bytes = 0
        self._store = store
        self._links = Links(store, credentials)
        self._epoch: int | None = None
        self._unfiled: dict[str, dict[int, Journalled]] = {}  # by meter and slot
        self._placements: dict[str, Placement] = {}  # of those meters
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
                self._unfiled, self._placements, self._sweep, self.unfiled_bytes = {}, {}, [], 0
                journal.file_journal(self._store)
            shelf = Shelf(self._store)
            yield shelf
            shelf.write()
            if self._fresh:
                journal.append(self._store, self._fresh)
            epoch = self._store.advance_epoch()
        self._epoch = epoch

    def load(self, topic: str) -> Sender:
        link_id, store = meter_id_of(topic), self._store
        found = store.db.execute(
            """SELECT name, meters.cohort, moved, root, serial,
                      id, key, mark, origin = ? AND NOT retired
               FROM meters LEFT JOIN seeds ON meter = name WHERE link_id = ?""",
            (Origin.FIRMWARE.value, link_id),
        ).fetchall()
        if not found:
            query = "SELECT 1 FROM revoked_links WHERE link_id = ?"
            revoked = store.db.execute(query, (link_id,)).fetchone()
            raise FrameError("revoked meter" if revoked else "unknown meter")
        name, first, moved, root, serial = found[0][:5]
        seed, key_id, mark, horizon = None, None, 0, 0
        for row in found:
            horizon = max(horizon, row[7] or 0)
            if row[8]:
                seed, key_id, mark = row[5:8]
        public = self._public_key(key_id)
        link = self._link(link_id, Keying(root, serial), public)
        # Another spelling of the topic would give one meter two memories.
        if link.topic("up") != topic:
            raise FrameError("unknown meter")
        place = placement(store, name, first, moved)
        sender = Sender(name, place, link, link.topic("down"), seed, public, mark, horizon)
        self.by_topic[topic] = sender
        return sender

    def find(self, link_id: bytes) -> Sender:
        topic = f"hushmeter/{link_id.hex()}/up"
        return self.by_topic.get(topic) or self.load(topic)

    def links_of(self, sender: Sender) -> list[Link]:
        """Under the keys that it uses, and under those of its newer blobs."""
        keyings = self._links.keyings(sender.meter)
        return [self._link(sender.link.meter_id, keying, sender.public) for keying in keyings]

    def open_under_other_keys(self, sender: Sender, frame: bytes) -> tuple[int, bytes]:
        """For a meter with a new blob. Its first frame under new link keys ends the old ones."""
        public = self._public_key(key_id_of(frame))
        for newer, keying in enumerate(self._links.keyings(sender.meter)):
            link = self._link(sender.link.meter_id, keying, public)
            try:
                opened = link.open(frame)
            except FrameError:
                continue
            if newer:
                self._links.take_up(sender.meter, keying)
            sender.link = link
            return opened
        raise FrameError("forged or damaged")

    def _public_key(self, key_id: bytes | None) -> MasterPublic:
        try:
            return self._store.public_key(key_id)
        except WrongKeyError:
            raise FrameError("wrong master key") from None

    def _link(self, link_id: bytes, keying: Keying, public: MasterPublic) -> Link:
        try:
            return self._links.credentials.link(link_id, keying, public.key_id)
        except MissingRootError:
            raise FrameError("root secret missing from gateway.key") from None

    def journal(self, sender: Sender, slot: int, reading: Journalled) -> None:
        """Take a reading of the current seed, at or past the horizon."""
        sender.mark = sender.horizon = slot + 1
        if (own := self._unfiled.get(sender.meter)) is None:
            own = self._unfiled[sender.meter] = {}
            self._placements[sender.meter] = sender.placement
        own[slot] = reading
        self._fresh.append(reading)
        self.unfiled_bytes += len(reading[1]) + _ENTRY_BYTES

    def is_journalled(self, sender: Sender, slot: int, reading: Journalled) -> bool:
        return self._unfiled.get(sender.meter, {}).get(slot) == reading

    def file(self, meter: str, shelf: Shelf) -> None:
        if own := self._unfiled.pop(meter, None):
            width = self._store.deployment.public.width
            journal.file_readings(shelf, meter, self._placements.pop(meter), own.values(), width)
            self.unfiled_bytes -= sum(len(body) + _ENTRY_BYTES for _, body in own.values())

    def file_some(self) -> bool:
        """One short step of a sweep over the meters that wait. Return whether it has more."""
        db = self._store.db
        if not self._unfiled and not db.execute("SELECT 1 FROM journal LIMIT 1").fetchone():
            return False
        with self.transaction() as shelf:
            if not self._sweep:
                # By cohort, so that neighbours in a fold are neighbours on the disk.
                places = self._placements
                self._sweep = sorted(places, key=lambda meter: places[meter].first, reverse=True)
                (self._swept_row,) = db.execute("SELECT max(id) FROM journal").fetchone()
            for _ in range(min(_METERS_PER_STEP, len(self._sweep))):
                self.file(self._sweep.pop(), shelf)
            if not self._sweep:
                db.execute("DELETE FROM journal WHERE id <= ?", (self._swept_row,))
        return bool(self._sweep)
