"""A recipient's key file and public file, and the analyst's list of recipients."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from hushmeter.private_files import flush, warn_if_exposed, write_private, write_whole
from hushmeter_core import envelope
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.multikey.bcp import SecretKey
from hushmeter_core.multikey.opening import Opening, Recipient
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.names import checked_party_name

ANALYST, HOMES = "analyst", "homes"
OWN_KEY_FILE = "recipient.key"
LIST_FOLDER = "recipients"

_KEY_KIND = "recipient-key"


@dataclass(frozen=True)
class RecipientKey:
    public: Recipient
    secret: SecretKey

    @classmethod
    def generate(cls, name: str, parameters: Parameters) -> Self:
        secret = SecretKey.generate(parameters.group)
        return cls(Recipient.of(name, secret), secret)

    def to_bytes(self, parameters: Parameters) -> bytes:
        exponent = self.secret.exponent.to_bytes(parameters.group.width, "little")
        payload = msgspec.msgpack.encode((self.public, exponent))
        return envelope.wrap(_KEY_KIND, parameters.key_id, payload)

    @classmethod
    def from_bytes(cls, parameters: Parameters, data: bytes) -> Self:
        payload = envelope.unwrap(_KEY_KIND, data, parameters.key_id)[1]
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            public, exponent = msgspec.msgpack.decode(payload, type=tuple[Recipient, bytes])
            secret = SecretKey(parameters.group, int.from_bytes(exponent, "little"))
            if public.key.startswith(parameters.group.pack(secret.public.h)):
                return cls(public, secret)
        raise FormatError("the recipient's key is damaged: restore it from a copy")

    @classmethod
    def read(cls, path: Path, parameters: Parameters) -> Self:
        key = cls.from_bytes(parameters, path.read_bytes())
        warn_if_exposed(path)  # only now is it known to be a secret
        return key

    def write_new(self, path: Path, parameters: Parameters) -> None:
        """Raises FileExistsError, since results may have been delivered to the key there."""
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            write_private(Path(drafts, path.name), self.to_bytes(parameters))
            path.hardlink_to(Path(drafts, path.name))
        flush(path.parent)

    def decrypt(self, pack: bytes) -> int:
        return self.secret.decrypt(self.secret.public.unpack(pack))


def own_key(folder: Path, parameters: Parameters) -> RecipientKey:
    """The analyst's. Nothing that is stored depends on it, so a missing one is made anew."""
    if not (path := folder / OWN_KEY_FILE).exists():
        with suppress(FileExistsError):  # another process was quicker
            RecipientKey.generate(ANALYST, parameters).write_new(path, parameters)
    return RecipientKey.read(path, parameters)


def checked_recipient_name(name: str) -> str:
    if name in (ANALYST, HOMES):
        raise InputError(f"`--to {name}` has a meaning already: choose another name")
    return checked_party_name("recipient", name)


class Recipients:
    """Those whom `--to` can name: a public file each, in the analyst's folder."""

    def __init__(self, folder: Path, deployment: Deployment) -> None:
        self._folder, self.parameters = folder, deployment.parameters

    def names(self) -> list[str]:
        return [ANALYST, *sorted(path.stem for path in self._folder.glob(f"{LIST_FOLDER}/*.pub"))]

    def __getitem__(self, name: str) -> Recipient:
        if name == ANALYST:
            return own_key(self._folder, self.parameters).public
        return Recipient.from_bytes(self.parameters, self._listed(name).read_bytes())

    def opening(self, to: str, *, consent: bool) -> Opening:
        if to == HOMES:
            return Opening(way="joint" if consent else "homes")
        return Opening(self[to], "consent" if consent else "deliver")

    def add(self, recipient: Recipient) -> None:
        path = self._path(checked_recipient_name(recipient.name))
        if path.exists() and self[recipient.name] != recipient:
            raise InputError(
                f"recipient {recipient.name} has another key already: to replace it, run "
                f"`hushmeter recipient remove {recipient.name}` first"
            )
        path.parent.mkdir(exist_ok=True)
        write_whole(path, recipient.to_bytes(self.parameters))

    def remove(self, name: str) -> None:
        if name == ANALYST:
            raise InputError("the analyst is always a recipient: name another")
        self._listed(name).unlink()

    def _listed(self, name: str) -> Path:
        if name not in (names := self.names()):
            raise InputError(
                f"there is no recipient {name[:70]!r}: choose from {', '.join(names)}, or run "
                "`hushmeter recipient add` on its public file"
            )
        return self._path(name)

    def _path(self, name: str) -> Path:
        return self._folder / LIST_FOLDER / f"{name}.pub"
