"""Bytes in and out of a folder or an fsspec URL. fsspec is imported only when it is needed."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hushmeter_core.errors import HushmeterError, UnavailableError
from hushmeter_core.records import DamagedError


class RangeFile(io.RawIOBase):
    """A file that holds no handle. Its errors tell a lost file from storage that is away."""

    def __init__(self, url: str, name: str) -> None:
        self._url, self._position = url, 0
        with _reaching(url):
            self._system, folder = _open(url)
            self._path = f"{folder}/{name}"
            try:
                self._size = int(self._system.size(self._path))
            except FileNotFoundError:
                if self._system.exists(folder):
                    raise DamagedError("is missing") from None
                raise

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(start + size, self._size)
        if not 0 <= start < end:
            return b""
        with _reaching(self._url):
            data: bytes = self._system.cat_file(self._path, start=start, end=end)
        self._position += len(data)
        return data


def write_file(url: str, name: str, data: bytes) -> None:
    """Returns once the file is durable and has been read back, since its source is to go."""
    with _reaching(url):
        system, folder = _open(url)
        if "file" in _protocols(system):
            _write_local(Path(folder), name, data)
        else:
            system.makedirs(folder, exist_ok=True)
            system.pipe_file(f"{folder}/{name}", data)
        if system.cat_file(f"{folder}/{name}") != data:
            raise OSError(f"{name} reads back other than it was written")


def remove_file(url: str, name: str) -> None:
    with _reaching(url):
        system, folder = _open(url)
        with suppress(FileNotFoundError):
            system.rm_file(f"{folder}/{name}")
            if "file" in _protocols(system):
                _sync_folder(Path(folder))


def _write_local(folder: Path, name: str, data: bytes) -> None:
    if not folder.is_dir():
        folder.mkdir(0o700)  # without parents, which may be a disk that is not mounted
        _sync_folder(folder.parent)
    with open(folder / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    _sync_folder(folder)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _open(url: str) -> tuple[Any, str]:
    import fsspec  # type: ignore[import-untyped, unused-ignore]

    if url.startswith("/"):  # not parsed, since a folder's name may hold "::"
        return fsspec.filesystem("file"), url
    system, folder = fsspec.url_to_fs(url, use_listings_cache=False)
    return system, folder.rstrip("/")


def _protocols(system: Any) -> tuple[str, ...]:
    return (system.protocol,) if isinstance(system.protocol, str) else tuple(system.protocol)


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    try:
        yield
    except HushmeterError:
        raise
    except Exception as error:  # each file system has errors of its own
        raise UnavailableError(
            f"cannot use the segments at {url} ({error}): check that it is reachable, its "
            "credentials and its free space, and try again"
        ) from None
