"""The gateway's SQLite store. Several processes may share it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, Self

import msgspec

from hushmeter_core.deployment import FILE_NAME, Deployment, MasterPublic
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.handoff import FIRST_GATEWAY
from hushmeter_core.records import BLOCK_TUNING
from hushmeter_core.store_format import OPEN_SCRIPT, READ_HEADER, StoreFormat
from hushmeter_gateway.multikey.schema import SCHEMA as MULTIKEY_SCHEMA

STORE_FILE = "gateway.db"

# Sets of slots (present, unfolded, unsent, ...) are integers with a bit per slot of the page.
# A block's slots are `unfolded` while they wait, and `folded` until a correction replaces them.
# A cohort's `changes` rises with its readings, seeds and provisioned meters.
# The `cohort` of a meter and of its seeds is its first one; `moves` has the rest.
# A meter's `root` and `serial` name the link keys that it uses, and `offers` those of newer blobs.
# Key columns come first in a table WITHOUT ROWID, or SQLite 3.40's integrity check finds NULLs.
# A seed's `key` is the id of its master key, or NULL for the first.
STORE_FORMAT = StoreFormat(
    "gateway",
    1,
    """
    CREATE TABLE settings (document TEXT NOT NULL);
    CREATE TABLE epoch (number INTEGER NOT NULL);
    INSERT INTO epoch VALUES (0);
    CREATE TABLE journal (
        id INTEGER PRIMARY KEY, readings INTEGER NOT NULL, record BLOB NOT NULL,
        heard INTEGER NOT NULL);
    CREATE TABLE channels (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
        decimals INTEGER NOT NULL, minimum INTEGER NOT NULL, maximum INTEGER NOT NULL);
    CREATE TABLE cohorts (
        name TEXT PRIMARY KEY, roster_version INTEGER NOT NULL DEFAULT 0,
        changes INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE meters (
        name TEXT PRIMARY KEY, cohort TEXT NOT NULL, link_id BLOB UNIQUE,
        root INTEGER NOT NULL DEFAULT 0, serial INTEGER NOT NULL DEFAULT 0, profile TEXT,
        revoked INTEGER NOT NULL DEFAULT 0, moved INTEGER NOT NULL DEFAULT 0,
        heard INTEGER NOT NULL DEFAULT 0, live INTEGER NOT NULL DEFAULT 0,
        generation INTEGER NOT NULL DEFAULT 0, out_of_range INTEGER NOT NULL DEFAULT 0,
        dropped INTEGER NOT NULL DEFAULT 0, refused INTEGER NOT NULL DEFAULT 0);
    CREATE INDEX meters_by_cohort ON meters (cohort);
    CREATE TABLE offers (
        meter TEXT NOT NULL, serial INTEGER NOT NULL, root INTEGER NOT NULL,
        PRIMARY KEY (meter, serial)) WITHOUT ROWID;
    CREATE TABLE revoked_links (link_id BLOB PRIMARY KEY, meter TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE moves (
        meter TEXT NOT NULL, number INTEGER NOT NULL, page INTEGER NOT NULL, cohort TEXT NOT NULL,
        sent INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (meter, number)) WITHOUT ROWID;
    CREATE INDEX moves_by_cohort ON moves (cohort);
    CREATE INDEX unsent_moves ON moves (sent) WHERE NOT sent;
    CREATE TABLE seeds (
        id BLOB PRIMARY KEY, meter TEXT NOT NULL, cohort TEXT NOT NULL, origin TEXT NOT NULL,
        roster_version INTEGER NOT NULL, mark INTEGER NOT NULL DEFAULT 0,
        retired INTEGER NOT NULL DEFAULT 0, sent INTEGER NOT NULL DEFAULT 0, key BLOB,
        heard INTEGER NOT NULL DEFAULT 0);
    CREATE INDEX seeds_by_meter ON seeds (meter);
    CREATE INDEX unsent_seeds ON seeds (sent) WHERE NOT sent;
    CREATE TABLE sealed_seeds (id BLOB PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE blocks (
        id INTEGER PRIMARY KEY, meter TEXT NOT NULL, cohort TEXT NOT NULL,
        channel INTEGER NOT NULL, page INTEGER NOT NULL, seed BLOB NOT NULL,
        revision INTEGER NOT NULL, present INTEGER NOT NULL, unfolded INTEGER NOT NULL,
        folded INTEGER NOT NULL, released INTEGER NOT NULL, unsent INTEGER NOT NULL,
        touched INTEGER NOT NULL);
    CREATE INDEX blocks_by_meter ON blocks (meter, page);
    CREATE INDEX blocks_by_cohort ON blocks (cohort, page);
    CREATE INDEX unsent_blocks ON blocks (id) WHERE unsent != 0;
    CREATE TABLE ciphertexts (id INTEGER PRIMARY KEY, a BLOB NOT NULL, beta BLOB);
    CREATE TABLE pages (
        cohort TEXT NOT NULL, page INTEGER NOT NULL, closed INTEGER NOT NULL DEFAULT 0,
        waiting INTEGER NOT NULL, untallied INTEGER NOT NULL DEFAULT 1,
        PRIMARY KEY (cohort, page)) WITHOUT ROWID;
    CREATE INDEX waiting_pages ON pages (cohort, page) WHERE waiting != 0;
    CREATE INDEX untallied_pages ON pages (cohort, page) WHERE untallied != 0;
    CREATE TABLE folds (
        id INTEGER PRIMARY KEY AUTOINCREMENT, cohort TEXT NOT NULL, channel INTEGER NOT NULL,
        page INTEGER NOT NULL, present INTEGER NOT NULL, sent INTEGER NOT NULL DEFAULT 0,
        touched INTEGER NOT NULL, record BLOB NOT NULL);
    CREATE INDEX unsent_folds ON folds (id) WHERE NOT sent;
    CREATE TABLE rejections (
        cause TEXT PRIMARY KEY, count INTEGER NOT NULL, latest INTEGER NOT NULL,
        detail TEXT NOT NULL);
    """,
)

Forward = Literal["all", "totals"]


class Loss(msgspec.Struct, frozen=True):
    """What a restored cloud lacks and the gateway had dropped: at most so much, in these pages."""

    last_serial: int  # of the receipts that the cloud forgot
    noticed: int
    values: int
    first_page: int
    last_page: int


class Settings(msgspec.Struct, frozen=True):
    min_cohort: int
    forward: Forward = "all"
    clock_confirmed_until: int = 0
    name: str = FIRST_GATEWAY
    receipted: int = 0  # the highest serial of the cloud's receipts
    losses: tuple[Loss, ...] = ()


class Store:
    """One connection, for one thread at a time."""

    def __init__(self, folder: Path) -> None:
        if not folder.exists():
            raise InputError(
                f"the gateway is not in the home {folder.parent}: run this on the gateway's host"
            )
        if not (folder / STORE_FILE).is_file() or not (folder / FILE_NAME).is_file():
            raise InputError(f"{folder} is not a gateway's folder: run `hushmeter init` first")
        self.folder = folder
        self._document = (folder / FILE_NAME).read_bytes()
        self.deployment = Deployment.from_json(self._document)
        self.key_id = self.deployment.key_id
        self.db = sqlite3.connect(
            folder / STORE_FILE, isolation_level=None, check_same_thread=False
        )
        try:
            self.db.executescript(OPEN_SCRIPT + BLOCK_TUNING)
            STORE_FORMAT.check(self.db.execute(READ_HEADER).fetchone(), self.deployment)
        except BaseException as error:
            self.db.close()
            if isinstance(error, sqlite3.Error):
                raise STORE_FORMAT.unreadable(folder / STORE_FILE, error) from None
            raise

    @staticmethod
    def create(folder: Path, deployment: Deployment, settings: Settings) -> None:
        (folder / FILE_NAME).write_bytes(deployment.to_json())
        with closing(sqlite3.connect(folder / STORE_FILE, isolation_level=None)) as db:
            db.executescript(BLOCK_TUNING + STORE_FORMAT.creation_script(deployment))
            db.executescript(MULTIKEY_SCHEMA if deployment.engine == "multikey" else "")
            db.execute("INSERT INTO settings VALUES (?)", (msgspec.json.encode(settings).decode(),))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        with self.db:
            yield

    def public_key(self, key_id: bytes | None) -> MasterPublic:
        """None is the first. One that was accepted since this store was opened is found too."""
        if key_id and all(key.key_id != key_id for key in self.deployment.keys):
            document = (self.folder / FILE_NAME).read_bytes()
            if document != self._document:
                self._document, newer = document, Deployment.from_json(document)
                if newer.key_id == self.key_id:
                    self.deployment = newer
        return self.deployment.key(self.deployment.number_of(key_id) if key_id else 0)

    def epoch(self) -> int:
        return int(self.db.execute("SELECT number FROM epoch").fetchone()[0])

    def advance_epoch(self) -> int:
        """Tell other writers that what they remember of readings and seeds is out of date."""
        self.db.execute("UPDATE epoch SET number = number + 1")
        return self.epoch()

    def settings(self) -> Settings:
        (document,) = self.db.execute("SELECT document FROM settings").fetchone()
        try:
            return msgspec.json.decode(document, type=Settings)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, TypeError):
            raise FormatError(
                f"the settings in {self.folder / STORE_FILE} are damaged: restore it from a backup"
            ) from None

    def change_settings(self, **changes: object) -> None:
        settings = msgspec.structs.replace(self.settings(), **changes)
        self.db.execute(
            "UPDATE settings SET document = ?", (msgspec.json.encode(settings).decode(),)
        )

    def count_rejection(self, cause: str, detail: str, count: int = 1) -> None:
        self.db.execute(
            """INSERT INTO rejections VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET count = count + excluded.count, latest = excluded.latest,
                   detail = excluded.detail""",
            (cause, count, int(time.time()), detail),
        )
