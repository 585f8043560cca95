"""Takes in a gateway's batch. A repeat changes nothing, and a refusal spoils nothing else."""

import json
import logging
import time
from collections import Counter
from functools import cache, partial

from msgspec.structs import replace

from hushmeter_cloud.compacted_intake import Compacted
from hushmeter_cloud.fold_intake import FoldIntake
from hushmeter_cloud.moves import add_move
from hushmeter_cloud.roster_intake import Faults, add_seed, find_faults, find_seed
from hushmeter_cloud.sections import LostManifestError
from hushmeter_cloud.store import Store
from hushmeter_core.blocks import HOLDING_COLUMNS, HOLDING_FIELDS, Block, Holding, Verdict, judge
from hushmeter_core.channels import is_declared
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import FormatError, PolicyError
from hushmeter_core.folds import Fold
from hushmeter_core.handoff import Batch, BatchReceipt, Refusal, RosterEntry, Tally
from hushmeter_core.moves import Move
from hushmeter_core.pages import first_slot, slots_before
from hushmeter_core.records import DamagedError

log = logging.getLogger(__name__)

_DROPPED = "day dropped by retention"
_LOST = "day with damaged labels"

_BESIDE = f"""SELECT id, {HOLDING_COLUMNS}, a, beta FROM blocks LEFT JOIN betas USING (id)
              WHERE meter = ? AND channel = ? AND page = ? AND revision = ?"""
# With OR FAIL, SQLite journals no page for the statement; the transaction still rolls back.
_WRITE = f"""INSERT OR FAIL INTO blocks (id, {HOLDING_COLUMNS}, a)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""


def ingest(store: Store, batch: Batch, faults: Faults | None = None) -> BatchReceipt:
    """A caller that holds the write lock has found the roster's `faults` before it took it."""
    if batch.interval != store.deployment.interval:
        raise FormatError(
            f"the gateway has slots of {batch.interval} s and the cloud of "
            f"{store.deployment.interval} s: give both the same deployment.json"
        )
    if faults is None:
        faults = find_faults(store, batch.roster)
    with store.transaction(write=True):
        store.declare(batch.channels)
        intake = _Intake(store)
        for entry in batch.roster:
            intake.add_seed(entry, faults)
        for move in batch.moves:
            intake.add_move(move)
        for block in batch.blocks:
            intake.add_block(block)
        for fold in batch.folds:
            intake.add_fold(fold)
        for tally in batch.tallies:
            intake.add_tally(tally)
        return intake.finish()


