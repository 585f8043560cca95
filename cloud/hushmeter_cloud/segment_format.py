"""A segment's two Parquet files. Row n of one has the a values, and of the other their betas."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from zlib_ng.zlib_ng import crc32

from hushmeter_cloud.manifests import fold_digest
from hushmeter_cloud.records import is_full
from hushmeter_core.blocks import Block, Holding
from hushmeter_core.folds import Fold

FORMAT = 1
GROUP_ROWS = 512  # the unit of reading: 400 kB of a, or 6 to 9 MB of beta

Part = Literal["a", "beta"]

_LABELS = ["cohort", "channel", "page", "meter", "seed", "revision", "present"]


def file_name(segment: str, part: Part) -> str:
    return f"{segment}.{part}.parquet"


def header(key_id: bytes, part: Part) -> dict[bytes, bytes]:
    return {
        b"hushmeter.format": b"%d" % FORMAT,
        b"hushmeter.key_id": key_id.hex().encode(),
        b"hushmeter.part": part.encode(),
    }


def block_identity(holding: Holding, *, full: bool) -> bytes:
    return holding.identity() + bytes([full])


def checksum(key_id: bytes, identity: bytes, ciphertexts: bytes) -> int:
    return crc32(ciphertexts, crc32(key_id + identity))


def encode_segment(key_id: bytes, items: Sequence[Block | Fold]) -> dict[Part, bytes]:
    """There is no file of betas if no item has any."""
    import pyarrow as pa

    types = [pa.string(), pa.uint16(), pa.uint32(), pa.string(), pa.binary(), pa.uint16()]
    identities = [
        fold_digest(item) if isinstance(item, Fold) else block_identity(item, full=is_full(item))
        for item in items
    ]

    def ciphertexts(part: Part) -> dict[str, Any]:
        values = [getattr(item, part) for item in items]
        checksums = [checksum(key_id, *pair) for pair in zip(identities, values, strict=True)]
        return {part: pa.array(values, pa.binary()), "checksum": pa.array(checksums, pa.uint32())}

    labels = {
        name: pa.array([getattr(item, name, None) for item in items], kind)
        for name, kind in zip(_LABELS, [*types, pa.uint64()], strict=True)
    }
    labels["fold"] = pa.array([_membership(item) for item in items], pa.binary())
    files: dict[Part, bytes] = {"a": _parquet(key_id, "a", labels | ciphertexts("a"))}
    if any(item.beta for item in items):
        files["beta"] = _parquet(key_id, "beta", ciphertexts("beta"))
    return files


def _membership(item: Block | Fold) -> bytes | None:
    if isinstance(item, Block):
        return None
    return msgspec.msgpack.encode((item.roster_version, item.members, item.replaced))


def _parquet(key_id: bytes, part: Part, columns: dict[str, Any]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    table = pa.table(columns)
    with pq.ParquetWriter(
        sink,
        table.schema,
        # Ciphertexts do not compress, and left as they are a flipped bit spoils one row only.
        compression={name: "none" if name in (part, "checksum") else "zstd" for name in columns},
        use_dictionary=[name for name in _LABELS if name in columns] or False,
        column_encoding={part: "DELTA_LENGTH_BYTE_ARRAY"},
        write_statistics=False,
        store_schema=False,
    ) as writer:
        writer.write_table(table, row_group_size=GROUP_ROWS)
        writer.add_key_value_metadata(header(key_id, part))
    data: bytes = sink.getvalue().to_pybytes()
    return data
