"""Backs up a party while its server runs."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path

from hushmeter.backup.archive import Readable, make_private_folders, write_archive
from hushmeter.backup.folders import (
    connect,
    files_in,
    is_database,
    key_id_of,
    parties_in,
    require_unmixed,
    role_of,
)
from hushmeter_cloud.lattice.cache import LATTICE_FOLDER
from hushmeter_cloud.maintenance_lock import maintenance_lock
from hushmeter_cloud.segment_files import RangeFile
from hushmeter_cloud.segment_listing import segment_files
from hushmeter_cloud.store import SEGMENTS_FOLDER, STORE_FILE
from hushmeter_core.deployment import FILE_NAME
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.records import DamagedError

ESSENTIAL = {
    "analyst": (FILE_NAME,),
    "cloud": (FILE_NAME, STORE_FILE),
    "gateway": (FILE_NAME, "gateway.db", "gateway.key"),
    "helper": (FILE_NAME, "helper.key"),
}


def back_up(home: Path, party: str, destination: Path) -> Path:
    folder = home / party
    for other in parties_in(home):
        if destination.resolve().is_relative_to((home / other).resolve()):
            raise InputError(f"{destination} is in the folder of {other}: choose one outside it")
    for name in ESSENTIAL.get(role_of(party), ()):
        if not (folder / name).is_file():
            raise _unfit(folder / name, "is missing")
    owners = (key_id_of(home / each) for each in (party, *parties_in(home)))
    if (key_id := next(filter(None, owners), None)) is None:
        raise _unfit(folder, "does not tell its deployment")
    make_private_folders(destination)
    # Compaction alone replaces segments, so those that the store's copy lists stay in place.
    with maintenance_lock(folder, wait=True) if party == "cloud" else nullcontext():
        now, files = datetime.now(UTC), _contents(folder, party, destination)
        empty = [
            Path(path).relative_to(folder).as_posix()
            for path, *inside in os.walk(folder)
            if not any(inside) and Path(path) != folder
        ]
        empty = [name for name in empty if not _is_cache(party, name)]
        return write_archive(destination, party, key_id, now, files, empty)


def _contents(folder: Path, party: str, scratch: Path) -> Iterator[tuple[str, Readable]]:
    """The audit log comes after the store, so that it covers all that the store's copy issued."""
    for name, path in sorted(files_in(folder), key=lambda file: file[0] != STORE_FILE):
        if _is_left_out(party, name):
            continue
        if is_database(path):
            require_unmixed(party, name, path)
            with tempfile.TemporaryDirectory(dir=scratch, prefix=".", suffix=".partial") as aside:
                copy = _snapshot(path, Path(aside, path.name))
                with copy.open("rb") as file:
                    yield name, file
                if (party, name) == ("cloud", STORE_FILE):
                    yield from _segments(folder, copy)
            continue
        with suppress(FileNotFoundError), path.open("rb") as file:  # it may be another's draft
            require_unmixed(party, name, path)
            yield name, file


def _is_left_out(party: str, name: str) -> bool:
    """A meter's flash that came back with an old mark could encrypt its labels a second time."""
    if party == "cloud":
        return name.startswith(f"{SEGMENTS_FOLDER}/") or _is_cache(party, name)
    return party == "meters" and name.endswith(".flash")


def _is_cache(party: str, name: str) -> bool:
    """Lifted blocks are large, and the analyst can lift them again."""
    return party == "cloud" and name.partition("/")[0] == LATTICE_FOLDER


def _snapshot(database: Path, copy: Path) -> Path:
    """SQLite's online backup, in one step: it reads one moment, and holds up no writer."""
    try:
        with closing(connect(database)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
            (verdict,) = target.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError as error:
        raise InputError(
            f"cannot copy {database} ({error}): check its permissions, and that the backup's disk "
            "has room for it twice"
        ) from None
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise _unfit(database, "is damaged")
    return copy


def _segments(folder: Path, snapshot: Path) -> Iterator[tuple[str, Readable]]:
    with closing(connect(snapshot)) as db:
        listed = segment_files(db)
    for file in listed:
        url = file.location or str(folder.absolute() / SEGMENTS_FOLDER)
        try:
            source = RangeFile(url, file.name)
        except DamagedError:
            raise _unfit(f"{url}/{file.name}", "is missing") from None
        yield f"{SEGMENTS_FOLDER}/{file.name}", source
        if source.tell() != file.size:
            raise _unfit(f"{url}/{file.name}", "is not of the size that the store lists")


def _unfit(what: object, how: str) -> FormatError:
    return FormatError(
        f"{what} {how}, so no backup was made of it: keep the earlier ones, and run "
        "`hushmeter check` for the cure"
    )
