"""An example's own messages, in the library's envelope: a kind, a format version and a checksum."""

from typing import TypeVar

import msgspec

from hushmeter_core.envelope import unwrap, wrap
from hushmeter_core.errors import FormatError

_NO_KEY = bytes(8)  # the library's objects inside a message name their own keys

Message = TypeVar("Message", bound=msgspec.Struct)


def pack(message: msgspec.Struct) -> bytes:
    """Its kind is its class's name, so renaming a class changes the format."""
    return wrap(type(message).__name__, _NO_KEY, msgspec.msgpack.encode(message))


def unpack(data: bytes, kind: type[Message]) -> Message:
    try:
        return msgspec.msgpack.decode(unwrap(kind.__name__, data, _NO_KEY)[1], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormatError(f"the {kind.__name__} is malformed ({error}): make it again") from None
