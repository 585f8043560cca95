"""Tells and changes the lock on a deployment's secrets: the master keys, or the helper's key."""

from pathlib import Path

from hushmeter.helper_key_file import (
    KEY_FILE,
    helper_key_is_locked,
    read_helper_key,
    write_helper_key,
)
from hushmeter.master_files import is_locked, master_path, read_master, write_master
from hushmeter.party_files import read_deployment
from hushmeter.passphrases import obtain_new_passphrase, obtain_passphrase
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import InputError


def lock_state(folder: Path, deployment: Deployment, key_id: bytes) -> str | None:
    """None if the folder does not hold that key's secret."""
    for path, locked in (
        (master_path(folder, deployment, key_id), is_locked),
        (folder / KEY_FILE, helper_key_is_locked),
    ):
        if path.is_file():
            return "locked" if locked(path) else "unlocked"
    return None


def relock_masters(analyst: Path, *, remove: bool) -> int:
    """Returns how many there are."""
    deployment = read_deployment(analyst)
    ids = [public.key_id for public in deployment.keys]
    locked = any(is_locked(master_path(analyst, deployment, key_id)) for key_id in ids)
    old = obtain_passphrase() if locked else None
    new = None if remove else obtain_new_passphrase(replacing=locked)
    masters = []
    for key_id in ids:
        try:
            masters.append(read_master(analyst, deployment, key_id, old))
        except InputError:  # a change that broke off may have reached this key
            if new is None:
                raise
            masters.append(read_master(analyst, deployment, key_id, new))
    for master in masters:
        write_master(analyst, deployment, master, new)
    return len(masters)


def relock_helper_key(folder: Path, *, remove: bool) -> None:
    key_id, path = read_deployment(folder).key_id, folder / KEY_FILE
    locked, helper = helper_key_is_locked(path), read_helper_key(path, key_id)
    write_helper_key(path, helper, None if remove else obtain_new_passphrase(replacing=locked))
