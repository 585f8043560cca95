"""Who may call the helper: the cloud alone. Only a token's hash is kept."""

import hmac
import time
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from hushmeter_core.documents import decode_document
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.messages import token_digest

CREDENTIALS_FILE = "credentials.json"

_Time = Annotated[int, msgspec.Meta(ge=1, lt=1 << 37)]


class Credential(msgspec.Struct, frozen=True):
    name: str
    token_sha256: bytes
    added: _Time
    revoked: _Time | None = None


class Credentials(msgspec.Struct, frozen=True):
    """Revoked ones stay listed, so that their tokens can never be approved again."""

    issued: list[Credential]
    format: Literal[1] = 1

    @classmethod
    def read(cls, folder: Path) -> "Credentials":
        path = folder / CREDENTIALS_FILE
        try:
            return decode_document(CREDENTIALS_FILE, path.read_bytes(), cls)
        except FileNotFoundError:
            return cls([])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise FormatError(
                f"cannot read {path} ({error}): restore it, or remove it and approve the cloud's "
                "request again"
            ) from None

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @property
    def active(self) -> list[Credential]:
        return [known for known in self.issued if known.revoked is None]

    def find(self, token: str) -> Credential | None:
        digest = token_digest(token)
        return next((c for c in self.issued if hmac.compare_digest(c.token_sha256, digest)), None)

    def merged(self, other: "Credentials") -> "Credentials":
        """Those of both. One that either has revoked is revoked."""
        both = {known.token_sha256: known for known in (*self.active, *other.active)}
        both |= {c.token_sha256: c for c in (*self.issued, *other.issued) if c.revoked is not None}
        return Credentials(sorted(both.values(), key=lambda known: known.added))

    def adding(self, name: str, digest: bytes, *, replacing: bool = False) -> "Credentials":
        for known in self.issued:
            if known.token_sha256 == digest:
                if known.name == name and known.revoked is None:
                    return self
                raise InputError(
                    f"this token {'was revoked' if known.revoked else 'is in use'} as "
                    f"{known.name}: the cloud makes a new one with `hushmeter helper request`"
                )
        taken = any(known.name == name for known in self.active)
        if taken and not replacing:
            raise InputError(
                f"the helper has a credential {name} already: give --replace, or choose another "
                "name with --name"
            )
        kept = self.revoking(name) if taken else self
        return Credentials([*kept.issued, Credential(name, digest, int(time.time()))])

    def revoking(self, name: str) -> "Credentials":
        """For good. Revoking it again changes nothing."""
        if all(known.name != name for known in self.issued):
            raise InputError(
                f"the helper has no credential {name[:70]!r}: `hushmeter helper credentials` has "
                "the names"
            )
        now = int(time.time())
        return Credentials(
            [replace(c, revoked=c.revoked or now) if c.name == name else c for c in self.issued]
        )
