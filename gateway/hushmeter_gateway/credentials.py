"""The gateway's secret: the root of its link keys, its broker passwords and its BCP key."""

import os
import secrets
import tempfile
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from hushmeter_core import envelope
from hushmeter_core.errors import FormatError, InputError, PolicyError
from hushmeter_core.frames import Link
from hushmeter_core.seeds import SEED_BYTES, Seed
from hushmeter_gateway.store import STORE_FILE

SECRETS_FILE = "gateway.key"

_KIND = "gateway-secrets"
_KEY_BYTES = 32
_STORE_FILES = {STORE_FILE, f"{STORE_FILE}-wal", f"{STORE_FILE}-shm"}


class Keying(NamedTuple):
    """Names a meter's link keys: the root that they come from, and how many it had before."""

    root: int = 0
    serial: int = 0


FIRST_KEYING = Keying()


class MissingRootError(InputError):
    """The key file is older than the store."""


class Credentials:
    """The key file holds every root that the gateway has had, oldest first."""

    def __init__(self, folder: Path, key_id: bytes) -> None:
        _refuse_master_secret(folder)
        self._path = folder / SECRETS_FILE
        self._key_id = key_id
        self._roots = self._read()

    @staticmethod
    def create(folder: Path, key_id: bytes) -> None:
        payload = secrets.token_bytes(_KEY_BYTES)
        descriptor = os.open(folder / SECRETS_FILE, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(envelope.wrap(_KIND, key_id, payload))

    @property
    def newest_root(self) -> int:
        return len(self._roots) - 1

    def refresh(self) -> None:
        """Learn of a root that another process has added."""
        self._roots = self._read()

    def add_root(self) -> None:
        """The caller holds the store's write lock. The root is on the disk before any use."""
        roots = [*self._read(), secrets.token_bytes(_KEY_BYTES)]
        with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as draft:
            try:
                draft.write(envelope.wrap(_KIND, self._key_id, b"".join(roots)))
                draft.flush()
                os.fsync(draft.fileno())
                Path(draft.name).replace(self._path)
            finally:
                Path(draft.name).unlink(missing_ok=True)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        self._roots = roots

    def link(
        self, link_id: bytes, keying: Keying = FIRST_KEYING, master_key_id: bytes | None = None
    ) -> Link:
        """Link keys are derived, not stored, so the store can be read and copied without them."""
        purpose = b"hushmeter/link/v1" + link_id + keying.serial.to_bytes(4, "little")
        keys = self._derive(keying.root, purpose, 2 * _KEY_BYTES)
        return Link(master_key_id or self._key_id, link_id, keys[:_KEY_BYTES], keys[_KEY_BYTES:])

    def broker_password(self, user: str, root: int | None = None) -> str:
        """From the newest root, unless another is named."""
        root = self.newest_root if root is None else root
        return self._derive(root, b"hushmeter/broker/v1" + user.encode(), 16).hex()

    def own_seed(self, root: int, context: bytes = b"") -> Seed:
        """Of the gateway's key on the multi-key engine."""
        return Seed(self._derive(root, b"hushmeter/gateway-seed/v1" + context, SEED_BYTES))

    def _derive(self, root: int, purpose: bytes, length: int) -> bytes:
        if root >= len(self._roots):  # another process may have added it
            self._roots = self._read()
        if root >= len(self._roots):
            raise MissingRootError(
                f"{self._path} lacks a root secret that meters use: restore a newer backup of it, "
                "or give them new blobs with `hushmeter meter rotate --all --force`"
            )
        return HKDFExpand(SHA256(), length, purpose).derive(self._roots[root])

    def _read(self) -> list[bytes]:
        try:
            data = self._path.read_bytes()
        except FileNotFoundError:
            raise InputError(f"{self._path} is missing: restore it from a backup") from None
        _, payload = envelope.unwrap(_KIND, data, self._key_id)
        if not payload or len(payload) % _KEY_BYTES:
            raise FormatError(f"{self._path} holds no whole secret: restore it from a backup")
        return [payload[at : at + _KEY_BYTES] for at in range(0, len(payload), _KEY_BYTES)]


def _refuse_master_secret(folder: Path) -> None:
    for path in folder.rglob("*"):
        # Closing a file drops this process's SQLite locks on it, so the store is not opened here.
        if path.is_file() and not (path.parent == folder and path.name in _STORE_FILES):
            with path.open("rb") as file:
                if envelope.holds_master_secret(head := file.read(64)):
                    raise PolicyError(
                        f"{path} is {envelope.name_of_secret(head)}, which reads every "
                        "ciphertext: remove it from the gateway's folder"
                    )
