"""Each home's key, taken from the roster and never from whoever asks."""

from collections.abc import Iterable
from typing import NamedTuple

from hushmeter_cloud.store import Store
from hushmeter_core.multikey.bcp import PublicKey
from hushmeter_core.multikey.petitions import Obstacle

_SCHEMA = "CREATE TABLE IF NOT EXISTS imported_seeds (seed BLOB PRIMARY KEY) WITHOUT ROWID"


class HomeKey(NamedTuple):
    seed: bytes
    key: PublicKey  # its proof was checked as it joined the roster
    gateway: str
    imported: bool


def note_imported(store: Store, seed: bytes) -> None:
    store.db.execute(_SCHEMA)
    store.db.execute("INSERT OR IGNORE INTO imported_seeds VALUES (?)", (seed,))


def home_keys(
    store: Store, meters: Iterable[str]
) -> tuple[dict[str, HomeKey], dict[str, Obstacle]]:
    """Those that have a key, and why the others have none.

    A meter that ever had firmware is that firmware: an import of its past must not stand in for it.
    """
    parameters, erased = store.deployment.parameters, store.erased()
    listed = store.db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'imported_seeds'")
    imported = "id IN (SELECT seed FROM imported_seeds)" if listed.fetchall() else "0"
    query = f"""SELECT id, {imported} AS imported, retired_at IS NOT NULL AS retired, gateway
                FROM seeds JOIN owners ON kind = 'meter' AND name = meter
                WHERE meter = ? ORDER BY imported, retired, number DESC LIMIT 1"""
    keys, obstacles = dict[str, HomeKey](), dict[str, Obstacle]()
    for meter in meters:
        rows = [] if meter in erased else store.db.execute(query, (meter,)).fetchall()
        obstacles[meter] = Obstacle.REVOKED if rows else Obstacle.ERASED
        for seed, is_imported, retired, gateway in rows:
            if not retired:
                (entry,) = store.sealed_seeds([seed])
                key = parameters.key(entry.sealed[: parameters.group.width])
                keys[meter] = HomeKey(seed, key, gateway, bool(is_imported))
                del obstacles[meter]
    return keys, obstacles
