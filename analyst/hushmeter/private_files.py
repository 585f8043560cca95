"""Files that hold secrets: readable by their owner alone, and whole or absent."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from hushmeter_core.deployment import Deployment
from hushmeter_core.store_format import OPEN_SCRIPT, READ_HEADER, StoreFormat


def write_private(path: Path, data: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)


def open_private_store(path: Path, kind: StoreFormat, deployment: Deployment) -> sqlite3.Connection:
    """Open a SQLite store, making it first if it is missing."""
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            with closing(sqlite3.connect(draft.name, isolation_level=None)) as db:
                db.executescript(kind.creation_script(deployment))
            with suppress(FileExistsError):  # another process was quicker
                path.hardlink_to(draft.name)
    db = sqlite3.connect(path, check_same_thread=False)
    try:
        db.executescript(OPEN_SCRIPT)
        kind.check(db.execute(READ_HEADER).fetchone(), deployment)
    except BaseException as error:
        db.close()
        if isinstance(error, sqlite3.Error):
            raise kind.unreadable(path, error) from None
        raise
    return db
