"""One process at a time compacts, drops or erases. The lock dies with its process."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger(__name__)

LOCK_FILE = "maintenance.lock"


@contextmanager
def maintenance_lock(folder: Path, *, wait: bool) -> Iterator[bool]:
    """Yields whether it is held."""
    with (folder / LOCK_FILE).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = wait
            if wait:
                log.warning("Waiting for another compaction of this store to end.")
                fcntl.flock(file, fcntl.LOCK_EX)
        yield held
