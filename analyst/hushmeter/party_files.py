"""The files by which a client of the cloud finds it, knows its deployment and proves its role."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from hushmeter.private_files import warn_if_exposed, write_private, write_whole
from hushmeter_core import envelope
from hushmeter_core.deployment import FILE_NAME, Deployment
from hushmeter_core.documents import decode_document
from hushmeter_core.errors import FormatError, InputError, PolicyError
from hushmeter_core.messages import CA_FILE, TOKEN_KIND, decode_token

ADDRESS_FILE = "cloud.json"
TOKEN_FILE = "cloud.token"
BILLING_TOKEN_FILE = "billing.token"


class Address(msgspec.Struct, frozen=True, omit_defaults=True):
    format: Literal[1]
    url: str
    gateway: str | None = None  # in a gateway's folder, its name at the cloud


def create_folder(folder: Path, deployment: Deployment, tokens: dict[str, str]) -> None:
    """`tokens` are by file name."""
    folder.mkdir(mode=0o700)
    write_whole(folder / FILE_NAME, deployment.to_json())
    for name, token in tokens.items():
        write_token(folder / name, deployment, token)


def read_deployment(folder: Path) -> Deployment:
    if not folder.exists():
        raise InputError(
            f"the {folder.name} is not in the home {folder.parent}: run this on the "
            f"{folder.name}'s host, or see `hushmeter setup --help`"
        )
    deployment = Deployment.from_json(read_file(folder / FILE_NAME))
    if deployment.engine == "multikey" and folder.name in ("analyst", "operator"):
        refuse_helper_key(folder)
    return deployment


def refuse_helper_key(folder: Path) -> None:
    """With that key, a client could open what is delivered to others."""
    for path in folder.rglob("*"):
        # Closing a file drops this process's SQLite locks on it, so no store is opened here.
        if path.is_file() and path.suffix not in (".db", ".db-wal", ".db-shm"):
            with suppress(FileNotFoundError), path.open("rb") as file:
                if envelope.starts_kind(file.read(64), envelope.HELPER_KEY_KIND):
                    raise PolicyError(
                        f"{path} is the helper's key, which reads every ciphertext: remove it "
                        f"from the {folder.name}'s folder"
                    )


def write_token(path: Path, deployment: Deployment, token: str) -> None:
    write_private(path, envelope.wrap(TOKEN_KIND, deployment.key_id, token.encode()))


def read_token(path: Path, deployment: Deployment) -> str:
    if not path.exists():
        role = "billing" if path.name == BILLING_TOKEN_FILE else path.parent.name
        role = "statistics" if role == "analyst" else role
        raise InputError(
            f"{path} is missing, so this home lacks the {role} role: restore the file, or run "
            f"`hushmeter credential request --role {role}`"
        )
    warn_if_exposed(path)
    return decode_token(deployment.key_id, read_file(path))


def read_address(folder: Path) -> Address | None:
    """Embedded mode records none."""
    path = _address_path(folder)
    try:
        return decode_document(path.name, path.read_bytes(), Address)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormatError(f"cannot read {path} ({error}): restore it") from None


def write_address(folder: Path, url: str, gateway: str | None = None) -> None:
    document = msgspec.json.encode(Address(1, url, gateway))
    write_whole(_address_path(folder), msgspec.json.format(document) + b"\n")


def _address_path(folder: Path) -> Path:
    """The helper records its own address, and never learns the cloud's."""
    return folder / ("address.json" if folder.name == "helper" else ADDRESS_FILE)


def authority_of(folder: Path) -> Path | None:
    return folder / CA_FILE if (folder / CA_FILE).exists() else None


def write_authority(path: Path, certificates: str | None) -> None:
    """With none, the system's authorities are trusted."""
    if certificates:
        write_whole(path, certificates.encode())
    else:
        path.unlink(missing_ok=True)


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} is missing: run `hushmeter init`, or restore it") from None
