"""Takes in a gateway's batch. A repeat changes nothing, and a refusal spoils nothing else."""

import json
import logging
import time
from collections import Counter

from hushmeter_cloud.store import Store
from hushmeter_core.blocks import HOLDING_COLUMNS, HOLDING_FIELDS, Block, Holding, judge
from hushmeter_core.channels import is_declared
from hushmeter_core.errors import FormatError
from hushmeter_core.folds import FOLD_COLUMNS, Fold
from hushmeter_core.handoff import Batch, BatchReceipt, Refusal, RosterEntry, Tally
from hushmeter_core.pages import first_slot, slots_before
from hushmeter_core.records import DamagedError, pack_record

log = logging.getLogger(__name__)


def ingest(store: Store, batch: Batch) -> BatchReceipt:
    if batch.interval != store.deployment.interval:
        raise FormatError(
            f"the gateway has slots of {batch.interval} s and the cloud of "
            f"{store.deployment.interval} s: give both the same deployment.json"
        )
    with store.transaction(write=True):
        store.declare(batch.channels)
        intake = _Intake(store)
        for entry in batch.roster:
            intake.add_seed(entry)
        for block in batch.blocks:
            intake.add_block(block)
        for fold in batch.folds:
            intake.add_fold(fold)
        for tally in batch.tallies:
            intake.add_tally(tally)
        return intake.receipt()


class _Intake:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db
        self._public = store.deployment.public
        self._channels = store.channels()
        self._owners: dict[str, dict[bytes, str]] = {}
        self._stored = self._repeated = 0
        self._refused: Counter[str] = Counter()
        self._details: dict[str, str] = {}

    def add_seed(self, entry: RosterEntry) -> None:
        known = self._db.execute(
            "SELECT id = ?1 AND meter != ?2, cohort != ?3 FROM seeds WHERE id = ?1 OR meter = ?2",
            (entry.seed, entry.meter, entry.cohort),
        ).fetchall()
        detail = f"seed {entry.seed.hex()} of meter {entry.meter}"
        if any(duplicate for duplicate, _ in known):
            self._refuse("duplicate seed", 1, detail)
        elif any(elsewhere for _, elsewhere in known):
            self._refuse("meter in another cohort", 1, detail)
        elif len(entry.sealed) != 2 * self._public.width:
            self._refuse("invalid content", 1, detail)
        else:
            # The record is written again so that a resend mends it. A retirement is for good.
            record = pack_record(
                self._store.key_id, entry.seed + entry.meter.encode(), entry.sealed
            )
            self._db.execute(
                """INSERT INTO seeds VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                   SET retired_at = coalesce(retired_at, excluded.retired_at),
                       record = excluded.record""",
                (
                    entry.seed,
                    entry.meter,
                    entry.cohort,
                    entry.roster_version,
                    entry.retired_at,
                    record,
                ),
            )

    def add_block(self, block: Block) -> None:
        seed = self._db.execute(
            "SELECT retired_at FROM seeds WHERE id = ? AND meter = ? AND cohort = ?",
            (block.seed, block.meter, block.cohort),
        ).fetchone()
        if seed is None or not self._is_valid(block):
            self._refuse_slots("invalid content" if seed else "unknown seed", block, block.present)
            return
        stored = self._stored_beside(block)
        verdict = judge(block, stored.values())
        too_late = 0 if seed[0] is None else verdict.fresh & ~slots_before(block.page, seed[0])
        self._refuse_slots("label used twice", block, verdict.conflicting)
        self._refuse_slots("slot already stored", block, verdict.covered)
        self._refuse_slots("retired seed", block, too_late)
        repeated = block.present & ~(verdict.fresh | verdict.conflicting | verdict.covered)
        self._repeated += repeated.bit_count()
        if fresh := verdict.fresh & ~too_late:
            self._stored += fresh.bit_count()
            self._write(block.only(fresh), stored)

    def add_fold(self, fold: Fold) -> None:
        count, detail = fold.present.bit_count(), f"cohort {fold.cohort}"
        if not self._is_valid(fold):
            self._refuse("invalid content", count, detail)
            return
        members = self._members(fold)
        if members is None:
            self._refuse("fold with an unknown or doubled member", count, detail)
            return
        row = fold.to_row(self._store.key_id)
        mends = None
        for stored in self._db.execute(
            f"""SELECT id, {FOLD_COLUMNS} FROM folds
                WHERE cohort = ? AND channel = ? AND page = ? AND present & ? != 0 ORDER BY id""",
            row[:4],
        ).fetchall():
            if stored[1:] == row:
                return
            try:
                earlier = self._members(Fold.from_row(self._store.key_id, stored[1:])) or {}
            except DamagedError:
                if mends is None and stored[4] == fold.present and len(stored[5]) == len(row[4]):
                    mends = stored[0]
                continue
            if any(slots & earlier.get(meter, 0) for meter, slots in members.items()):
                self._refuse("meter folded twice", count, detail)
                return
        self._db.execute(
            f"INSERT OR REPLACE INTO folds (id, {FOLD_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
            (mends, *row),
        )
        self._db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?)", (fold.cohort, fold.page))

    def add_tally(self, tally: Tally) -> None:
        row = (tally.cohort, tally.channel, tally.page, json.dumps(tally.counts))
        self._db.execute("INSERT OR REPLACE INTO tallies VALUES (?, ?, ?, ?)", row)
        self._db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?)", (tally.cohort, tally.page))

    def receipt(self) -> BatchReceipt:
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

    def _is_valid(self, item: Block | Fold) -> bool:
        try:
            item.check(self._public)
        except FormatError:
            return False
        return is_declared(item.channel, self._channels)

    def _stored_beside(self, block: Block) -> dict[int, Holding]:
        """What is stored for the block's meter, channel and page, less damage that it mends."""
        stored: dict[int, Holding] = {}
        for row in self._db.execute(
            f"""SELECT id, {HOLDING_COLUMNS}, a, beta FROM blocks LEFT JOIN betas USING (id)
                WHERE meter = ? AND channel = ? AND page = ?""",
            (block.meter, block.channel, block.page),
        ).fetchall():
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
                break
        *row, beta = block.to_row(self._store.key_id)
        block_id = self._db.execute(
            f"""INSERT OR REPLACE INTO blocks (id, {HOLDING_COLUMNS}, a)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (block_id, *row),
        ).lastrowid
        if beta is not None:
            self._db.execute("INSERT OR REPLACE INTO betas VALUES (?, ?)", (block_id, beta))
        self._db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?)", (block.cohort, block.page))

    def _members(self, fold: Fold) -> dict[str, int] | None:
        """Each member's slots, or None if a seed is not the cohort's or a meter counts twice."""
        if fold.cohort not in self._owners:
            self._owners[fold.cohort] = self._store.seed_owners(fold.cohort)
        members: dict[str, int] = {}
        for seed, _, slots in fold.member_table().tolist():
            meter = self._owners[fold.cohort].get(seed.to_bytes(8, "little"))
            if meter is None or members.get(meter, 0) & slots:
                return None
            members[meter] = members.get(meter, 0) | slots
        return members

    def _refuse_slots(self, cause: str, block: Block, slots: int) -> None:
        if slots:
            detail = f"meter {block.meter}, slot {first_slot(block.page, slots)}"
            self._refuse(cause, slots.bit_count(), detail)

    def _refuse(self, cause: str, count: int, detail: str) -> None:
        self._refused[cause] += count
        self._details[cause] = detail
