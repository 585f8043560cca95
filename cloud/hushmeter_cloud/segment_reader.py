"""Reads rows of segments, a row group at a time, and keeps the last few."""

import threading
from collections import OrderedDict
from importlib import import_module
from typing import Any, NamedTuple

from hushmeter_cloud.segment_files import RangeFile
from hushmeter_cloud.segment_format import GROUP_ROWS, Part, checksum, file_name, header
from hushmeter_core.errors import HushmeterError
from hushmeter_core.records import DamagedError

_CACHED_BYTES = 64 << 20
_CACHED_FOOTERS = 64


class Segment(NamedTuple):
    url: str
    name: str


class SegmentReader:
    """Serves one request. A copy that is sent to a worker starts empty."""

    def __init__(self, key_id: bytes) -> None:
        self._key_id = key_id
        self._lock = threading.Lock()
        self._files: OrderedDict[tuple[Segment, Part], Any] = OrderedDict()
        self._groups: OrderedDict[tuple[Segment, str, int], tuple[list[Any], int]] = OrderedDict()
        self._cached = 0
        self._latest: dict[str, tuple[Segment, int, list[Any]]] = {}  # by column

    def __reduce__(self) -> tuple[type["SegmentReader"], tuple[bytes]]:
        return SegmentReader, (self._key_id,)

    def ciphertexts(self, segment: Segment, part: Part, row: int, identity: bytes) -> bytes:
        value, stored = self._row(segment, part, [part, "checksum"], row)
        if not isinstance(value, bytes) or stored != checksum(self._key_id, identity, value):
            raise damaged(segment, part, "fails its checksum")
        return value

    def membership(self, segment: Segment, row: int) -> Any:
        """Unchecked: the fold's digest covers it."""
        return self._row(segment, "a", ["fold"], row)[0]

    def _row(self, segment: Segment, part: Part, columns: list[str], row: int) -> Any:
        number, offset = divmod(row, GROUP_ROWS)
        latest = self._latest.get(columns[0])
        if not latest or latest[1] != number or latest[0] != segment:
            latest = segment, number, self._group(segment, part, columns, number)
            self._latest[columns[0]] = latest
        if offset >= len(latest[2]):
            raise damaged(segment, part, "fails its checksum")
        return latest[2][offset]

    def _group(self, segment: Segment, part: Part, columns: list[str], number: int) -> list[Any]:
        key = (segment, columns[0], number)
        with self._lock:
            if key not in self._groups:
                self._groups[key] = self._read_group(segment, part, columns, number)
                self._cached += self._groups[key][1]
                while self._cached > _CACHED_BYTES and len(self._groups) > 1:
                    self._cached -= self._groups.popitem(last=False)[1][1]
            self._groups.move_to_end(key)
            return self._groups[key][0]

    def _read_group(
        self, segment: Segment, part: Part, columns: list[str], number: int
    ) -> tuple[list[Any], int]:
        import pyarrow as pa

        try:
            table = self._file(segment, part).read_row_group(number, columns, use_threads=False)
            values = [table[column].to_pylist() for column in columns]
            return list(zip(*values, strict=True)), table.nbytes + 100 * table.num_rows
        except DamagedError as error:
            raise damaged(segment, part, str(error)) from None
        except HushmeterError:
            raise
        except (pa.ArrowException, OSError, ValueError, LookupError):
            raise damaged(segment, part, "fails its checksum") from None

    def _file(self, segment: Segment, part: Part) -> Any:
        import pyarrow.parquet as pq

        if (segment, part) not in self._files:
            source = RangeFile(segment.url, file_name(segment.name, part))
            file = pq.ParquetFile(source, pre_buffer=False)
            if not header(self._key_id, part).items() <= (file.metadata.metadata or {}).items():
                raise DamagedError("is damaged, or of another format or master key")
            self._files[segment, part] = file
            if len(self._files) > _CACHED_FOOTERS:
                self._files.popitem(last=False)
        return self._files[segment, part]


def preload() -> None:
    """These take a fifth of a second to load, which a server can spare its first query."""
    for name in ("fsspec", "pyarrow.parquet"):
        import_module(name)


def damaged(segment: Segment, part: Part, how: str) -> DamagedError:
    return DamagedError(f"in segment {file_name(segment.name, part)} {how}")
