"""The gateway's stored blocks: reading them with their checksums, and adding to them."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from hushmeter_core.blocks import (
    A_BYTES,
    HOLDING_COLUMNS,
    HOLDING_FIELDS,
    Block,
    Holding,
    Verdict,
    judge,
)
from hushmeter_core.pages import PAGE_SLOTS, end_slot
from hushmeter_core.records import DamagedError
from hushmeter_gateway.store import Store

log = logging.getLogger(__name__)

_STATE = "unfolded, folded, released, unsent"
_SELECT = f"""SELECT {HOLDING_COLUMNS}, a, beta, id, {_STATE}
              FROM blocks LEFT JOIN ciphertexts USING (id) WHERE """
_BLOCK_FIELDS = HOLDING_FIELDS + 2


class Shelved(msgspec.Struct, gc=False):
    """A stored block. `item` is only a holding once its ciphertexts are pruned or damaged."""

    item: Holding
    id: int | None = None
    unfolded: int = 0
    folded: int = 0
    released: int = 0
    unsent: int = 0
    added: int = 0  # slots that are yet to be written
    changed: bool = False  # so is its state

    @property
    def irreplaceable(self) -> int:
        """The folded slots whose ciphertexts neither gateway nor cloud could take out again."""
        return 0 if isinstance(self.item, Block) else self.folded & ~self.released


def shelved(store: Store, where: str, parameters: Sequence[object] = ()) -> Iterator[Shelved]:
    for row in store.db.execute(f"{_SELECT} {where} ORDER BY id", parameters):
        item: Holding
        try:
            item = Block.from_row(store.key_id, row[:_BLOCK_FIELDS])
        except DamagedError:
            item = Holding(*row[:HOLDING_FIELDS])
        yield Shelved(item, *row[_BLOCK_FIELDS:])


def narrowed(block: Block, slots: int) -> Block:
    """`block.only(slots)`, by slicing where they are neighbours in it, as is usual."""
    slots &= block.present
    if slots == block.present:
        return block
    first = (block.present & (slots & -slots) - 1).bit_count()
    end = (block.present & (1 << slots.bit_length()) - 1).bit_count()
    if end - first != slots.bit_count():
        return block.only(slots)
    width = len(block.beta) // block.present.bit_count()
    a, beta = block.a[first * A_BYTES : end * A_BYTES], block.beta[first * width : end * width]
    return msgspec.structs.replace(block, present=slots, a=a, beta=beta)


def set_aside(store: Store, entry: Shelved) -> None:
    """Count a damaged block and take it out of the work queues, so that it holds up no other."""
    detail = f"meter {entry.item.meter}, slots from {entry.item.page * PAGE_SLOTS}"
    log.error("a stored block fails its checksum and is set aside: %s", detail)
    store.count_rejection("damaged record", detail)
    entry.unfolded = entry.released = entry.unsent = 0
    store.db.execute(
        "UPDATE blocks SET unfolded = 0, released = 0, unsent = 0 WHERE id = ?", (entry.id,)
    )


class Shelf:
    """Gathers one transaction's changes, so that a block is read and written once."""

    def __init__(self, store: Store, heard: int | None = None) -> None:
        """`heard` is when the additions arrived, if not just now."""
        self._heard = heard or int(time.time())
        self._store = store
        self._release = store.settings().forward == "all"
        self._pages: dict[tuple[str, int], dict[str, list[Shelved]]] = defaultdict(dict)
        self._whole: set[tuple[str, int]] = set()

    def cohort_page(self, cohort: str, page: int) -> list[Shelved]:
        """All of a cohort's page. Asked for first, it saves a look-up for each of its meters."""
        meters = self._pages[cohort, page]
        if (cohort, page) not in self._whole:
            known = set(meters)
            for entry in shelved(self._store, "cohort = ? AND page = ?", (cohort, page)):
                if entry.item.meter not in known:
                    meters.setdefault(entry.item.meter, []).append(entry)
            self._whole.add((cohort, page))
        return [entry for entries in meters.values() for entry in entries]

    def judge(self, block: Block) -> Verdict:
        return judge(block, [entry.item for entry in self._beside(block)])

    def holds(self, block: Block) -> bool:
        """Whether any revision stands in one of its slots."""
        beside = (entry.item for entry in self._beside(block))
        return any(
            item.channel == block.channel and item.present & block.present for item in beside
        )

    def add(self, block: Block, *, private: bool = False) -> None:
        """Add a block whose slots are all fresh. A `private` one leaves only inside a fold."""
        entries = self._beside(block)
        for entry in entries:
            if isinstance(entry.item, Block) and entry.item.can_join(block):
                entry.item = entry.item.joined(block)
                break
        else:
            entries.append(entry := Shelved(block))
        entry.added |= block.present
        entry.unfolded |= block.present
        if self._release and not private:
            entry.released |= block.present
            entry.unsent |= block.present

    def write(self) -> None:
        entries = [e for page in self._pages.values() for own in page.values() for e in own]
        self._pages.clear()
        self._whole.clear()
        if not entries:
            return
        self._store.db.executemany(
            """UPDATE OR FAIL blocks
               SET present = ?, unfolded = ?, folded = ?, released = ?, unsent = ? WHERE id = ?""",
            [
                (e.item.present, e.unfolded, e.folded, e.released, e.unsent, e.id)
                for e in entries
                if e.id is not None and (e.changed or e.added)
            ],
        )
        grown = [(e, e.item) for e in entries if e.added and isinstance(e.item, Block)]
        self._write_ciphertexts(grown)
        self._note_arrivals(grown)

    def _write_ciphertexts(self, grown: Sequence[tuple[Shelved, Block]]) -> None:
        db, key_id, now = self._store.db, self._store.key_id, int(time.time())
        (last_id,) = db.execute("SELECT coalesce(max(id), 0) FROM blocks").fetchone()
        labels, ciphertexts, rewritten = [], [], []
        for e, block in grown:
            *holding, a, beta = block.to_row(key_id)
            if e.id is None:
                last_id += 1
                labels.append((last_id, *holding, e.unfolded, e.folded, e.released, e.unsent, now))
                ciphertexts.append((last_id, a, beta))
            else:
                rewritten.append((a, beta, e.id))
        # With OR FAIL, SQLite journals no page for the statement; the transaction still rolls back.
        db.executemany(
            f"""INSERT OR FAIL INTO blocks (id, {HOLDING_COLUMNS}, {_STATE}, touched)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            labels,
        )
        db.executemany("INSERT OR FAIL INTO ciphertexts VALUES (?, ?, ?)", ciphertexts)
        db.executemany("UPDATE OR FAIL ciphertexts SET a = ?, beta = ? WHERE id = ?", rewritten)
        db.executemany(
            "UPDATE OR FAIL blocks SET touched = ? WHERE id = ?",
            [(now, row[-1]) for row in rewritten],
        )

    def _note_arrivals(self, grown: Sequence[tuple[Shelved, Block]]) -> None:
        waiting: dict[tuple[str, int], int] = defaultdict(int)
        marks: dict[bytes, int] = defaultdict(int)
        for entry, block in grown:
            waiting[block.cohort, block.page] |= entry.added
            if (end := end_slot(block.page, entry.added)) > marks[block.seed]:
                marks[block.seed] = end
        self._store.db.executemany(
            """INSERT INTO pages (cohort, page, waiting) VALUES (?, ?, ?)
               ON CONFLICT DO UPDATE SET waiting = waiting | excluded.waiting,
                                         untallied = untallied + 1""",
            [(*key, slots) for key, slots in waiting.items()],
        )
        self._store.db.executemany(
            "UPDATE OR FAIL seeds SET mark = max(mark, ?2), heard = ?3 WHERE id = ?1",
            [(seed, mark, self._heard) for seed, mark in marks.items()],
        )
        self._store.db.executemany(
            "UPDATE cohorts SET changes = changes + 1 WHERE name = ?",
            {(cohort,) for cohort, _ in waiting},
        )

    def _beside(self, block: Block) -> list[Shelved]:
        """What is shelved for the block's meter and page."""
        place = (block.cohort, block.page)
        meters = self._pages[place]
        if (entries := meters.get(block.meter)) is None:
            entries = meters[block.meter] = []
            if place not in self._whole:
                entries += shelved(self._store, "meter = ? AND page = ?", (block.meter, block.page))
        return entries
