"""Reads the lattice cache. Workers load this, and not the store."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hushmeter_core.errors import UnavailableError
from hushmeter_core.records import HEADER_BYTES, record_header


class LostError(UnavailableError):
    """A file was evicted, or was damaged and has been removed."""


@dataclass(frozen=True)
class Files:
    """One generation's. It can be sent to a worker on this host."""

    folder: Path
    key_id: bytes

    def touch(self, name: str) -> bool:
        """Whether it is there. If so, it is now the last to be evicted."""
        try:
            os.utime(self.folder / name, ns=(time.time_ns(),) * 2)
        except OSError:
            return False
        return True

    def read(self, name: str) -> bytes:
        """Header and payload are read apart, which saves copying the payload."""
        path = self.folder / name
        with suppress(OSError), path.open("rb", buffering=0) as file:
            header, payload = file.read(HEADER_BYTES), file.readall()
            if header == record_header(self.key_id, name.encode(), payload):
                return payload
        with suppress(OSError):
            path.unlink()
        raise LostError("the cloud's lattice cache lost a file meanwhile: ask again")
