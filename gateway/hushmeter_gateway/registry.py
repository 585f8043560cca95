"""Channels, meters, and each cohort's versioned roster of sealed seeds."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from hushmeter_core.channels import Channel, undeclared
from hushmeter_core.errors import InputError
from hushmeter_core.frames import Status
from hushmeter_core.names import checked_name
from hushmeter_core.records import pack_record
from hushmeter_core.seeds import SealedSeed
from hushmeter_gateway.store import Store

DEFAULT_COHORT = "all"


class Origin(StrEnum):
    """Who made a seed. A meter has one current seed of each origin."""

    FIRMWARE = "firmware"
    IMPORT = "import"


@dataclass(frozen=True)
class Meter:
    name: str
    cohort: str
    link_id: bytes | None
    generation: int
    live: bool = False  # it has enrolled a seed in real time, and not in a replay


@dataclass(frozen=True)
class KnownSeed:
    meter: str
    origin: str
    mark: int
    retired: bool


def link_tag(gateway: str) -> bytes:
    """The last two bytes of a gateway's link ids, by which others on its broker pass them over."""
    return hashlib.sha256(gateway.encode()).digest()[:2]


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
        return self._meter("name", name)

    def cohort_for(self, name: str, cohort: str | None) -> str:
        """Where no cohort is given, a known meter keeps its own and a new one joins `all`."""
        known = self.meter(name)
        if known is None:
            return DEFAULT_COHORT if cohort is None else checked_name("cohort", cohort)
        if cohort not in (None, known.cohort):
            raise InputError(
                f"meter {name} is in cohort {known.cohort}, not {cohort}, and cohorts must stay "
                f"disjoint: give {known.cohort}, or no cohort"
            )
        return known.cohort

    def add_meter(self, name: str, cohort: str | None) -> Meter:
        cohort = self.cohort_for(checked_name("meter", name), cohort)
        self._db.execute("INSERT OR IGNORE INTO cohorts (name) VALUES (?)", (cohort,))
        self._db.execute(
            "INSERT OR IGNORE INTO meters (name, cohort) VALUES (?, ?)", (name, cohort)
        )
        return self.meter(name) or Meter(name, cohort, None, 0)

    def link_id(self, meter: Meter) -> bytes:
        """The id under which the meter's firmware appears on the broker, made on first use."""
        if meter.link_id:
            return meter.link_id
        tag = link_tag(self._store.settings().name)
        while self._meter("link_id", link_id := secrets.token_bytes(6) + tag):
            pass
        self._db.execute("UPDATE cohorts SET changes = changes + 1 WHERE name = ?", (meter.cohort,))
        self._db.execute("UPDATE meters SET link_id = ? WHERE name = ?", (link_id, meter.name))
        return link_id

    def note_live(self, meter: Meter) -> None:
        self._db.execute("UPDATE meters SET live = 1 WHERE name = ?", (meter.name,))

    def note_counts(self, meter: Meter, out_of_range: int, dropped: int, refused: int) -> None:
        self._db.execute(
            """UPDATE meters SET out_of_range = ?1, dropped = ?2, refused = ?3
               WHERE name = ?4 AND (out_of_range, dropped, refused) != (?1, ?2, ?3)""",
            (out_of_range, dropped, refused, meter.name),
        )

    def seed(self, seed_id: bytes) -> KnownSeed | None:
        row = self._db.execute(
            "SELECT meter, origin, mark, retired FROM seeds WHERE id = ?", (seed_id,)
        ).fetchone()
        return KnownSeed(*row) if row else None

    def firmware_seed(self, meter: str, seed_id: bytes) -> KnownSeed | None:
        seed = self.seed(seed_id)
        return seed if seed and (seed.meter, seed.origin) == (meter, Origin.FIRMWARE) else None

    def enrol(
        self, meter: Meter, sealed: SealedSeed, origin: Origin, generation: int | None = None
    ) -> Status:
        """Put a seed on its cohort's roster, retiring the meter's last one of that origin."""
        if known := self.seed(sealed.id):
            if (known.meter, known.origin) != (meter.name, origin):
                return Status.DUPLICATE
            return Status.RETIRED if known.retired else Status.STORED
        if origin is Origin.FIRMWARE:
            if generation != meter.generation:
                return Status.STALE
            self._db.execute(
                "UPDATE meters SET generation = generation + 1 WHERE name = ?", (meter.name,)
            )
        self._db.execute(
            "UPDATE seeds SET retired = 1, sent = 0 WHERE meter = ? AND origin = ? AND NOT retired",
            (meter.name, origin),
        )
        self._db.execute(
            """UPDATE cohorts SET roster_version = roster_version + 1, changes = changes + 1
               WHERE name = ?""",
            (meter.cohort,),
        )
        self._db.execute(
            "INSERT INTO seeds (id, meter, cohort, origin, roster_version) VALUES (?, ?, ?, ?, ?)",
            (sealed.id, meter.name, meter.cohort, origin, self.roster_version(meter.cohort)),
        )
        record = pack_record(self._store.key_id, sealed.id + meter.name.encode(), sealed.data)
        self._db.execute("INSERT INTO sealed_seeds VALUES (?, ?)", (sealed.id, record))
        return Status.STORED

    def roster_version(self, cohort: str) -> int:
        query = "SELECT roster_version FROM cohorts WHERE name = ?"
        return int(self._db.execute(query, (cohort,)).fetchone()[0])

    def firmware_marks(self, cohort: str) -> dict[str, int]:
        """For each provisioned meter of a cohort, one past the last slot that it has reported."""
        return dict(
            self._db.execute(
                """SELECT name, coalesce((SELECT mark FROM seeds WHERE meter = name AND origin = ?
                                          AND NOT retired), 0)
                   FROM meters WHERE cohort = ? AND link_id IS NOT NULL""",
                (Origin.FIRMWARE, cohort),
            )
        )

    def _meter(self, column: str, value: object) -> Meter | None:
        row = self._db.execute(
            f"SELECT name, cohort, link_id, generation, live FROM meters WHERE {column} = ?",
            (value,),
        ).fetchone()
        return Meter(*row) if row else None
