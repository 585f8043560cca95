"""What the examples' commands share: clear errors, and files for their parties' messages."""

import os
import tempfile
from pathlib import Path
from typing import Any

import click

from hushmeter_core.envelope import kind_of
from hushmeter_core.errors import HushmeterError, InputError

IN_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUT_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

_HEAD_BYTES = 64


class Commands(click.Group):
    """Lists its commands in the order of their use. An expected error is one line, and status 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HushmeterError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            cure = "check the path, its permissions and the disk's space"
            raise click.ClickException(f"{error}: {cure}") from None


def write_message(path: Path, data: bytes) -> None:
    """A reader finds the old content or all of the new. Only a file of its kind is replaced."""
    _require_folder(path)
    if path.exists():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head and (kind := kind_of(head)) != kind_of(data[:_HEAD_BYTES]):
            raise InputError(
                f"{path} holds {f'a {kind}' if kind else 'something else'}, and would be "
                "overwritten: choose another name"
            )
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        (draft := Path(folder, "draft")).write_bytes(data)
        draft.replace(path)


def write_secret(path: Path, data: bytes) -> None:
    """For its owner alone. It never replaces a file, since a lost key loses all under it."""
    _require_folder(path)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(data)
        draft.flush()
        os.fsync(draft.fileno())
        try:
            path.hardlink_to(draft.name)
        except FileExistsError:
            raise InputError(f"{path} exists, and may be a key: choose another name") from None


def _require_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}: make it first")
