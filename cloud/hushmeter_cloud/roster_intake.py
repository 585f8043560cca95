"""Stores a gateway's sealed seeds, and says what the blocks under each must fit."""

from collections.abc import Iterable
from typing import NamedTuple

from hushmeter_cloud.moves import placements
from hushmeter_cloud.multikey.home_keys import note_imported
from hushmeter_cloud.seed_keys import later_keys, note_key
from hushmeter_cloud.store import Store
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.handoff import RosterEntry
from hushmeter_core.moves import Placement
from hushmeter_core.records import DamagedError, pack_record, unpack_record
from hushmeter_core.sealing import is_well_sealed

Faults = dict[tuple[bytes, bytes], str]  # the cause, by seed and sealed form


class KnownSeed(NamedTuple):
    retired_at: int | None
    erased: bool  # its meter
    placement: Placement
    public: MasterPublic


def find_faults(store: Store, roster: Iterable[RosterEntry]) -> Faults:
    """Proofs take long to check, so this needs no lock, and passes over what is stored."""
    public, faults = store.deployment.public, Faults()
    for entry in roster:
        stored = _stored_enrolment(store, entry) if store.deployment.engine == "multikey" else None
        if stored == entry.sealed:
            continue
        if not is_well_sealed(public, entry.seed, entry.sealed):
            faults[entry.seed, entry.sealed] = "invalid content"
        # Whoever makes a key can prove it for any seed id, so the first key stands.
        elif stored and _key(store, stored) != _key(store, entry.sealed):
            faults[entry.seed, entry.sealed] = "duplicate seed"
    return faults


def _key(store: Store, enrolment: bytes) -> bytes:
    return enrolment[: store.deployment.parameters.group.width]


def _stored_enrolment(store: Store, entry: RosterEntry) -> bytes | None:
    """None if it is new or damaged."""
    row = store.db.execute("SELECT record FROM seeds WHERE id = ?", (entry.seed,)).fetchone()
    try:
        return row and unpack_record(store.key_id, entry.seed + entry.meter.encode(), row[0])
    except DamagedError:
        return None


def add_seed(store: Store, entry: RosterEntry, faults: Faults) -> str | None:
    """Return the cause, if the seed is refused."""
    known = store.db.execute(
        "SELECT id = ?1 AND meter != ?2, cohort != ?3 FROM seeds WHERE id = ?1 OR meter = ?2",
        (entry.seed, entry.meter, entry.cohort),
    ).fetchall()
    if any(duplicate for duplicate, _ in known):
        return "duplicate seed"
    if any(elsewhere for _, elsewhere in known):
        return "meter in another cohort"
    if cause := faults.get((entry.seed, entry.sealed)):
        return cause
    # The record is written again so that a resend mends it. A retirement is for good.
    record = pack_record(store.key_id, entry.seed + entry.meter.encode(), entry.sealed)
    store.db.execute(
        """INSERT INTO seeds VALUES (NULL, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
           SET retired_at = coalesce(retired_at, excluded.retired_at), record = excluded.record""",
        (entry.seed, entry.meter, entry.cohort, entry.roster_version, entry.retired_at, record),
    )
    note_key(store, entry.seed, entry.key)
    if entry.imported and store.deployment.engine == "multikey":
        note_imported(store, entry.seed)
    if not known:
        count = """INSERT INTO cohort_sizes VALUES (?, 1)
                   ON CONFLICT DO UPDATE SET meters = meters + 1"""
        store.db.execute(count, (entry.cohort,))
    return None


def find_seed(store: Store, seed: bytes, meter: str) -> KnownSeed | None:
    query = """SELECT retired_at, meter IN (SELECT meter FROM erased), cohort,
                      meter IN (SELECT meter FROM moves) FROM seeds WHERE id = ? AND meter = ?"""
    if not (row := store.db.execute(query, (seed, meter)).fetchone()):
        return None
    retired_at, erased, first, moved = row
    placement = placements(store, [meter])[meter] if moved else Placement(first)
    key = later_keys(store, [seed]).get(seed, 0)
    return KnownSeed(retired_at, bool(erased), placement, store.deployment.key(key))
