"""Channels, meters, and each cohort's versioned roster of sealed seeds."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from hushmeter_core.channels import Channel, undeclared
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import InputError
from hushmeter_core.frames import Status
from hushmeter_core.moves import Placement
from hushmeter_core.names import checked_name
from hushmeter_core.records import pack_record
from hushmeter_core.seeds import SealedSeed
from hushmeter_gateway.moves import placement
from hushmeter_gateway.store import Store

DEFAULT_COHORT = "all"

_HEARD_STEP = 60  # seconds


class Origin(StrEnum):
    """Who made a seed. A meter has one current seed of each origin."""

    FIRMWARE = "firmware"
    IMPORT = "import"


@dataclass(frozen=True)
class Meter:
    name: str
    placement: Placement
    link_id: bytes | None
    generation: int
    live: bool = False  # it has enrolled a seed in real time, and not in a replay
    revoked: bool = False


@dataclass(frozen=True)
class KnownSeed:
    meter: str
    origin: str
    mark: int
    retired: bool
    key: bytes | None  # the id of its master key, if not the first


class Registry:
    """Every change must run inside a transaction of the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db

    def channels(self) -> list[Channel]:
        return [Channel(*row) for row in self._db.execute("SELECT * FROM channels ORDER BY id")]

    def declare(self, channels: Iterable[Channel]) -> None:
        self._db.executemany(
            "INSERT INTO channels VALUES (?, ?, ?, ?, ?)",
            [
                (new.id, new.name, new.decimals, new.minimum, new.maximum)
                for new in undeclared(self.channels(), channels)
            ],
        )

    def meter(self, name: str) -> Meter | None:
        row = self._db.execute(
            "SELECT cohort, moved, link_id, generation, live, revoked FROM meters WHERE name = ?",
            (name,),
        ).fetchone()
        return Meter(name, placement(self._store, name, *row[:2]), *row[2:]) if row else None

    def require(self, name: str) -> Meter:
        if (meter := self.meter(checked_name("meter", name))) is None:
            raise InputError(f"this gateway has no meter {name}: `hushmeter meter list` lists them")
        return meter

    def placement_for(self, name: str, cohort: str | None) -> Placement:
        """A new meter joins `cohort`, or `all`. For a known one it must be one of its own."""
        known = self.meter(name)
        if known is None:
            return Placement(DEFAULT_COHORT if cohort is None else checked_name("cohort", cohort))
        own = known.placement.cohorts()
        if cohort not in (None, known.placement.first, *own):
            raise InputError(
                f"meter {name} is in cohort {own[-1]}, not {cohort}, and cohorts must stay "
                f"disjoint: give {own[-1]}, or no cohort, or first run `hushmeter meter move`"
            )
        return known.placement

    def add_meter(self, name: str, cohort: str | None) -> Meter:
        first = self.placement_for(checked_name("meter", name), cohort).first
        self._db.execute("INSERT OR IGNORE INTO cohorts (name) VALUES (?)", (first,))
        self._db.execute("INSERT OR IGNORE INTO meters (name, cohort) VALUES (?, ?)", (name, first))
        return self.require(name)

    def note_change(self, meter: Meter, *, of_roster: bool = False) -> None:
        self._db.executemany(
            """UPDATE cohorts SET changes = changes + 1, roster_version = roster_version + ?
               WHERE name = ?""",
            [(of_roster, cohort) for cohort in meter.placement.cohorts()],
        )

    def note_live(self, meter: Meter) -> None:
        self._db.execute("UPDATE meters SET live = 1 WHERE name = ?", (meter.name,))

    def note_hello(self, meter: Meter, out_of_range: int, dropped: int, refused: int) -> None:
        self._db.execute(
            """UPDATE meters SET out_of_range = ?1, dropped = ?2, refused = ?3, heard = ?4
               WHERE name = ?5
               AND ((out_of_range, dropped, refused) != (?1, ?2, ?3) OR abs(heard - ?4) >= ?6)""",
            (out_of_range, dropped, refused, int(time.time()), meter.name, _HEARD_STEP),
        )

    def seed(self, seed_id: bytes) -> KnownSeed | None:
        row = self._db.execute(
            "SELECT meter, origin, mark, retired, key FROM seeds WHERE id = ?", (seed_id,)
        ).fetchone()
        return KnownSeed(*row) if row else None

    def firmware_seed(self, meter: str, seed_id: bytes) -> KnownSeed | None:
        seed = self.seed(seed_id)
        return seed if seed and (seed.meter, seed.origin) == (meter, Origin.FIRMWARE) else None

    def later_keys(self, seeds: Iterable[bytes]) -> dict[bytes, MasterPublic]:
        """The master keys of those that are not under the first."""
        query = "SELECT key FROM seeds WHERE id = ? AND key IS NOT NULL"
        return {
            seed: self._store.public_key(key_id)
            for seed in seeds
            for (key_id,) in self._db.execute(query, (seed,))
        }

    def enrol(
        self,
        meter: Meter,
        sealed: SealedSeed,
        key_id: bytes,
        origin: Origin,
        generation: int | None = None,
    ) -> Status:
        """Put a seed on its cohort's roster, retiring the meter's last one of that origin."""
        key = None if key_id == self._store.key_id else key_id
        if known := self.seed(sealed.id):
            if (known.meter, known.origin, known.key) != (meter.name, origin, key):
                return Status.DUPLICATE
            return Status.RETIRED if known.retired else Status.STORED
        if origin is Origin.FIRMWARE:
            if generation != meter.generation:
                return Status.STALE
            self._db.execute(
                "UPDATE meters SET generation = generation + 1 WHERE name = ?", (meter.name,)
            )
        self.retire(meter, origin)
        self.note_change(meter, of_roster=True)
        cohort = meter.placement.first
        self._db.execute(
            """INSERT INTO seeds (id, meter, cohort, origin, roster_version, key)
               VALUES (?, ?, ?, ?, ?, ?)""",
            (sealed.id, meter.name, cohort, origin, self.roster_version(cohort), key),
        )
        record = pack_record(self._store.key_id, sealed.id + meter.name.encode(), sealed.data)
        self._db.execute("INSERT INTO sealed_seeds VALUES (?, ?)", (sealed.id, record))
        return Status.STORED

    def retire(self, meter: Meter, origin: Origin) -> None:
        self._db.execute(
            "UPDATE seeds SET retired = 1, sent = 0 WHERE meter = ? AND origin = ? AND NOT retired",
            (meter.name, origin),
        )

    def roster_version(self, cohort: str) -> int:
        query = "SELECT roster_version FROM cohorts WHERE name = ?"
        return int(self._db.execute(query, (cohort,)).fetchone()[0])

    def firmware_marks(self, cohort: str, page: int) -> dict[str, int]:
        """For each provisioned meter that is in the cohort then, one past its last slot so far."""
        rows = self._db.execute(
            """SELECT name, cohort, moved, coalesce(
                   (SELECT mark FROM seeds WHERE meter = name AND origin = ?1 AND NOT retired), 0)
               FROM meters WHERE link_id IS NOT NULL
               AND (cohort = ?2 OR name IN (SELECT meter FROM moves WHERE cohort = ?2))""",
            (Origin.FIRMWARE, cohort),
        )
        return {
            name: mark
            for name, first, moved, mark in rows
            if not moved or placement(self._store, name, first, moved).at(page) == cohort
        }
