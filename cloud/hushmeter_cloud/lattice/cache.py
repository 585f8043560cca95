"""Checksummed files that can all be made again, kept within a size by dropping the least used.

They lie in a folder for the store's *generation*, which an erasure or a dropped day ends. So what
was made before either is never read after it, even if it was written late.
"""

import errno
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hushmeter_cloud.lattice.files import Files
from hushmeter_cloud.store import Store
from hushmeter_core.errors import UnavailableError
from hushmeter_core.records import record_header

LATTICE_FOLDER = "lattice"
BLOCK_PREFIX = "block-"

_RECOUNT_SECONDS = 60  # another process may share the folder
_SPARE_BYTES = 256 << 20  # of the disk, left to the store and the audit log


class Cache:
    def __init__(self, cloud_folder: Path, limit: int) -> None:
        self._root, self._limit = cloud_folder.absolute() / LATTICE_FOLDER, limit
        self._lock = threading.Lock()
        self._used, self._recount_at = 0, 0.0
        self._oldest_last: list[tuple[int, int, Path]] = []

    def open(self, store: Store, *, create: bool) -> Files:
        files = Files(self._root / _generation(store), store.key_id)
        if create:
            with _writing():
                self._root.mkdir(mode=0o700, exist_ok=True)
                files.folder.mkdir(mode=0o700, exist_ok=True)
        return files

    def write(self, files: Files, name: str, payload: bytes) -> None:
        """Nothing is synced: a file that a power cut tears fails its checksum."""
        header = record_header(files.key_id, name.encode(), payload)
        size = len(header) + len(payload)
        draft = files.folder / f"draft-{secrets.token_hex(8)}"
        with _writing():
            self._make_room(size)
            if shutil.disk_usage(files.folder).free < size + _SPARE_BYTES:
                raise OSError(
                    errno.ENOSPC, f"it leaves the store the last {_SPARE_BYTES >> 20} MiB"
                )
            try:
                with draft.open("wb") as file:
                    file.writelines((header, payload))
                draft.replace(files.folder / name)
            except OSError:
                draft.unlink(missing_ok=True)
                raise
        files.touch(name)  # the kernel's own stamps are too coarse to order them

    def remove(self, files: Files, name: str) -> None:
        path = files.folder / name
        with suppress(OSError):
            size = path.stat().st_size
            path.unlink()
            with self._lock:
                self._used -= size

    def _make_room(self, size: int) -> None:
        with self._lock:
            if time.monotonic() >= self._recount_at:
                self._recount()
            while self._used + size > self._limit:
                if not self._oldest_last:
                    self._recount()
                    if not self._oldest_last:
                        break
                    continue
                used_at, old_size, path = self._oldest_last.pop()
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime_ns == used_at:
                        path.unlink()
                        self._used -= old_size
            self._used += size

    def _recount(self) -> None:
        self._oldest_last = sorted(_listing(self._root), reverse=True)
        self._used = sum(size for _, size, _ in self._oldest_last)
        self._recount_at = time.monotonic() + _RECOUNT_SECONDS


def usage(store: Store) -> tuple[int, int]:
    """The number of lifted blocks, and the bytes of all files."""
    files = list(_listing(store.folder / LATTICE_FOLDER))
    blocks = sum(path.name.startswith(BLOCK_PREFIX) for *_, path in files)
    return blocks, sum(size for _, size, _ in files)


def past_generations(store: Store) -> list[Path]:
    current = _generation(store)
    return [path for path in (store.folder / LATTICE_FOLDER).glob("*") if path.name != current]


def clear_past(store: Store) -> None:
    for path in past_generations(store):
        shutil.rmtree(path, ignore_errors=True)  # what stays is a leftover, and is tried again


def _generation(store: Store) -> str:
    (erased,) = store.db.execute("SELECT count(*) FROM erased").fetchone()
    return f"{erased}-{store.settings().days_from}"


def _listing(root: Path) -> Iterator[tuple[int, int, Path]]:
    """Each file's last use, size and path."""
    for folder, _, names in os.walk(root):
        for path in (Path(folder, name) for name in names):
            with suppress(FileNotFoundError):
                status = path.stat()
                yield status.st_mtime_ns, status.st_size, path


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UnavailableError("the cloud's lattice cache was just cleared: ask again") from None
    except OSError as error:
        raise UnavailableError(
            f"the cloud cannot write its lattice cache ({error.strerror}): have its operator free "
            "some disk, or lower lattice_bytes with `hushmeter setup limits`"
        ) from None
