"""The importer's seeds, and every label that it has encrypted under them."""

import fcntl
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from hushmeter.importer.witness import last_spent_seed
from hushmeter.private_files import open_private_store
from hushmeter_core.blocks import HOLDING_COLUMNS, Block
from hushmeter_core.channels import factors
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import UnavailableError
from hushmeter_core.records import DamagedError, pack_record, unpack_record
from hushmeter_core.sealing import sealed_bytes
from hushmeter_core.seeds import SEED_BYTES, SealedSeed, Seed
from hushmeter_core.store_format import StoreFormat

LEDGER_FILE = "ledger.db"

_SEALED_FROM = SEED_BYTES + 8  # a seed's record is the seed, its key id and its sealed form
_FORMAT = StoreFormat(
    "ledger",
    1,
    """
    CREATE TABLE seeds (number INTEGER PRIMARY KEY, meter TEXT NOT NULL, record BLOB NOT NULL);
    CREATE INDEX seeds_by_meter ON seeds (meter);
    CREATE TABLE blocks (
        meter TEXT NOT NULL, cohort TEXT NOT NULL, channel INTEGER NOT NULL, page INTEGER NOT NULL,
        seed BLOB NOT NULL, revision INTEGER NOT NULL, present INTEGER NOT NULL, a BLOB NOT NULL);
    CREATE INDEX blocks_by_meter ON blocks (meter);
    """,
)


@cache
def is_recorded(channel: int) -> bool:
    """A square is not: it goes with its reading, under the same seed and revision."""
    parts = factors(channel)
    return len(parts) == len(set(parts))


@dataclass(frozen=True)
class OwnSeed:
    seed: Seed
    sealed: SealedSeed
    key_id: bytes  # of the master key that it is sealed under, and that its betas are under


@dataclass
class History:
    """A meter's seeds, oldest first, and lean blocks. If any is damaged, it is `doubtful`."""

    seeds: list[OwnSeed]
    blocks: list[Block]
    doubtful: bool = False
    spent: bool = False  # its newest seed dates from before the ledger was copied or restored


class Ledger:
    def __init__(self, path: Path, deployment: Deployment) -> None:
        self._db = open_private_store(path, _FORMAT, deployment)
        self._key_id = deployment.key_id
        self._seed_record_bytes = _SEALED_FROM + sealed_bytes(deployment.public)
        self._last_spent = last_spent_seed(self._db, path.parent)

    def close(self) -> None:
        self._db.close()

    def history(self, meter: str) -> History:
        history = History([], [])
        query = "SELECT number, record FROM seeds WHERE meter = ? ORDER BY number"
        for number, record in self._db.execute(query, (meter,)):
            history.spent = number <= self._last_spent
            try:
                payload = unpack_record(self._key_id, meter.encode(), record)
            except DamagedError:
                history.doubtful = True
                continue
            if len(payload) != self._seed_record_bytes:
                history.doubtful = True
                continue
            seed = Seed(payload[:SEED_BYTES])
            sealed = SealedSeed(seed.id, payload[_SEALED_FROM:])
            history.seeds.append(OwnSeed(seed, sealed, payload[SEED_BYTES:_SEALED_FROM]))
        query = f"SELECT {HOLDING_COLUMNS}, a, NULL FROM blocks WHERE meter = ?"
        for row in self._db.execute(query, (meter,)):
            try:
                history.blocks.append(Block.from_row(self._key_id, row))
            except DamagedError:
                history.doubtful = True
        return history

    def add_seeds(self, seeds: dict[str, OwnSeed]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO seeds (meter, record) VALUES (?, ?)",
                [
                    (
                        name,
                        pack_record(
                            self._key_id,
                            name.encode(),
                            own.seed.secret + own.key_id + own.sealed.data,
                        ),
                    )
                    for name, own in seeds.items()
                ],
            )

    def add_blocks(self, blocks: Iterable[Block]) -> None:
        lean = (replace(b, beta=b"") if b.beta else b for b in blocks if is_recorded(b.channel))
        with self._db:
            self._db.executemany(
                "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [block.to_row(self._key_id)[:-1] for block in lean],
            )


@contextmanager
def locked_ledger(folder: Path, deployment: Deployment) -> Iterator[Ledger]:
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UnavailableError(
                "another import into this deployment is running: wait for it, then try again"
            ) from None
        with closing(Ledger(folder / LEDGER_FILE, deployment)) as ledger:
            yield ledger
