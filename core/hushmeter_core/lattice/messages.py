"""What the lattice schemes' messages share: each is an envelope of MessagePack."""

from typing import ClassVar, TypeVar

import msgspec

from hushmeter_core import envelope
from hushmeter_core.errors import FormatError, InputError, WrongKeyError


class Message(msgspec.Struct):
    kind: ClassVar[str]


Kind = TypeVar("Kind", bound=Message)


def pack(key_id: bytes, message: Message) -> bytes:
    return envelope.wrap(message.kind, key_id, msgspec.msgpack.encode(message))


def unpack(kind: type[Kind], data: bytes, key_id: bytes | None = None) -> tuple[bytes, Kind]:
    """The key's id and the message, if that is intact, of this kind and, if given, of this key."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(
            f"a {kind.kind} message is bytes, not a {type(data).__name__}: pass what to_bytes() "
            "or its maker gave"
        )
    found, payload = envelope.unwrap(kind.kind, data)
    if key_id is not None and found != key_id:
        raise other_key(f"{kind.kind} message", found, key_id)
    try:
        return found, msgspec.msgpack.decode(payload, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise malformed(kind) from None


def other_key(what: str, found: bytes, expected: bytes) -> WrongKeyError:
    return WrongKeyError(
        f"the {what} was made under another key, {found.hex()} and not {expected.hex()}: give "
        "every party the same key"
    )


def malformed(kind: type[Message]) -> FormatError:
    return FormatError(
        f"the {kind.kind} message is malformed, or does not fit its key: have it made again with "
        "the same hushmeter"
    )
