"""The archive: an uncompressed ZIP file of a party's files, with a manifest of their checksums."""

import hashlib
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated, Protocol

import msgspec

from hushmeter.private_files import flush
from hushmeter_core.errors import FormatError, InputError

FORMAT = 1
SUFFIX = ".backup"
MANIFEST = "manifest.json"
PARTY = re.compile(
    r"analyst|broker|cloud|gateway|helper|importer|meters|operator|supplier"
    r"|(gateways/|importer-)[a-z0-9][a-z0-9_-]{0,62}"
)

_FILES = "files/"
_CHUNK_BYTES = 1 << 20
_MANIFEST_BYTES = 256 << 20
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Entry(msgspec.Struct, frozen=True):
    size: int
    sha256: str


class Manifest(msgspec.Struct, frozen=True):
    format: int
    party: str  # its folder within a home
    key_id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]
    created: Annotated[datetime, msgspec.Meta(tz=True)]
    files: dict[str, Entry]
    folders: list[str] = []  # the empty ones


class _Version(msgspec.Struct):
    format: int


def write_archive(
    folder: Path,
    party: str,
    key_id: bytes,
    now: datetime,
    files: Iterable[tuple[str, Readable]],
    folders: list[str],
) -> Path:
    """It gets its name only once it is on the disk and has been read back. It replaces nothing."""
    stem = f"{party.replace('/', '-')}-{key_id.hex()[:8]}-{now:%Y%m%dT%H%M%SZ}"
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".", suffix=".partial") as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            entries = {}
            for name, source in files:
                if not _is_plain(name):
                    raise InputError(f"{party}/{name!r} cannot be archived by that name: rename it")
                with archive.open(_FILES + name, "w", force_zip64=True) as member:
                    entries[name] = _copy(source, member)
            manifest = Manifest(FORMAT, party, key_id.hex(), now, entries, folders)
            archive.writestr(MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
        draft.flush()
        os.fsync(draft.fileno())
        unpack(Path(draft.name), None)
        path = vacant(folder, stem, SUFFIX)
        os.link(draft.name, path)
    flush(folder)
    return path


def read_manifest(path: Path) -> Manifest:
    with _opened(path) as (_, manifest):
        return manifest


def unpack(path: Path, folder: Path | None) -> Manifest:
    """Verifies every file, and writes it into `folder` if one is given. None is ever a link."""
    with _opened(path) as (archive, manifest):
        for name, entry in manifest.files.items():
            with archive.open(_FILES + name) as member, _sink(folder, name) as sink:
                if _copy(member, sink) != entry:
                    raise _damaged(path, f"{name} fails its checksum")
        if folder:
            for name in manifest.folders:
                make_private_folders(folder / name)
        return manifest


def vacant(folder: Path, stem: str, suffix: str = "") -> Path:
    path, number = folder / f"{stem}{suffix}", 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}{suffix}"
    return path


def make_private_folders(folder: Path) -> None:
    for each in reversed([folder, *folder.parents]):
        if not each.is_dir():
            each.mkdir(0o700, exist_ok=True)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive, _checked_manifest(path, archive)
        except (*_ZIP_ERRORS, msgspec.DecodeError, RecursionError) as error:
            raise _damaged(path, str(error)) from None


def _checked_manifest(path: Path, archive: zipfile.ZipFile) -> Manifest:
    members, size = archive.infolist(), path.stat().st_size
    if MANIFEST not in archive.namelist():
        raise _damaged(path, "it has no manifest")
    # So nothing unpacks to more than the archive's own size.
    if (
        any(m.compress_type or m.flag_bits & 1 or not 0 <= m.header_offset < size for m in members)
        or sum(member.file_size for member in members) > size
        or archive.getinfo(MANIFEST).file_size > _MANIFEST_BYTES
    ):
        raise _damaged(path, "its members are compressed, encrypted or out of place")
    document = archive.read(MANIFEST)
    if (version := msgspec.json.decode(document, type=_Version).format) != FORMAT:
        raise FormatError(
            f"{path} has backup format {version}, and this hushmeter reads format {FORMAT}: "
            "upgrade hushmeter"
        )
    manifest = msgspec.json.decode(document, type=Manifest)
    if not PARTY.fullmatch(manifest.party):
        raise _damaged(path, f"{manifest.party[:70]!r} is no party")
    for name in (*manifest.files, *manifest.folders):
        if not _is_plain(name) or any(str(up) in manifest.files for up in Path(name).parents):
            raise _damaged(path, f"{name[:70]!r} is no place in a party's folder")
    if sorted(archive.namelist()) != sorted([MANIFEST, *(_FILES + n for n in manifest.files)]):
        raise _damaged(path, "its files are not those of its manifest")
    return manifest


def _is_plain(name: str) -> bool:
    return name.isprintable() and not {"", ".", ".."} & set(name.split("/")) and "\\" not in name


@contextmanager
def _sink(folder: Path | None, name: str) -> Iterator[IO[bytes] | None]:
    if folder is None:
        yield None
        return
    make_private_folders((folder / name).parent)
    with open(folder / name, "xb", opener=lambda at, flags: os.open(at, flags, 0o600)) as file:
        yield file


def _copy(source: Readable, sink: IO[bytes] | None) -> Entry:
    size, digest = 0, hashlib.sha256()
    while chunk := source.read(_CHUNK_BYTES):
        size += len(chunk)
        digest.update(chunk)
        if sink:
            sink.write(chunk)
    return Entry(size, digest.hexdigest())


def _damaged(path: Path, cause: str) -> FormatError:
    return FormatError(
        f"{path} is damaged, or not what `hushmeter backup` wrote ({cause}): use another backup"
    )
