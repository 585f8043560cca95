"""Makes the helper's folder, and changes its credentials."""

import fcntl
import os
from collections.abc import Callable
from pathlib import Path

from hushmeter.helper_key_file import KEY_FILE, write_helper_key
from hushmeter.party_files import create_folder, read_deployment, write_token
from hushmeter.private_files import write_private
from hushmeter.token_requests import new_token
from hushmeter_cloud.helper_files import TOKEN_FILE
from hushmeter_core.deployment import Deployment
from hushmeter_core.messages import token_digest
from hushmeter_core.multikey.helper import Helper
from hushmeter_helper.credentials import CREDENTIALS_FILE, Credentials


def create_helper(
    folder: Path, deployment: Deployment, key: Helper, passphrase: str | None = None
) -> None:
    create_folder(folder, deployment, {})
    write_helper_key(folder / KEY_FILE, key, passphrase)
    write_private(folder / CREDENTIALS_FILE, Credentials([]).to_json())


def introduce(cloud: Path, helper: Path) -> None:
    """Gives a cloud in the same home its token."""
    token = new_token()
    write_token(cloud / TOKEN_FILE, read_deployment(cloud), token)
    change_credentials(helper, lambda known: known.adding("cloud", token_digest(token)))


def change_credentials(folder: Path, change: Callable[[Credentials], Credentials]) -> None:
    """Under a lock, so that an approval cannot undo a revocation beside it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        write_private(folder / CREDENTIALS_FILE, change(Credentials.read(folder)).to_json())
    finally:
        os.close(descriptor)
