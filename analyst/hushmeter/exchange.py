"""The files that pass between parties. They are public, but must arrive unchanged."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from hushmeter.private_files import write_whole
from hushmeter_core.channels import Channel
from hushmeter_core.documents import FORMAT, decode_document
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.names import checked_party_name

RoleName = Literal["gateway", "statistics", "billing", "operator"]
Name = Annotated[str, msgspec.Meta(pattern=r"\A[a-z0-9][a-z0-9_-]{0,62}\Z")]
KeyId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}\Z")]
Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]

_LARGEST_FILE = 1 << 20


class _Kind(msgspec.Struct):
    kind: str


class Invitation(msgspec.Struct, frozen=True, tag="invitation", tag_field="kind"):
    """From the cloud's operator to every client. Knowing it gives no access."""

    url: str
    min_cohort: Annotated[int, msgspec.Meta(ge=1, le=10**6)]
    channels: list[Channel]
    authority: str | None  # in PEM; with none, clients trust their system's
    deployment: msgspec.Raw
    format: int = FORMAT


class Request(msgspec.Struct, frozen=True, tag="request", tag_field="kind"):
    """From a client to the cloud's operator: the hash of a token that stays with the client."""

    key_id: KeyId
    name: Name
    role: RoleName
    gateway: Name | None
    token_sha256: Digest
    format: int = FORMAT


class HelperInvitation(msgspec.Struct, frozen=True, tag="helper invitation", tag_field="kind"):
    """From the helper's operator to the cloud's. A multi-key deployment starts with it."""

    url: str
    authority: str | None
    deployment: msgspec.Raw
    format: int = FORMAT


class HelperRequest(msgspec.Struct, frozen=True, tag="request to a helper", tag_field="kind"):
    """From the cloud's operator to the helper's: the hash of a token that stays at the cloud."""

    key_id: KeyId
    name: Name
    token_sha256: Digest
    format: int = FORMAT


Document = TypeVar("Document", bound=Invitation | Request | HelperInvitation | HelperRequest)


def checked_name(name: str) -> str:
    return checked_party_name("credential", name)


def fingerprint(data: bytes) -> str:
    """The start of what `sha256sum` prints."""
    return hashlib.sha256(data).hexdigest()[:32]


def read_public(path: Path, expected: str | None = None, *, any_size: bool = False) -> bytes:
    with path.open("rb") as file:
        data = file.read(None if any_size else _LARGEST_FILE)
    if expected is not None and expected.lower() != fingerprint(data):
        raise InputError(
            f"{path} does not have that fingerprint, so it is not the file that was sent: "
            "nothing was changed; ask its sender for both again"
        )
    return data


def is_of_kind(data: bytes, kind: type[Document]) -> bool:
    try:
        return msgspec.json.decode(data, type=_Kind).kind == kind.__struct_config__.tag
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def decode(data: bytes, kind: type[Document], source: object) -> Document:
    noun = kind.__struct_config__.tag
    try:
        return decode_document(str(source), data, kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormatError(
            f"{source} is no hushmeter {noun} ({error}): check that it is the right file"
        ) from None


def write(path: Path, document: msgspec.Struct) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(document)) + b"\n")
