"""The cloud's SQLite store."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

from hushmeter_cloud.billing_schema import BILLING_SCHEMA, SERIES_SCHEMA
from hushmeter_cloud.digest_schema import DIGEST_SCHEMA
from hushmeter_cloud.extract import Extract
from hushmeter_cloud.gateway_schema import GATEWAY_SCHEMA
from hushmeter_cloud.records import Records, block_from_row
from hushmeter_core.blocks import HOLDING_COLUMNS, Block, Holding
from hushmeter_core.channels import Channel, undeclared
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError
from hushmeter_core.folds import FOLD_COLUMNS, Fold
from hushmeter_core.handoff import Tally
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Cohort, SeedEntry
from hushmeter_core.records import BLOCK_TUNING, DamagedError, unpack_record
from hushmeter_core.store_format import OPEN_SCRIPT, READ_HEADER, StoreFormat

STORE_FILE = "cloud.db"

STORE_FORMAT = StoreFormat(
    "cloud",
    1,
    """
    CREATE TABLE credentials (digest BLOB PRIMARY KEY, role TEXT NOT NULL);
    CREATE TABLE channels (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
        decimals INTEGER NOT NULL, minimum INTEGER NOT NULL, maximum INTEGER NOT NULL);
    CREATE TABLE seeds (
        id BLOB PRIMARY KEY, meter TEXT NOT NULL, cohort TEXT NOT NULL,
        roster_version INTEGER NOT NULL, retired_at INTEGER, record BLOB NOT NULL);
    CREATE INDEX seeds_by_cohort ON seeds (cohort, meter, id);
    CREATE INDEX seeds_by_meter ON seeds (meter, cohort);
    CREATE TABLE pages (
        cohort TEXT NOT NULL, page INTEGER NOT NULL, version INTEGER NOT NULL,
        changed INTEGER NOT NULL, PRIMARY KEY (cohort, page)) WITHOUT ROWID;
    CREATE TABLE blocks (
        id INTEGER PRIMARY KEY, meter TEXT NOT NULL, cohort TEXT NOT NULL,
        channel INTEGER NOT NULL, page INTEGER NOT NULL, seed BLOB NOT NULL,
        revision INTEGER NOT NULL, present INTEGER NOT NULL, a BLOB NOT NULL);
    CREATE INDEX blocks_by_meter ON blocks (meter, channel, page);
    CREATE INDEX blocks_by_cohort ON blocks (cohort, channel, page);
    CREATE TABLE betas (id INTEGER PRIMARY KEY, beta BLOB NOT NULL);
    CREATE TABLE folds (
        id INTEGER PRIMARY KEY, cohort TEXT NOT NULL, channel INTEGER NOT NULL,
        page INTEGER NOT NULL, present INTEGER NOT NULL, record BLOB NOT NULL);
    CREATE INDEX folds_by_cohort ON folds (cohort, channel, page);
    CREATE TABLE tallies (
        cohort TEXT NOT NULL, channel INTEGER NOT NULL, page INTEGER NOT NULL, counts TEXT NOT NULL,
        corrections TEXT NOT NULL, PRIMARY KEY (cohort, channel, page)) WITHOUT ROWID;
    CREATE TABLE refusals (
        cause TEXT PRIMARY KEY, count INTEGER NOT NULL, latest INTEGER NOT NULL,
        detail TEXT NOT NULL);
    """
    + SERIES_SCHEMA
    + BILLING_SCHEMA
    + DIGEST_SCHEMA
    + GATEWAY_SCHEMA,
)

_REPAIR = "run `hushmeter gateway resend` to replace it, or restore the cloud from a backup"


class Store:
    """One connection, for one request."""

    def __init__(self, folder: Path, deployment: Deployment) -> None:
        self.deployment = deployment
        self.key_id = deployment.key_id
        self.db = sqlite3.connect(
            folder / STORE_FILE, isolation_level=None, check_same_thread=False
        )
        try:
            self.db.executescript(OPEN_SCRIPT + BLOCK_TUNING)
            STORE_FORMAT.check(self.db.execute(READ_HEADER).fetchone(), deployment)
        except BaseException as error:
            self.db.close()
            if isinstance(error, sqlite3.Error):
                raise STORE_FORMAT.unreadable(folder / STORE_FILE, error) from None
            raise

    @staticmethod
    def create(folder: Path, deployment: Deployment) -> None:
        with closing(sqlite3.connect(folder / STORE_FILE, isolation_level=None)) as db:
            db.executescript(BLOCK_TUNING + STORE_FORMAT.creation_script(deployment))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        with self.db:
            yield

    def channels(self) -> list[Channel]:
        return [Channel(*row) for row in self.db.execute("SELECT * FROM channels ORDER BY id")]

    def declare(self, channels: Iterable[Channel]) -> None:
        for new in undeclared(self.channels(), channels):
            row = (new.id, new.name, new.decimals, new.minimum, new.maximum)
            self.db.execute("INSERT INTO channels VALUES (?, ?, ?, ?, ?)", row)

    def cohorts(self, *, with_meters: bool) -> list[Cohort]:
        cohorts = []
        query = "SELECT cohort, count(DISTINCT meter) FROM seeds GROUP BY cohort"
        for name, size in self.db.execute(query).fetchall():
            meters = sorted(set(self.seed_owners(name).values())) if with_meters else []
            cohorts.append(Cohort(name, size, self.pages(name), meters))
        return cohorts

    def pages(self, cohort: str) -> list[int]:
        query = "SELECT page FROM pages WHERE cohort = ? ORDER BY page"
        return [page for (page,) in self.db.execute(query, (cohort,))]

    def seed_owners(self, cohort: str) -> dict[bytes, str]:
        return dict(self.db.execute("SELECT id, meter FROM seeds WHERE cohort = ?", (cohort,)))

    def sealed_seeds(self, seeds: Sequence[bytes]) -> list[SeedEntry]:
        entries = []
        for seed in seeds:
            query = "SELECT meter, record FROM seeds WHERE id = ?"
            for meter, record in self.db.execute(query, (seed,)):
                try:
                    sealed = unpack_record(self.key_id, seed + meter.encode(), record)
                except DamagedError:
                    raise FormatError(
                        f"the cloud's sealed seed of meter {meter} fails its checksum: {_REPAIR}"
                    ) from None
                entries.append(SeedEntry(seed, meter, sealed))
        return entries

    def holdings(self, meters: Sequence[str]) -> list[Holding]:
        query = f"""SELECT {HOLDING_COLUMNS} FROM blocks
                    WHERE meter IN (SELECT value FROM json_each(?))"""
        return [Holding(*row) for row in self.db.execute(query, (json.dumps(meters),))]

    def blocks(
        self, cohort: str, channel: int, pages: range, meters: set[str], *, with_beta: bool
    ) -> Iterator[Block]:
        """Every revision, in no order."""
        beta = "beta" if with_beta else "CASE WHEN betas.id IS NOT NULL THEN x'' END"
        for row in self.db.execute(
            f"""SELECT {HOLDING_COLUMNS}, a, {beta} FROM blocks LEFT JOIN betas USING (id)
                WHERE cohort = ? AND channel = ? AND page >= ? AND page < ?""",
            (cohort, channel, pages.start, pages.stop),
        ):
            if row[0] in meters:
                try:
                    yield block_from_row(self.key_id, row)
                except DamagedError:
                    raise self._damaged(f"record of meter {row[0]}", row[3]) from None

    def folds(self, cohort: str, channel: int, pages: range) -> Iterator[Fold]:
        """In the order of their arrival, which decides how late batches join."""
        for row in self.db.execute(
            f"""SELECT {FOLD_COLUMNS} FROM folds
                WHERE cohort = ? AND channel = ? AND page >= ? AND page < ? ORDER BY page, id""",
            (cohort, channel, pages.start, pages.stop),
        ):
            try:
                yield Fold.from_row(self.key_id, row)
            except DamagedError:
                raise self._damaged(f"fold of cohort {cohort}", row[2]) from None

    def tallies(self, cohort: str, channel: int, pages: range) -> list[Tally]:
        rows = self.db.execute(
            """SELECT page, counts, corrections FROM tallies
               WHERE cohort = ? AND channel = ? AND page >= ? AND page < ?""",
            (cohort, channel, pages.start, pages.stop),
        )
        return [Tally(cohort, channel, page, *map(json.loads, counts)) for page, *counts in rows]

    def extract(
        self, cohort: str, channels: Iterable[int], pages: range, with_beta: set[int]
    ) -> Records:
        meters = set(self.seed_owners(cohort).values())
        held = {
            channel: (
                list(self.blocks(cohort, channel, pages, meters, with_beta=channel in with_beta)),
                list(self.folds(cohort, channel, pages)),
                self.tallies(cohort, channel, pages),
            )
            for channel in channels
        }
        return Extract(self.deployment, self.channels(), held)

    def _damaged(self, what: str, page: int) -> FormatError:
        when = self.deployment.time_of(page * PAGE_SLOTS)
        return FormatError(f"the cloud's {what} from {when} fails its checksum: {_REPAIR}")
