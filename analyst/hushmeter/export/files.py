"""Output files, which are whole or left as they were."""

import os
import secrets
import shutil
from pathlib import Path

from hushmeter_core.errors import InputError


def require_writable(path: Path) -> None:
    """For use before long work."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: make the folder {path.parent} first")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: check the permissions, or name another file")


def write_whole(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device, which must stay one
        path.write_bytes(data)
        return
    target = path.resolve()
    draft = target.with_name(f".hushmeter-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
