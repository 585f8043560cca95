"""How a running server tells its home's other commands where it listens."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hushmeter_core.errors import UnavailableError

ENDPOINT_FILE = "endpoint"


@contextmanager
def announce(folder: Path, url: str) -> Iterator[None]:
    """The lock dies with the process."""
    with (folder / ENDPOINT_FILE).open("a") as file:
        if announced_url(folder) is not None:
            raise UnavailableError(
                f"this home's {folder.name} is running already: stop that one first"
            )
        fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
        file.write(url)
        file.flush()
        yield


def announced_url(folder: Path) -> str | None:
    try:
        with (folder / ENDPOINT_FILE).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read()
    except FileNotFoundError:
        pass
    return None
