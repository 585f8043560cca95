"""What lies in a home's folders, told from the files themselves."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from hushmeter.backup.archive import PARTY
from hushmeter_core.deployment import FILE_NAME, Deployment
from hushmeter_core.envelope import HELPER_KEY_KIND, holds_master_secret, is_store, starts_kind
from hushmeter_core.errors import HushmeterError, InputError, PolicyError
from hushmeter_core.store_format import READ_HEADER

_OF_A_PROCESS = (".db-wal", ".db-shm", ".db-journal", ".lock", ".pid", "mosquitto.db")
_LOCKS = ("endpoint", "lock")
_CIPHERTEXT_STORES = ("cloud", "gateway", "ledger")
_SQLITE_LOCKS = (512, 1 << 30)  # length and start; an open connection holds one of these bytes


class Header(NamedTuple):
    kind: str
    format: int
    key_id: bytes
    interval: int


def parties_in(home: Path) -> list[str]:
    """The cloud comes first, so that a backup of its gateways has all that its own backup has."""
    folders = (*home.glob("*"), *home.glob("gateways/*"))
    names = [folder.relative_to(home).as_posix() for folder in folders if folder.is_dir()]
    return sorted(filter(PARTY.fullmatch, names), key=lambda name: (name != "cloud", name))


def require_parties(home: Path) -> list[str]:
    if parties := parties_in(home):
        return parties
    raise InputError(f"{home} is not a deployment: give the folder that holds a party's folder")


def role_of(party: str) -> str:
    return "gateway" if party.startswith("gateways/") else party.partition("-")[0]


def files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each lasting file, by its name within the folder."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if Path(parent, name).resolve() not in seen)
        for name in sorted(names):
            path = Path(parent, name)
            if path.is_file() and name not in _LOCKS and not name.endswith(_OF_A_PROCESS):
                yield path.relative_to(folder).as_posix(), path


def is_database(path: Path) -> bool:
    """By name, since closing a file would drop this process's SQLite locks on it."""
    return path.suffix == ".db"


def connect(database: Path) -> sqlite3.Connection:
    """Never makes one."""
    uri = f"{database.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(uri, 60, uri=True, isolation_level=None)


def header_of(database: Path) -> Header | None:
    with suppress(sqlite3.Error), closing(connect(database)) as db:
        if (row := db.execute(READ_HEADER).fetchone()) and isinstance(row[2], bytes):
            return Header(*row)
    return None


def deployment_of(folder: Path) -> Deployment | None:
    with suppress(HushmeterError, OSError):
        return Deployment.from_json((folder / FILE_NAME).read_bytes())
    return None


def key_id_of(folder: Path) -> bytes | None:
    if deployment := deployment_of(folder):
        return deployment.key_id
    headers = filter(None, map(header_of, sorted(folder.glob("*.db"))))
    return next((header.key_id for header in headers), None)


def require_unmixed(party: str, name: str, path: Path) -> None:
    """What decrypts and what it decrypts never share a folder, and so never an archive."""
    head = b""
    if is_database(path):
        kind = header.kind if (header := header_of(path)) else ""
        secret, ciphertexts = kind == "seed cache", kind in _CIPHERTEXT_STORES
    else:
        with path.open("rb") as file:
            secret = holds_master_secret(head := file.read(64))
        ciphertexts = name.endswith((".a.parquet", ".beta.parquet"))
    if party == "helper":
        if is_database(path) or is_store(head):
            raise PolicyError(
                f"helper/{name} is another party's store, and the helper's key must never lie "
                "beside one: remove it from that folder"
            )
    elif starts_kind(head, HELPER_KEY_KIND):
        raise PolicyError(
            f"{party}/{name} is the helper's key, which reads every ciphertext: remove it from "
            "that folder"
        )
    elif ciphertexts if party == "analyst" else secret:
        raise PolicyError(
            f"{party}/{name} {'decrypts' if secret else 'holds'} ciphertexts, and the analyst's "
            "secrets must never lie beside those: remove it from that folder"
        )


def is_in_use(folder: Path) -> bool:
    """Whether another process has one of the folder's stores open, or holds one of its locks."""
    for path in folder.glob("*"):
        if path.is_file() and (is_database(path) or path.name in _LOCKS or path.suffix == ".lock"):
            with path.open("r+b") as file:
                try:
                    if is_database(path):
                        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, *_SQLITE_LOCKS)
                    else:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except (BlockingIOError, PermissionError):
                    return True
    return False
