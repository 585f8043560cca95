"""Files of many messages, each after its length. They are too large to hold at once."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from hushmeter_core.envelope import kind_of
from hushmeter_core.errors import FormatError, InputError

_LENGTH_BYTES = 8
_HEAD_BYTES = 64


def write(path: Path, heading: bytes, messages: Iterable[bytes]) -> None:
    """A reader finds the old content or all of the new. Only a file of its kind is replaced."""
    if path.exists():
        with path.open("rb") as old:
            head = old.read(_LENGTH_BYTES + _HEAD_BYTES)
        if head and kind_of(head[_LENGTH_BYTES:]) != kind_of(heading):
            raise InputError(
                f"{path} holds something else, and would be overwritten: choose another name"
            )
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with (draft := Path(folder, "draft")).open("wb") as file:
            for message in chain([heading], messages):
                file.writelines([len(message).to_bytes(_LENGTH_BYTES, "little"), message])
        draft.replace(path)


def read(path: Path, count: int, skip: int = 0) -> Iterator[bytes]:
    """So many messages, after the first `skip`."""
    size = path.stat().st_size
    with path.open("rb") as file:
        for number in range(skip + count):
            length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
            if not 0 < length <= size - file.tell():
                raise FormatError(
                    f"{path} is cut short, or of another kind: check that it is right"
                )
            if number < skip:
                file.seek(length, 1)
            else:
                yield file.read(length)
