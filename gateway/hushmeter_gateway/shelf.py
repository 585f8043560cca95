"""The gateway's stored blocks: reading them with their checksums, and adding to them."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hushmeter_core.blocks import HOLDING_COLUMNS, HOLDING_FIELDS, Block, Holding, Verdict, judge
from hushmeter_core.pages import PAGE_SLOTS, end_slot
from hushmeter_core.records import DamagedError
from hushmeter_gateway.store import Store

log = logging.getLogger(__name__)


@dataclass
class Shelved:
    """A stored block. `item` is only a holding once its ciphertexts are pruned or damaged."""

    id: int | None
    item: Holding
    unfolded: int = 0
    unsent: int = 0
    damaged: bool = False
    added: int = 0


def shelved(store: Store, where: str, parameters: Sequence[object] = ()) -> Iterator[Shelved]:
    query = f"""SELECT id, unfolded, unsent, {HOLDING_COLUMNS}, a, beta
                FROM blocks LEFT JOIN ciphertexts USING (id) WHERE {where} ORDER BY id"""
    for block_id, unfolded, unsent, *row in store.db.execute(query, parameters):
        entry = Shelved(block_id, Holding(*row[:HOLDING_FIELDS]), unfolded, unsent)
        if row[HOLDING_FIELDS] is not None:
            try:
                entry.item = Block.from_row(store.key_id, tuple(row))
            except DamagedError:
                entry.damaged = True
        yield entry


def set_aside(store: Store, entry: Shelved) -> None:
    """Count a damaged block and take it out of the work queues, so that it holds up no other."""
    detail = f"meter {entry.item.meter}, slots from {entry.item.page * PAGE_SLOTS}"
    log.error("a stored block fails its checksum and is set aside: %s", detail)
    store.count_rejection("damaged record", detail)
    store.db.execute(
        "UPDATE blocks SET unfolded = 0, released = 0, unsent = 0 WHERE id = ?", (entry.id,)
    )


class Shelf:
    """Gathers one transaction's additions, so that a block is read and written once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pages: dict[tuple[str, int], list[Shelved]] = {}

    def judge(self, block: Block) -> Verdict:
        items = (entry.item for entry in self._page(block))
        return judge(block, (item for item in items if item.channel == block.channel))

    def add(self, block: Block) -> None:
        """Add a block whose slots are all fresh."""
        entries = self._page(block)
        for entry in entries:
            if isinstance(entry.item, Block) and entry.item.can_join(block):
                entry.item = entry.item.joined(block)
                entry.added |= block.present
                return
        entries.append(Shelved(None, block, added=block.present))

    def write(self) -> None:
        db = self._store.db
        release = self._store.settings().forward == "all"
        waiting: dict[tuple[str, int], int] = defaultdict(int)
        marks: dict[bytes, int] = defaultdict(int)
        for entry in (entry for entries in self._pages.values() for entry in entries):
            block = entry.item
            if entry.added and isinstance(block, Block):
                self._write(entry, block, entry.added if release else 0)
                waiting[block.cohort, block.page] |= entry.added
                marks[block.seed] = max(marks[block.seed], end_slot(block.page, entry.added))
        db.executemany(
            """INSERT INTO pages (cohort, page, waiting) VALUES (?, ?, ?)
               ON CONFLICT DO UPDATE SET waiting = waiting | excluded.waiting,
                                         untallied = untallied + 1""",
            [(*key, slots) for key, slots in waiting.items()],
        )
        db.executemany("UPDATE seeds SET mark = max(mark, ?2) WHERE id = ?1", marks.items())
        self._pages.clear()

    def _write(self, entry: Shelved, block: Block, released: int) -> None:
        db = self._store.db
        *holding, a, beta = block.to_row(self._store.key_id)
        block_id = entry.id
        if block_id is None:
            block_id = db.execute(
                f"""INSERT INTO blocks ({HOLDING_COLUMNS}, unfolded, released, unsent, touched)
                    VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0, 0, 0)""",
                holding,
            ).lastrowid
        db.execute(
            """UPDATE blocks SET present = ?1, unfolded = unfolded | ?2, released = released | ?3,
                                 unsent = unsent | ?3, touched = ?4 WHERE id = ?5""",
            (block.present, entry.added, released, int(time.time()), block_id),
        )
        db.execute("INSERT OR REPLACE INTO ciphertexts VALUES (?, ?, ?)", (block_id, a, beta))

    def _page(self, block: Block) -> list[Shelved]:
        key = (block.meter, block.page)
        if key not in self._pages:
            self._pages[key] = list(shelved(self._store, "meter = ? AND page = ?", key))
        return self._pages[key]