class _Intake:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db
        self._is_declared = cache(partial(is_declared, declared=store.channels()))
        self._seed = cache(partial(find_seed, store))  # roster and moves come first, and stand
        self._settings = store.settings()
        self._compacted = Compacted(store)
        self._folds = FoldIntake(store, self._compacted)
        self._pages: set[tuple[str, int]] = set()
        self._stored = self._repeated = 0
        self._refused: Counter[str] = Counter()
        self._details: dict[str, str] = {}

    def add_seed(self, entry: RosterEntry, faults: Faults) -> None:
        if cause := add_seed(self._store, entry, faults):
            self._refuse(cause, 1, f"seed {entry.seed.hex()} of meter {entry.meter}")

    def add_move(self, move: Move) -> None:
        try:
            add_move(self._store, move)
        except PolicyError:
            self._refuse("move into stored slots", 1, f"meter {move.meter}")

    def add_block(self, block: Block) -> None:
        seed = self._seed(block.seed, block.meter)
        if seed is None or not self._is_valid(block, seed.public):
            self._refuse_slots("invalid content" if seed else "unknown seed", block, block.present)
            return
        retired_at, erased, placement, _ = seed
        if placement.at(block.page) != block.cohort:
            self._refuse_slots("meter in another cohort", block, block.present)
            return
        if erased or block.page < self._settings.days_from:
            self._refuse_slots("erased meter" if erased else _DROPPED, block, block.present)
            return
        try:
            compacted = self._compacted.beside(block)
        except LostManifestError:
            self._refuse_slots(_LOST, block, block.present)
            return
        stored = self._stored_beside(block)
        verdict = self._judge(block, [*compacted, *stored.values()])
        too_late = 0
        if retired_at is not None:
            too_late = verdict.fresh & ~slots_before(block.page, retired_at)
        fresh = verdict.fresh & ~too_late
        if fresh != block.present:
            self._refuse_slots("label used twice", block, verdict.conflicting)
            self._refuse_slots("slot already stored", block, verdict.covered)
            self._refuse_slots("retired seed", block, too_late)
            repeated = block.present & ~(verdict.fresh | verdict.conflicting | verdict.covered)
            self._repeated += repeated.bit_count()
        if fresh:
            self._stored += fresh.bit_count()
            self._write(block.only(fresh), stored)

    def add_fold(self, fold: Fold) -> None:
        try:
            if fold.page < self._settings.days_from:
                cause: str | None = _DROPPED
            elif self._is_declared(fold.channel):
                cause = self._folds.add(fold)
            else:
                cause = "invalid content"
        except LostManifestError:
            cause = _LOST
        if cause:
            self._refuse(cause, fold.present.bit_count(), f"cohort {fold.cohort}")

    def add_tally(self, tally: Tally) -> None:
        if tally.page < self._settings.days_from:
            return
        counts = (json.dumps(tally.counts), json.dumps(tally.corrections))
        row = (tally.cohort, tally.channel, tally.page, *counts)
        write = """INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
                   SET counts = ?4, corrections = ?5 WHERE (counts, corrections) != (?4, ?5)"""
        if self._db.execute(write, row).rowcount:
            self._pages.add((tally.cohort, tally.page))

    def finish(self) -> BatchReceipt:
        self._db.executemany(
            """INSERT INTO pages VALUES (?, ?, 1, ?)
               ON CONFLICT DO UPDATE SET version = version + 1, changed = excluded.changed""",
            [(*page, int(time.time())) for page in self._pages | self._folds.changed],
        )
        refusals = [Refusal(cause, n, self._details[cause]) for cause, n in self._refused.items()]
        for refusal in refusals:
            log.error("refused %d: %s (%s)", refusal.count, refusal.cause, refusal.detail)
            self._db.execute(
                """INSERT INTO refusals VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                   count = count + excluded.count, latest = excluded.latest,
                   detail = excluded.detail""",
                (refusal.cause, refusal.count, int(time.time()), refusal.detail),
            )
        return BatchReceipt(self._stored, self._repeated, refusals)

    def _is_valid(self, block: Block, public: MasterPublic) -> bool:
        try:
            block.check(public)
        except FormatError:
            return False
        return self._is_declared(block.channel)

    def _judge(self, block: Block, stored: list[Holding]) -> Verdict:
        if block.page < self._settings.betas_from:  # a alone then tells a repeat
            block = replace(block, beta=b"")
            stored = [replace(s, beta=b"") if isinstance(s, Block) else s for s in stored]
        return judge(block, stored)

    def _stored_beside(self, block: Block) -> dict[int, Holding]:
        """What is stored for the block's meter, channel, page and revision, less what it mends."""
        stored: dict[int, Holding] = {}
        place = (block.meter, block.channel, block.page, block.revision)
        for row in self._db.execute(_BESIDE, place).fetchall():
            try:
                stored[row[0]] = Block.from_row(self._store.key_id, row[1:])
            except DamagedError:
                damaged = Holding(*row[1 : 1 + HOLDING_FIELDS])
                if damaged.seed != block.seed or damaged.present & ~block.present:
                    stored[row[0]] = damaged
                    continue
                log.warning("replaced a damaged record of meter %s", block.meter)
                self._db.execute("DELETE FROM blocks WHERE id = ?", row[:1])
                self._db.execute("DELETE FROM betas WHERE id = ?", row[:1])
        return stored

    def _write(self, block: Block, stored: dict[int, Holding]) -> None:
        block_id = None
        for key, item in stored.items():
            if isinstance(item, Block) and item.can_join(block):
                block_id, block = key, item.joined(block)
                self._db.execute("DELETE FROM blocks WHERE id = ?", (key,))
                break
        *row, beta = block.to_row(self._store.key_id)
        block_id = self._db.execute(_WRITE, (block_id, *row)).lastrowid
        if beta is not None:
            self._db.execute("INSERT OR REPLACE INTO betas VALUES (?, ?)", (block_id, beta))
        self._pages.add((block.cohort, block.page))

    def _refuse_slots(self, cause: str, block: Block, slots: int) -> None:
        if slots:
            detail = f"meter {block.meter}, slot {first_slot(block.page, slots)}"
            self._refuse(cause, slots.bit_count(), detail)

    def _refuse(self, cause: str, count: int, detail: str) -> None:
        self._refused[cause] += count
        self._details[cause] = detail
