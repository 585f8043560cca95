"""The files that hold the analyst's master keys: one for each key of the deployment."""

from pathlib import Path

from hushmeter.key_locks import has_lock, read_key, write_key
from hushmeter.private_files import warn_if_exposed
from hushmeter_core.deployment import Deployment
from hushmeter_core.envelope import MASTER_KEY_KIND
from hushmeter_core.errors import FormatError, InputError, WrongKeyError
from hushmeter_core.master import MasterKey


def master_path(folder: Path, deployment: Deployment, key_id: bytes) -> Path:
    return folder / ("master.key" if key_id == deployment.key_id else f"master-{key_id.hex()}.key")


def is_locked(path: Path) -> bool:
    return has_lock(_existing(path), MASTER_KEY_KIND)


def write_master(
    folder: Path, deployment: Deployment, master: MasterKey, passphrase: str | None = None
) -> None:
    key_id = master.public.key_id
    path = master_path(folder, deployment, key_id)
    write_key(path, MASTER_KEY_KIND, key_id, master.to_bytes(), passphrase)


def read_master(
    folder: Path, deployment: Deployment, key_id: bytes, passphrase: str | None = None
) -> MasterKey:
    """A locked key's passphrase is obtained if none is given."""
    path = master_path(folder, deployment, key_id)
    try:
        master = MasterKey.from_bytes(read_key(_existing(path), MASTER_KEY_KIND, passphrase))
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    warn_if_exposed(path)
    if master.public.key_id != key_id:
        raise WrongKeyError(
            f"wrong master key: {path} is key {master.public.key_id.hex()}, but this deployment "
            f"uses {key_id.hex()}; put back the one that was made for it"
        )
    return master


def _existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(
            f"{path} is missing: restore it from a backup, or copy it from the analyst's home "
            "that made that master key"
        )
    return path
