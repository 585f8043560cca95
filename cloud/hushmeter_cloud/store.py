"""The cloud's store: fresh records and every label in SQLite, compacted records in segments."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from hushmeter_cloud.extract import ChannelExtract, Extract
from hushmeter_cloud.layers import REPAIR, Layers
from hushmeter_cloud.manifests import Place
from hushmeter_cloud.records import Records, Row
from hushmeter_cloud.sections import Roster, Section
from hushmeter_cloud.segment_reader import Segment, SegmentReader
from hushmeter_cloud.store_schema import STORE_FORMAT
from hushmeter_cloud.store_settings import Settings, read_settings, write_settings
from hushmeter_core.blocks import HOLDING_COLUMNS, Block, Holding
from hushmeter_core.catalogue import Cohort, SeedEntry
from hushmeter_core.channels import Channel, undeclared
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError
from hushmeter_core.folds import FOLD_COLUMNS, Fold
from hushmeter_core.handoff import Tally
from hushmeter_core.records import BLOCK_TUNING, DamagedError, unpack_record
from hushmeter_core.store_format import OPEN_SCRIPT, READ_HEADER

STORE_FILE = "cloud.db"
SEGMENTS_FOLDER = "segments"

_WITHIN = "channel = ? AND page >= ? AND page < ?"
_LISTED = "IN (SELECT value FROM json_each(?))"


class Store:
    """One connection, for one request. Read in a transaction: that keeps the segments in place."""

    def __init__(self, folder: Path, deployment: Deployment) -> None:
        self.folder = folder
        self.deployment = deployment
        self.key_id = deployment.key_id
        self._reader = SegmentReader(self.key_id)
        self._last_roster: tuple[str, Roster] | None = None
        self._writing = False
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
            shrinkable = "PRAGMA auto_vacuum = INCREMENTAL;"
            db.executescript(BLOCK_TUNING + shrinkable + STORE_FORMAT.creation_script(deployment))
            write_settings(db, deployment.key_id, Settings())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        """A write inside a write is part of it."""
        if write and self._writing:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        self._last_roster, self._writing = None, write
        try:
            with self.db:
                yield
        finally:
            self._writing = False

    def settings(self) -> Settings:
        return read_settings(self.db, self.key_id)

    def url_of(self, location: str) -> str:
        return location or str(self.folder.absolute() / SEGMENTS_FOLDER)

    def channels(self) -> list[Channel]:
        return [Channel(*row) for row in self.db.execute("SELECT * FROM channels ORDER BY id")]

    def channel_ids(self) -> list[int]:
        return [number for (number,) in self.db.execute("SELECT id FROM channels ORDER BY id")]

    def declare(self, channels: Iterable[Channel]) -> None:
        for new in undeclared(self.channels(), channels):
            row = (new.id, new.name, new.decimals, new.minimum, new.maximum)
            self.db.execute("INSERT INTO channels VALUES (?, ?, ?, ?, ?)", row)

    def cohorts(self, *, with_meters: bool) -> list[Cohort]:
        """A size counts all that were ever in the cohort."""
        cohorts = []
        query = """SELECT moves.cohort, count(DISTINCT meter) FROM moves CROSS JOIN seeds
                   USING (meter) WHERE moves.cohort != seeds.cohort GROUP BY moves.cohort"""
        moved_in = dict(self.db.execute(query))
        for name, size in self.db.execute("SELECT * FROM cohort_sizes ORDER BY cohort").fetchall():
            meters = sorted(set(self.seed_owners(name).values())) if with_meters else []
            if size := size + moved_in.get(name, 0):
                cohorts.append(Cohort(name, size, self.pages(name), meters))
        return cohorts

    def pages(self, cohort: str) -> list[int]:
        query = "SELECT page FROM pages WHERE cohort = ? ORDER BY page"
        return [page for (page,) in self.db.execute(query, (cohort,))]

    def seed_owners(self, cohort: str) -> dict[bytes, str]:
        """With those of meters that have moved in or out."""
        return dict(self.db.execute("SELECT id, meter FROM members WHERE cohort = ?", (cohort,)))

    def sealed_seeds(self, seeds: Sequence[bytes]) -> list[SeedEntry]:
        entries = []
        for seed in seeds:
            query = "SELECT meter, record FROM seeds WHERE id = ?"
            for meter, record in self.db.execute(query, (seed,)):
                try:
                    sealed = unpack_record(self.key_id, seed + meter.encode(), record)
                except DamagedError:
                    raise FormatError(
                        f"the cloud's sealed seed of meter {meter} fails its checksum: {REPAIR}"
                    ) from None
                entries.append(SeedEntry(seed, meter, sealed))
        return entries

    def erased(self) -> set[str]:
        return {meter for (meter,) in self.db.execute("SELECT meter FROM erased")}

    def holdings(self, meters: Sequence[str]) -> list[Holding]:
        """One for each meter, channel, page, seed and revision. No segment is read."""
        if not self.db.in_transaction:
            with self.transaction(write=False):
                return self.holdings(meters)
        wanted, listed = set(meters), (json.dumps(meters),)
        rows = self.db.execute(
            f"SELECT {HOLDING_COLUMNS} FROM blocks WHERE meter {_LISTED}", listed
        )
        found = [Holding(*row) for row in rows]
        places = self.db.execute(
            f"""SELECT cohort, channel, min(page), max(page) + 1 FROM sections
                WHERE cohort IN (SELECT cohort FROM seeds WHERE meter {_LISTED}
                                 UNION SELECT cohort FROM moves WHERE meter {_LISTED})
                GROUP BY cohort, channel""",
            listed * 2,
        ).fetchall()
        for cohort, channel, first, end in places:
            for section in self.sections(cohort, channel, range(first, end)):
                found += [b.holding for b in section.block_labels() if b.holding.meter in wanted]
        return _united(found) if places else found

    def blocks(
        self, cohort: str, channel: int, pages: range, meters: set[str], *, with_beta: bool
    ) -> Iterator[Block]:
        """Every revision, in no order."""
        rows = self.block_rows(cohort, channel, pages, with_beta=with_beta)
        sections = self.sections(cohort, channel, pages)
        return self.layers().blocks(rows, sections, meters, with_beta=with_beta)

    def folds(self, cohort: str, channel: int, pages: range) -> Iterator[Fold]:
        """In the order of their arrival. Compacted labhe folds come without their betas."""
        rows = self.fold_rows(cohort, channel, pages)
        return self.layers().folds(rows, self.sections(cohort, channel, pages))

    def tallies(self, cohort: str, channel: int, pages: range) -> list[Tally]:
        rows = self.db.execute(
            f"SELECT page, counts, corrections FROM tallies WHERE cohort = ? AND {_WITHIN}",
            (cohort, channel, pages.start, pages.stop),
        )
        return [Tally(cohort, channel, page, *map(json.loads, counts)) for page, *counts in rows]

    def extract(
        self, cohort: str, channels: Iterable[int], pages: range, with_beta: set[int]
    ) -> Records:
        """Its segments stay in place for as long as this store's transaction lasts."""
        by_channel = {
            channel: ChannelExtract(
                list(self.block_rows(cohort, channel, pages, with_beta=channel in with_beta)),
                list(self.fold_rows(cohort, channel, pages)),
                self.tallies(cohort, channel, pages),
                self.sections(cohort, channel, pages),
                channel in with_beta,
            )
            for channel in channels
        }
        return Extract(self.layers(), self.channels(), cohort, pages, by_channel)

    def layers(self) -> Layers:
        return Layers(self.deployment, self.settings().betas_from)

    def block_rows(
        self,
        cohort: str,
        channel: int,
        pages: range,
        *,
        with_beta: bool,
        few: Sequence[str] | None = None,
    ) -> Iterable[Row]:
        """Fresh rows. Those of a `few` meters cost the same however large their cohort is."""
        beta = "beta" if with_beta else "CASE WHEN betas.id IS NOT NULL THEN x'' END"
        whose, who = (
            ("cohort = ?", cohort) if few is None else (f"meter {_LISTED}", json.dumps(few))
        )
        return self.db.execute(
            f"""SELECT {HOLDING_COLUMNS}, a, {beta} FROM blocks LEFT JOIN betas USING (id)
                WHERE {whose} AND {_WITHIN}""",
            (who, channel, pages.start, pages.stop),
        )

    def fold_rows(self, cohort: str, channel: int, pages: range) -> Iterable[Row]:
        return self.db.execute(
            f"SELECT {FOLD_COLUMNS} FROM folds WHERE cohort = ? AND {_WITHIN} ORDER BY page, id",
            (cohort, channel, pages.start, pages.stop),
        )

    def sections(self, cohort: str, channel: int, pages: range) -> list[Section]:
        # The outer join makes a section whose segment is unknown an error, and not an absence.
        rows = self.db.execute(
            f"""SELECT page, location, name, first_row, manifest
                FROM sections LEFT JOIN segments ON segments.id = segment
                WHERE cohort = ? AND {_WITHIN} ORDER BY page""",
            (cohort, channel, pages.start, pages.stop),
        ).fetchall()
        roster = self._roster(cohort) if rows else {}
        urls = {location: self.url_of(location) for location in {row[1] for row in rows}}
        return [
            Section(
                self.key_id,
                Place(cohort, channel, page),
                Segment(urls[location], name),
                first_row,
                manifest,
                roster,
                self._reader,
            )
            for page, location, name, first_row, manifest in rows
        ]

    def _roster(self, cohort: str) -> Roster:
        if not (self.db.in_transaction and self._last_roster and self._last_roster[0] == cohort):
            query = "SELECT number, id, meter, meter IN (SELECT meter FROM erased) FROM members"
            rows = self.db.execute(f"{query} WHERE cohort = ?", (cohort,))
            roster = {n: None if erased else (seed, meter) for n, seed, meter, erased in rows}
            self._last_roster = (cohort, roster)
        return self._last_roster[1]


def _united(holdings: Iterable[Holding]) -> list[Holding]:
    """A fresh row may add to a compacted block, or repeat it."""
    united: dict[tuple[bytes, int, int, int], Holding] = {}
    for holding in holdings:
        key = (holding.seed, holding.channel, holding.page, holding.revision)
        if known := united.get(key):
            holding = replace(holding, present=holding.present | known.present)
        united[key] = holding
    return list(united.values())
