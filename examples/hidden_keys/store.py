"""A folder of records. Neither a file's name nor its modification time says whose it is."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from examples.commands import write_message
from hushmeter import hidden_keys
from hushmeter_core.errors import FormatError, InputError

SUFFIX = ".record"


def put(folder: Path, record: bytes) -> None:
    """Named by its hash, so that names sort at random and a second copy replaces the first."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{hashlib.sha256(record).hexdigest()[:32]}{SUFFIX}"
    write_message(path, record)
    os.utime(path, (0, 0))


def paths_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{SUFFIX}"))


def add(folder: Path, arrivals: Sequence[Path]) -> None:
    """All are checked before any is stored. Folders among them stand for their records."""
    paths = []
    for arrival in arrivals:
        found = paths_in(arrival) if arrival.is_dir() else [arrival]
        if not found:
            raise InputError(f"{arrival} has no {SUFFIX} file: give a folder that `encrypt` wrote")
        paths += found
    kinds = {_has_keys(path): path for path in paths_in(folder)[:1] + paths}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} is for scenario 1 and {kinds[False]} is not, so their sizes would set "
            "them apart: keep a store for each kind"
        )
    # The file system keeps the order of writing, which must not be that of the senders.
    for path in sorted(paths, key=lambda _: os.urandom(16)):
        put(folder, path.read_bytes())


def answer(folder: Path, request: bytes) -> bytes:
    if not folder.is_dir():
        raise InputError(f"there is no store {folder}: give the folder that `store` wrote")
    reading: list[Path] = []

    def records() -> Iterator[bytes]:
        for path in paths_in(folder):
            reading[:] = [path]
            yield path.read_bytes()

    try:
        return hidden_keys.answer(request, records())
    except FormatError as error:
        raise FormatError(": ".join(map(str, [*reading, error]))) from None


def _has_keys(path: Path) -> bool:
    try:
        return hidden_keys.has_keys(path.read_bytes())
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
