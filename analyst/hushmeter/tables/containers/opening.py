"""Opens a file by what its first bytes say it is, and unpacks it within limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from hushmeter.tables.containers.delimited import DelimitedText
from hushmeter.tables.containers.grid import Grid
from hushmeter.tables.containers.text import SAVE_AS_CSV, utf8_chunks
from hushmeter.tables.hints import Hints
from hushmeter.tables.limits import check_expansion
from hushmeter.tables.problems import Origin, quoted

_GZIP, _ZIP, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15"
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected workbook. Save it as xlsx or CSV.",
    b"%PDF-": f"a PDF document. {SAVE_AS_CSV}",
    b"BZh9": "compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "compressed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first.",
    b"7z\xbc\xaf": "a 7-Zip archive. Unpack it first.",
}
_MOST_WRAPPINGS = 2
_BUFFER = 2**16


@dataclass(frozen=True)
class Markup:
    """An XML document, in UTF-8 but for bytes that were not."""

    origin: Origin
    chunks: Iterator[bytes]


class _Counted(io.RawIOBase):
    """Tells `watch` how many bytes have been read so far."""

    def __init__(self, inner: IO[bytes] | gzip.GzipFile, watch: Callable[[int], None]) -> None:
        self._inner, self._watch, self.total = inner, watch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return isinstance(self._inner, io.BufferedReader) and self._inner.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._inner.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        data = self._inner.read(len(buffer))
        buffer[: len(data)] = data
        self.total += len(data)
        self._watch(self.total)
        return len(data)


@contextmanager
def open_file(
    path: Path, hints: Hints, progress: Callable[[int], None] = lambda _: None
) -> Iterator[list[Grid] | Markup]:
    """The file's grids: one, or a workbook's sheets. `progress` hears how many bytes were read."""
    origin = Origin(str(path), Path(path.name.removesuffix(".gz")).stem)
    try:
        with ExitStack() as stack:
            yield _unwrap(
                origin, _Counted(stack.enter_context(path.open("rb")), progress), hints, stack
            )
    except FileNotFoundError:
        raise origin.refusal("there is no such file. Check the path.") from None
    except IsADirectoryError:
        raise origin.refusal("this is a folder. Name the files in it.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError):
        raise origin.refusal("the file is damaged or cut short. Fetch it again.") from None
    except OSError as error:
        raise origin.refusal(
            f"cannot be read ({error.strerror or error}). Check the path and its permissions."
        ) from None


def _unwrap(
    origin: Origin, packed: _Counted, hints: Hints, stack: ExitStack
) -> list[Grid] | Markup:
    file = io.BufferedReader(packed, _BUFFER)
    for _ in range(_MOST_WRAPPINGS + 1):
        start = file.peek(8)
        inner: IO[bytes] | gzip.GzipFile
        if start.startswith(_GZIP):
            inner = stack.enter_context(gzip.GzipFile(fileobj=file))
        elif start.startswith(_ZIP):
            whole = _seekable(file)
            archive = _archive(origin, whole, stack)
            if any(name.startswith("xl/") for name in archive.namelist()):
                from hushmeter.tables.containers.workbook import open_workbook

                return open_workbook(origin, whole, archive, hints)
            inner = stack.enter_context(_only_member(origin, archive))
        elif start.startswith(_PARQUET):
            from hushmeter.tables.containers.parquet import ParquetTable

            return [ParquetTable(origin, _seekable(file))]
        else:
            return _text(origin, file, hints)
        counted = _Counted(inner, lambda total: check_expansion(origin, packed.total, total))
        file = io.BufferedReader(counted, _BUFFER)
    raise origin.refusal("this is an archive within an archive. Unpack it first.")


def _text(origin: Origin, file: "io.BufferedReader[Any]", hints: Hints) -> list[Grid] | Markup:
    start = file.peek(256)[:256]
    for magic, kind in _NOT_READ.items():
        if start.startswith(magic):
            raise origin.refusal(f"this is {kind}")
    chunks = utf8_chunks(origin, file, start, hints.encoding)
    opening = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    if opening[:1] == b"<" and (opening[1:2] in b"?!" or b"xmlns" in opening or b"feed" in opening):
        return Markup(origin, chunks)
    if opening.startswith((b'{"', b"[{", b"{\n", b"[\n", b"{\r", b"[\r")):
        raise origin.refusal(f"this is JSON. {SAVE_AS_CSV}")
    return [DelimitedText(origin, chunks)]


def _seekable(file: IO[bytes]) -> IO[bytes]:
    return file if file.seekable() else io.BytesIO(file.read())


def _archive(origin: Origin, file: IO[bytes], stack: ExitStack) -> zipfile.ZipFile:
    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
    except (ValueError, NotImplementedError):
        raise zipfile.BadZipFile from None
    # zipfile never yields more than a member declares, so the declared sizes can be trusted.
    unpacked = sum(member.file_size for member in archive.infolist())
    check_expansion(origin, file.seek(0, io.SEEK_END), unpacked)
    return archive


def _only_member(origin: Origin, archive: zipfile.ZipFile) -> IO[bytes]:
    names = [
        name
        for name in archive.namelist()
        if not name.startswith("__MACOSX/") and not name.endswith(("/", ".DS_Store", ".xslt"))
    ]
    if "mimetype" in names:
        raise origin.refusal("this is an OpenDocument file. Save it as xlsx or CSV.")
    if len(names) != 1:
        raise origin.refusal(
            f"the archive holds {len(names)} files. Unpack it, and name those with readings."
        )
    try:
        return archive.open(names[0])
    except (RuntimeError, ValueError):
        raise origin.refusal(
            f"{quoted(names[0])} needs a password or another unpacker. Unpack it first."
        ) from None
