"""Decides whether an authentic reading is stored, and stores it."""

from hushmeter_core.blocks import Block
from hushmeter_core.channels import PRODUCT_BASE, factors, is_declared
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import FormatError
from hushmeter_core.frames import READING_HEAD, FrameError, Kind, Reading, Status, layout_of
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.senders import Sender, Senders
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store

_END_OF_TIME = PAGE_LIMIT * PAGE_SLOTS
_FULL = Kind.FULL_READING.value
_STORED = Status.STORED
_REMEMBERED_LAYOUTS = 1000


class Admission:
    def __init__(self, store: Store, senders: Senders) -> None:
        self._registry = Registry(store)
        self._store = store
        self._senders = senders
        # A channel is declared for good, so what was a sound list of channels stays one.
        self._sound_layouts: set[tuple[int, int, bytes]] = set()

    def take(
        self, sender: Sender, kind: int, body: bytes, shelf: Shelf
    ) -> tuple[bytes, int, Status]:
        """Return the reading's seed and slot, and what became of it."""
        if len(body) < READING_HEAD.size:
            raise FrameError("malformed")
        seed, slot = READING_HEAD.unpack_from(body)
        retired, public = False, sender.public
        if seed != sender.seed:
            if not (known := self._registry.firmware_seed(sender.meter, seed)):
                return seed, slot, Status.UNKNOWN_SEED
            retired, public = known.retired, self._store.public_key(known.key)
        width = public.width if kind == _FULL else 0
        if slot >= _END_OF_TIME or not self._is_sound(body, width, public):
            return seed, slot, Status.INVALID
        if slot >= sender.horizon and not retired:  # so nothing stored can clash with it
            self._senders.journal(sender, slot, (kind, body))
            return seed, slot, _STORED
        if self._senders.is_journalled(sender, slot, (kind, body)):
            return seed, slot, _STORED
        self._senders.file(sender.meter, shelf)
        return seed, slot, self._compare(sender, Reading.unpack(body, width), retired, shelf)

    def _compare(self, sender: Sender, reading: Reading, retired: bool, shelf: Shelf) -> Status:
        """Store all of a reading's channels or none, so a square never outlives its value."""
        page, offset = divmod(reading.slot, PAGE_SLOTS)
        who = (sender.meter, sender.placement.at(page))
        blocks = [
            Block(*who, entry.channel, page, reading.seed, 0, 1 << offset, entry.a, entry.beta)
            for entry in reading.entries
        ]
        verdicts = [shelf.judge(block) for block in blocks]
        if any(verdict.conflicting for verdict in verdicts):
            return Status.CONFLICT
        if any(verdict.covered for verdict in verdicts):
            return Status.COVERED
        fresh = [block for block, verdict in zip(blocks, verdicts, strict=True) if verdict.fresh]
        if fresh and retired:
            return Status.RETIRED
        for block in fresh:
            shelf.add(block)
            sender.mark = max(sender.mark, reading.slot + 1)
        return Status.STORED

    def _is_sound(self, body: bytes, width: int, public: MasterPublic) -> bool:
        layout = (width, len(body), layout_of(body, width))
        if layout not in self._sound_layouts:
            if not self._has_sound_channels(Reading.unpack(body, width), full=bool(width)):
                return False
            if len(self._sound_layouts) < _REMEMBERED_LAYOUTS:
                self._sound_layouts.add(layout)
        if width:
            try:
                for entry in Reading.unpack(body, width).entries:
                    public.unpack(entry.beta)
            except FormatError:
                return False
        return True

    def _has_sound_channels(self, reading: Reading, *, full: bool) -> bool:
        sent, declared = [entry.channel for entry in reading.entries], self._registry.channels()
        if not sent or sent != sorted(set(sent)) or (full and sent[-1] >= PRODUCT_BASE):
            return False
        return all(is_declared(one, declared) and set(factors(one)) <= set(sent) for one in sent)
