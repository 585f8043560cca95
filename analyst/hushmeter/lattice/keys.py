"""The analyst's lattice keys: one for each ring and plain modulus, made when first needed.

They are stored encrypted under the newest master secret. Losing one costs only a new lift.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hushmeter.masters import Masters
from hushmeter.private_files import open_private_store
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError
from hushmeter_core.lattice.context import Context, context_for
from hushmeter_core.lattice.rings import Ring
from hushmeter_core.lattice.secret import LatticeKey
from hushmeter_core.store_format import StoreFormat

KEYS_FILE = "lattice.db"

_FORMAT = StoreFormat(
    "lattice key",
    1,
    """CREATE TABLE keys (
           degree INTEGER, number INTEGER, master INTEGER NOT NULL, id BLOB NOT NULL,
           secret BLOB NOT NULL, PRIMARY KEY (degree, number));""",
)
_CURE = f"Or delete {KEYS_FILE}, which costs only a new lift"
_PLACE = "FROM keys WHERE degree = ? AND number = ? AND master = ?"


class LatticeKeys:
    """Each call reads the store, so that a connection notices another process's `forget`."""

    def __init__(self, folder: Path, deployment: Deployment, masters: Masters) -> None:
        self._path, self._deployment, self._masters = folder / KEYS_FILE, deployment, masters
        self._opened: dict[tuple[int, int, int], LatticeKey] = {}

    def keys(self, ring: Ring, moduli: int) -> list[LatticeKey]:
        with self._store() as db:
            db.execute("BEGIN IMMEDIATE")  # two first queries must agree on a key
            contexts = (context_for(ring, number) for number in range(moduli))
            return [self._stored(db, context) or self._made(db, context) for context in contexts]

    def has_any(self, ring: Ring) -> bool:
        if not self._path.exists():
            return False
        with self._store() as db:
            place = ring.degree, 0, self._deployment.newest
            return db.execute(f"SELECT 1 {_PLACE}", place).fetchone() is not None

    def forget(self) -> int:
        """How many there were. The cloud keeps blocks by key, so all are lifted anew."""
        if not self._path.exists():
            return 0
        with self._store() as db:
            return db.execute("DELETE FROM keys").rowcount

    def _open(self) -> sqlite3.Connection:
        try:
            return open_private_store(self._path, _FORMAT, self._deployment)
        except FormatError as error:
            raise FormatError(f"{error}. {_CURE}") from None

    @contextmanager
    def _store(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self._open()) as db, db:
                yield db
        except (sqlite3.Error, OSError) as error:
            raise FormatError(f"{_FORMAT.unreadable(self._path, error)}. {_CURE}") from None

    def _stored(self, db: sqlite3.Connection, context: Context) -> LatticeKey | None:
        """One that is damaged, or of other parameters, counts as missing."""
        place = self._place(context)
        if (row := db.execute(f"SELECT id {_PLACE}", place).fetchone()) is None:
            return None
        if (key := self._opened.get(place)) and key.id == row[0]:
            return key
        (sealed,) = db.execute(f"SELECT secret {_PLACE}", place).fetchone()
        with suppress(InvalidTag, ValueError, TypeError):
            secret = self._cipher().decrypt(sealed, _parameters(context))
            self._opened[place] = LatticeKey(context, secret)
            return self._opened[place]
        return None

    def _made(self, db: sqlite3.Connection, context: Context) -> LatticeKey:
        place, key = self._place(context), LatticeKey.generate(context)
        sealed = self._cipher().encrypt(key.secret, _parameters(context))
        db.execute("INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?, ?)", (*place, key.id, sealed))
        self._opened[place] = key
        return key

    def _place(self, context: Context) -> tuple[int, int, int]:
        return context.ring.degree, context.number, self._deployment.newest

    def _cipher(self) -> AESSIV:
        master = self._masters[self._deployment.newest].to_bytes()
        return AESSIV(HKDF(SHA256(), 64, None, b"hushmeter/lattice-keys/v1").derive(master))


def _parameters(context: Context) -> list[bytes]:
    numbers = (context.ring.slots, context.modulus, *context.ring.primes)
    return [number.to_bytes(8, "little") for number in numbers]
