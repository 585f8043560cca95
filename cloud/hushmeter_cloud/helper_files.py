"""The files by which the cloud finds its helper, trusts it and proves itself to it."""

from pathlib import Path
from typing import Literal

import msgspec

from hushmeter_core.documents import decode_document
from hushmeter_core.errors import FormatError, UnavailableError
from hushmeter_core.messages import decode_token

ADDRESS_FILE = "helper.json"
AUTHORITY_FILE = "helper-ca.pem"
TOKEN_FILE = "helper.token"


class HelperAddress(msgspec.Struct, frozen=True):
    url: str
    format: Literal[1] = 1

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def read_helper_url(folder: Path) -> str | None:
    """Embedded mode records none."""
    path = folder / ADDRESS_FILE
    try:
        return decode_document(ADDRESS_FILE, path.read_bytes(), HelperAddress).url
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormatError(
            f"cannot read {path} ({error}): restore it, or run `hushmeter helper join`"
        ) from None


def read_helper_token(path: Path, key_id: bytes) -> str:
    try:
        return decode_token(key_id, path.read_bytes())
    except FileNotFoundError:
        raise UnavailableError(
            f"the cloud has no token for its helper: restore its {path.name}, or run `hushmeter "
            "helper request` there"
        ) from None
