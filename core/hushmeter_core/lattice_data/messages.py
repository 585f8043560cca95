"""What owner, contributors and server send each other. Each is an envelope of MessagePack."""

from typing import Annotated, ClassVar, TypeVar

import msgspec
from msgspec import Meta

from hushmeter_core import envelope
from hushmeter_core.errors import FormatError, InputError, WrongKeyError
from hushmeter_core.lattice_data.parameters import Parameters

Positive = Annotated[int, Meta(ge=1)]
Encrypted = list[bytes]
"""One polynomial: a ciphertext for each plain modulus."""


class Message(msgspec.Struct):
    kind: ClassVar[str]


class SecretKey(Message):
    kind = "dataset-secret-key"
    parameters: Parameters
    secrets: list[bytes]


class PublicKey(Message):
    kind = "dataset-public-key"
    parameters: Parameters
    encrypting: list[bytes]
    relinearising: list[bytes]  # none at degree 1


class Batch(msgspec.Struct):
    """As many rows as a ciphertext has lanes, or fewer, column by column."""

    rows: Positive
    columns: list[Encrypted]
    mirrors: list[Encrypted]  # none at degree 1, or for one row, which is its own mirror


class Contribution(Message):
    kind = "dataset-rows"
    batches: Annotated[list[Batch], Meta(min_length=1)]


class Model(Message):
    kind = "dataset-model"
    coefficients: list[Encrypted]  # the intercept is last


class Pack(msgspec.Struct):
    """So many results, in lanes 0, step, 2 step and so on."""

    results: Positive
    step: Positive
    encrypted: Encrypted


class Sums(Message):
    """For each column its sum and, at degree 2, then its sum of squares."""

    kind = "dataset-sums"
    rows: Positive
    degree: Annotated[int, Meta(ge=1, le=2)]
    columns: list[str]
    packs: list[Pack]


class Scores(Message):
    kind = "dataset-scores"
    rows: Positive
    packs: list[Pack]


Kind = TypeVar("Kind", bound=Message)


def pack(key_id: bytes, message: Message) -> bytes:
    return envelope.wrap(message.kind, key_id, msgspec.msgpack.encode(message))


def unpack(kind: type[Kind], data: bytes, key_id: bytes | None = None) -> tuple[bytes, Kind]:
    """The key's id and the message, if that is intact, of this kind and, if given, of this key."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"a {kind.kind} message is bytes, not a {type(data).__name__}")
    found, payload = envelope.unwrap(kind.kind, data)
    if key_id is not None and found != key_id:
        raise WrongKeyError(
            f"the {kind.kind} message was made under the key {found.hex()}, not {key_id.hex()}; "
            "give owner, contributors and server the same key"
        )
    try:
        return found, msgspec.msgpack.decode(payload, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise malformed(kind) from None


def malformed(kind: type[Message]) -> FormatError:
    return FormatError(
        f"the {kind.kind} message is malformed, or does not fit its key; have it made again with "
        "the same hushmeter"
    )
