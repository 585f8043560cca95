"""The file that holds the helper's key."""

from pathlib import Path

from hushmeter.key_locks import has_lock, read_key, write_key
from hushmeter.private_files import warn_if_exposed
from hushmeter_core.envelope import HELPER_KEY_KIND
from hushmeter_core.errors import FormatError, InputError, WrongKeyError
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.helper_key import pack_helper, unpack_helper

KEY_FILE = "helper.key"


def helper_key_is_locked(path: Path) -> bool:
    return has_lock(_existing(path), HELPER_KEY_KIND)


def write_helper_key(path: Path, helper: Helper, passphrase: str | None = None) -> None:
    write_key(path, HELPER_KEY_KIND, helper.public.key_id, pack_helper(helper), passphrase)


def read_helper_key(
    path: Path, key_id: bytes | None = None, passphrase: str | None = None
) -> Helper:
    """A locked key's passphrase is obtained if none is given."""
    try:
        helper = unpack_helper(read_key(_existing(path), HELPER_KEY_KIND, passphrase))
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    warn_if_exposed(path)
    if key_id is not None and helper.public.key_id != key_id:
        raise WrongKeyError(
            f"wrong helper's key: {path} is key {helper.public.key_id.hex()}, but this deployment "
            f"uses {key_id.hex()}; put back the one that was made for it"
        )
    return helper


def _existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"the helper's key {path} is missing: restore it from a backup")
    return path
