"""The serialised forms. Each is an envelope of MessagePack, around what SEAL saved."""

from typing import Annotated, ClassVar, TypeVar

import msgspec

from hushmeter_core import envelope
from hushmeter_core.ckks.parameters import Parameters
from hushmeter_core.errors import FormatError, InputError, WrongKeyError


class Message(msgspec.Struct):
    kind: ClassVar[str]
    saved: bytes


class Secret(Message):
    kind = "ckks-secret-key"
    parameters: Parameters


class Public(Message):
    kind = "ckks-public-key"
    parameters: Parameters


class Switching(Message):
    kind = "ckks-evaluation-key"
    step: Annotated[int, msgspec.Meta(ge=0)]  # of a rotation, or 0 for relinearisation


class Encrypted(Message):
    kind = "ckks-ciphertext"
    level: Annotated[int, msgspec.Meta(ge=0)]


Kind = TypeVar("Kind", bound=Message)


def pack(key_id: bytes, message: Message) -> bytes:
    return envelope.wrap(message.kind, key_id, msgspec.msgpack.encode(message))


def unpack(kind: type[Kind], data: bytes, key_id: bytes | None = None) -> tuple[bytes, Kind]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"a {kind.kind} is bytes, not a {type(data).__name__}: use to_bytes()")
    owner, payload = envelope.unwrap(kind.kind, data)
    if key_id not in (None, owner):
        raise other_key(kind.kind)
    try:
        return owner, msgspec.msgpack.decode(payload, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise malformed(kind.kind) from None


def other_key(what: str) -> WrongKeyError:
    return WrongKeyError(f"the {what} was made under another key: give every party the same one")


def malformed(what: str) -> FormatError:
    return FormatError(f"the {what} is malformed, or does not fit its key: have it made again")
