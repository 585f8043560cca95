"""A stored record: a payload tied by a checksum to its master key and to its place in a store.

A flipped low bit of a ciphertext decrypts to a plausible number, so nothing is stored without one.
"""

import struct
from typing import TypeVar

import msgspec
from zlib_ng.zlib_ng import crc32

from hushmeter_core.errors import FormatError

FORMAT = 1
# For SQLite stores of blocks. Large pages waste less beside a record of 800 bytes and take fewer
# writes, provided that each statement's journal of them stays in memory.
BLOCK_TUNING = "PRAGMA page_size = 16384; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384;"

_HEADER = struct.Struct("<B8sI")
HEADER_BYTES = _HEADER.size

Content = TypeVar("Content")


class DamagedError(FormatError):
    """A stored record fails its checksum."""


def record_header(key_id: bytes, identity: bytes, payload: bytes) -> bytes:
    return _HEADER.pack(FORMAT, key_id, crc32(payload, crc32(identity)))


def pack_record(key_id: bytes, identity: bytes, payload: bytes) -> bytes:
    return record_header(key_id, identity, payload) + payload


def unpack_record(key_id: bytes, identity: bytes, record: object) -> bytes:
    if isinstance(record, bytes):
        payload = record[HEADER_BYTES:]
        if record[:HEADER_BYTES] == record_header(key_id, identity, payload):
            return payload
    raise DamagedError("a stored record fails its checksum")


def decode_record(key_id: bytes, identity: bytes, record: object, kind: type[Content]) -> Content:
    """A record whose payload is MessagePack."""
    return decode_payload(unpack_record(key_id, identity, record), kind)


def decode_payload(payload: bytes, kind: type[Content]) -> Content:
    """One that passes its checksum and is still not of its kind is damaged like any other."""
    try:
        return msgspec.msgpack.decode(payload, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise DamagedError("a stored record is malformed") from None
