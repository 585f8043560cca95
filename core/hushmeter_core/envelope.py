"""The versioned container of every serialised object.

    "HMOB" | format u16 | kind length u8 | key id 8 | payload length u64 | kind | payload | checksum

The checksum, 8 bytes of SHAKE128, finds damage. It has no key, so it does not find forgery.
"""

import hashlib
import re
import struct

from hushmeter_core.errors import FormatError, InputError, WrongKeyError

__all__ = ["kind_of", "unwrap", "wrap"]

FORMAT = 1
KEY_ID_BYTES = 8
MASTER_KEY_KIND = "master-key"
"""The kind of anything that contains the master secret starts with this."""
HELPER_KEY_KIND = f"{MASTER_KEY_KIND}-of-helper"

_MAGIC = b"HMOB"
_HEADER = struct.Struct("<4sHB8sQ")
_CHECKSUM_BYTES = 8
_KIND = re.compile(r"[ -~]{1,32}")


def wrap(kind: str, key_id: bytes, payload: bytes) -> bytes:
    """Serialise `payload` as an object of this kind, made under the master key `key_id`."""
    if not _KIND.fullmatch(kind):
        raise InputError(f"{kind!r} cannot be a kind; use 1 to 32 printable ASCII characters")
    if len(key_id) != KEY_ID_BYTES:
        raise InputError(f"a key id has {KEY_ID_BYTES} bytes; pass the public key's key_id")
    header = _HEADER.pack(_MAGIC, FORMAT, len(kind), key_id, len(payload))
    body = header + kind.encode("ascii") + payload
    return body + _checksum(body)


def unwrap(kind: str, data: bytes, key_id: bytes | None = None) -> tuple[bytes, bytes]:
    """Return (key id, payload), if `data` is an intact object of this kind and, if given, key."""
    data = bytes(memoryview(data))
    if not _MAGIC.startswith(data[: len(_MAGIC)]):
        raise FormatError(f"this is not a hushmeter {kind}; check that it is the right file")
    if len(data) < _HEADER.size:
        raise FormatError(f"the {kind} is truncated; restore it from a copy")
    _, version, kind_length, found_key_id, payload_length = _HEADER.unpack_from(data)
    if version > FORMAT:
        raise FormatError(
            f"the {kind} has the newer format {version}, and this hushmeter reads format "
            f"{FORMAT}; upgrade hushmeter"
        )
    start = _HEADER.size + kind_length
    end = start + payload_length
    if len(data) < end + _CHECKSUM_BYTES:
        raise FormatError(f"the {kind} is truncated; restore it from a copy")
    if version != FORMAT or data[end:] != _checksum(data[:end]):
        raise FormatError(f"the {kind} is damaged (wrong checksum); restore it from a copy")
    found_kind = data[_HEADER.size : start].decode("ascii", "replace")
    if found_kind != kind:
        raise FormatError(
            f"expected the kind {kind!r} but found {found_kind!r}; check that it is the right file"
        )
    if key_id is not None and found_key_id != key_id:
        raise WrongKeyError(
            f"the {kind} was made under master key {found_key_id.hex()}, not {key_id.hex()}; "
            "use the key that it was made under"
        )
    return found_key_id, data[start:end]


def kind_of(head: bytes) -> str | None:
    """What the first 64 bytes of a file say that it is, or None if it is no envelope."""
    if not head.startswith(_MAGIC) or len(head) < _HEADER.size:
        return None
    _, _, length, _, _ = _HEADER.unpack_from(head)
    return head[_HEADER.size : _HEADER.size + length].decode("ascii", "replace")


def holds_master_secret(head: bytes) -> bool:
    """Tell from the first 64 bytes of a file whether it is a serialised master key."""
    return starts_kind(head, MASTER_KEY_KIND)


def starts_kind(head: bytes, prefix: str) -> bool:
    """Tell from the first 64 bytes of an object whether its kind starts like this."""
    return head.startswith(_MAGIC) and head.startswith(prefix.encode(), _HEADER.size)


def is_store(head: bytes) -> bool:
    """Tell from the first 64 bytes of a file whether it is SQLite's or Parquet's, as stores are."""
    return head.startswith((b"SQLite format 3\0", b"PAR1"))


def name_of_secret(head: bytes) -> str:
    """For a file that `holds_master_secret`."""
    return "the helper's key" if starts_kind(head, HELPER_KEY_KIND) else "the master secret"


def _checksum(body: bytes) -> bytes:
    return hashlib.shake_128(body).digest(_CHECKSUM_BYTES)
