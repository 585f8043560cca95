"""The helper's folder: its deployment, key and credentials, and never a ciphertext."""

from contextlib import suppress
from pathlib import Path

from hushmeter_core.deployment import FILE_NAME, Deployment
from hushmeter_core.envelope import is_store
from hushmeter_core.errors import InputError, PolicyError


def open_folder(folder: Path) -> Deployment:
    if not folder.exists():
        raise InputError(
            f"the helper is not in the home {folder.parent}: run this on the helper's host. Only "
            "a multi-key deployment has one"
        )
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"{folder} has no {FILE_NAME}: restore it, or copy another party's")
    refuse_stores(folder)
    return Deployment.from_json((folder / FILE_NAME).read_bytes())


def refuse_stores(folder: Path) -> None:
    """The helper has no store of its own, so any is another party's, whatever its name."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with suppress(FileNotFoundError), path.open("rb") as file:
            if is_store(file.read(64)):
                raise PolicyError(
                    f"{path} is a store of a cloud or gateway, all of whose readings the helper's "
                    "key would open: remove it from the helper's folder"
                )
