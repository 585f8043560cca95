"""Packs what the cloud has not got yet into a batch."""

from dataclasses import dataclass, field

from hushmeter_core.blocks import Block
from hushmeter_core.folds import FOLD_COLUMNS, Fold
from hushmeter_core.handoff import Batch, RosterEntry
from hushmeter_core.moves import Move
from hushmeter_core.records import DamagedError, unpack_record
from hushmeter_gateway.registry import Origin, Registry
from hushmeter_gateway.shelf import Shelved, narrowed, shelved
from hushmeter_gateway.store import Store
from hushmeter_gateway.tallies import tally_page

_ITEM_BYTES = 400  # allowance for an item's label and names


@dataclass
class Parcel:
    """A batch, and the rows to mark once the cloud has it."""

    batch: Batch
    limit: int
    size: int = 0
    seeds: list[tuple[bytes, int]] = field(default_factory=list)
    blocks: list[Shelved] = field(default_factory=list)
    folds: list[int] = field(default_factory=list)
    pages: list[tuple[int, str, int]] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)

    @property
    def full(self) -> bool:
        return self.size >= self.limit

    @property
    def has_work(self) -> bool:
        return any((self.seeds, self.batch.moves, self.blocks, self.folds, self.pages))


def pack(store: Store, limit: int) -> Parcel:
    """Seeds and moves go before their blocks, and blocks before their folds."""
    with store.transaction(write=False):
        batch = Batch(store.deployment.interval, Registry(store).channels())
        batch.receipted = store.settings().receipted
        parcel = Parcel(batch, limit)
        for add in (_add_roster, _add_moves, _add_blocks, _add_folds, _add_tallies):
            if not parcel.full:
                add(store, parcel)
    return parcel


def _add_roster(store: Store, parcel: Parcel) -> None:
    for seed, meter, cohort, version, mark, retired, key, origin, record in store.db.execute(
        """SELECT id, meter, cohort, roster_version, mark, retired, key, origin, record
           FROM seeds JOIN sealed_seeds USING (id) WHERE NOT sent"""
    ):
        parcel.seeds.append((seed, retired))
        try:
            sealed = unpack_record(store.key_id, seed + meter.encode(), record)
        except DamagedError:
            parcel.damaged.append(f"the sealed seed of meter {meter}")
            continue
        end, imported = mark if retired else None, origin == Origin.IMPORT
        entry = RosterEntry(seed, meter, cohort, version, sealed, end, key, imported)
        parcel.batch.roster.append(entry)
        parcel.size += len(sealed) + _ITEM_BYTES
        if parcel.full:
            return


def _add_moves(store: Store, parcel: Parcel) -> None:
    query = "SELECT meter, number, page, cohort FROM moves WHERE NOT sent ORDER BY 1, 2"
    for row in store.db.execute(query):
        parcel.batch.moves.append(Move(*row))
        parcel.size += _ITEM_BYTES
        if parcel.full:
            return


def _add_blocks(store: Store, parcel: Parcel) -> None:
    for entry in shelved(store, "unsent != 0"):
        parcel.blocks.append(entry)
        if isinstance(entry.item, Block):
            block = narrowed(entry.item, entry.unsent)
            parcel.batch.blocks.append(block)
            parcel.size += len(block.a) + len(block.beta) + _ITEM_BYTES
        if parcel.full:
            return


def _add_folds(store: Store, parcel: Parcel) -> None:
    query = f"SELECT id, {FOLD_COLUMNS} FROM folds WHERE NOT sent ORDER BY id"
    for row in store.db.execute(query):
        parcel.folds.append(row[0])
        try:
            parcel.batch.folds.append(Fold.from_row(store.key_id, row[1:]))
        except DamagedError:
            parcel.damaged.append(f"a fold of cohort {row[1]}")
            continue
        parcel.size += len(row[-1]) + _ITEM_BYTES
        if parcel.full:
            return


def _add_tallies(store: Store, parcel: Parcel) -> None:
    """Without them the cloud could not say what an answer lacks under `totals`."""
    for changes, cohort, page in store.db.execute(
        "SELECT untallied, cohort, page FROM pages WHERE untallied != 0"
    ):
        parcel.pages.append((changes, cohort, page))
        tallies = tally_page(store, cohort, page)
        parcel.batch.tallies += tallies
        parcel.size += _ITEM_BYTES * len(tallies)
        if parcel.full:
            return
