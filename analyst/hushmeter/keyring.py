"""The seeds that the analyst has unsealed. Unsealing is slow, so they are kept.

Each is stored encrypted under its master secret, so that a passphrase on that protects them too.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hushmeter.client import CloudClient
from hushmeter.masters import Masters
from hushmeter.private_files import open_private_store
from hushmeter_core.catalogue import SeedEntry
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import HushmeterError, InconsistentError
from hushmeter_core.master import MasterKey
from hushmeter_core.seeds import SealedSeed, Seed
from hushmeter_core.store_format import StoreFormat

CACHE_FILE = "seeds.db"
_SEEDS_IN_MEMORY = 1 << 18

_FORMAT = StoreFormat(
    "seed cache",
    1,
    """CREATE TABLE seeds (
           id BLOB PRIMARY KEY, key INTEGER NOT NULL, secret BLOB NOT NULL) WITHOUT ROWID;""",
)


class Keyring:
    def __init__(self, folder: Path, deployment: Deployment, masters: Masters) -> None:
        self._db = open_private_store(folder / CACHE_FILE, _FORMAT, deployment)
        self._masters = masters
        self._numbers = range(len(deployment.keys))
        self._cipher = cache(lambda key: _cache_cipher(masters[key]))
        self._recent: dict[bytes, Seed] = {}

    def close(self) -> None:
        self._recent.clear()
        self._db.close()

    def seeds(self, ids: Iterable[bytes], cloud: CloudClient) -> dict[bytes, Seed]:
        wanted = set(ids)
        found = {each: self._recent[each] for each in wanted & self._recent.keys()}
        if len(found) == len(wanted):
            return found
        found |= {seed.id: seed for seed in map(self._cached, wanted - found.keys()) if seed}
        unsealed, bad = self._fetch(wanted - found.keys(), cloud)
        found |= unsealed
        if bad:
            raise InconsistentError(
                f"the sealed seed of meter {bad[0].meter} is inconsistent with its id, so sums "
                "that cover its readings cannot be decrypted: provision that meter again, and "
                "leave its cohort or that time out of the query"
            )
        if missing := wanted - found.keys():
            raise InconsistentError(
                f"the cloud used seed {min(missing).hex()} and does not have it: "
                "run `hushmeter gateway resend`"
            )
        if len(self._recent) > _SEEDS_IN_MEMORY:
            self._recent.clear()
        self._recent |= found
        return found

    def inconsistent(self, ids: Iterable[bytes], cloud: CloudClient) -> list[SeedEntry]:
        """Unseals those that are not cached, and returns the ones that do not match their id."""
        return self._fetch({each for each in ids if not self._cached(each)}, cloud)[1]

    def _fetch(
        self, ids: set[bytes], cloud: CloudClient
    ) -> tuple[dict[bytes, Seed], list[SeedEntry]]:
        found: dict[bytes, Seed] = {}
        bad = []
        for entries in cloud.sealed_seeds(sorted(ids)):
            unsealed = [
                (key, seed)
                for key in {entry.key for entry in entries}
                for seed in _unseal(self._masters[key], [e for e in entries if e.key == key])
            ]
            with self._db:
                rows = [
                    (seed.id, key, self._cipher(key).encrypt(seed.secret, [seed.id]))
                    for key, seed in unsealed
                ]
                self._db.executemany("INSERT OR REPLACE INTO seeds VALUES (?, ?, ?)", rows)
            found |= {seed.id: seed for _, seed in unsealed}
            bad += [entry for entry in entries if entry.seed not in found]
        return found, bad

    def _cached(self, seed_id: bytes) -> Seed | None:
        """A damaged entry is unsealed again."""
        row = self._db.execute("SELECT key, secret FROM seeds WHERE id = ?", (seed_id,)).fetchone()
        if row is None or row[0] not in self._numbers or not isinstance(row[1], bytes):
            return None
        try:
            return Seed(self._cipher(row[0]).decrypt(row[1], [seed_id]))
        except (InvalidTag, ValueError):
            return None


def _cache_cipher(master: MasterKey) -> AESSIV:
    return AESSIV(HKDF(SHA256(), 64, None, b"hushmeter/seed-cache/v1").derive(master.to_bytes()))


def _unseal(master: MasterKey, entries: Sequence[SeedEntry]) -> list[Seed]:
    """Leaves out those that do not match their id."""
    try:
        return master.unseal_many([SealedSeed(entry.seed, entry.sealed) for entry in entries])
    except HushmeterError:
        half = len(entries) // 2
        return _unseal(master, entries[:half]) + _unseal(master, entries[half:]) if half else []
