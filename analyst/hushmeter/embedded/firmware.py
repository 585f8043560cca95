"""A build of the firmware, and the files that make it a particular meter of a home."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hushmeter.embedded.boards import HOST, find_firmware, find_renode
from hushmeter.embedded.broker import find_mosquitto
from hushmeter.embedded.home import Home
from hushmeter.embedded.renode import Emulator
from hushmeter.private_files import write_private
from hushmeter_core.deployment import Engine
from hushmeter_gateway.blobs import Blobs, Profile
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.store import Store

Files = dict[str, tuple[Path, Path]]  # each meter's blob and flash


@dataclass(frozen=True)
class Firmware:
    board: str = HOST
    lean: bool = False
    engine: Engine = "labhe"
    consent: str | None = None  # the owners' setting, if it is to change

    def image(self) -> Path:
        return find_firmware(self.board, lean=self.lean, engine=self.engine)

    def check_tools(self) -> None:
        self.image()
        find_mosquitto()
        if self.board != HOST:
            find_renode()

    def emulate(self, files: Files, broker: tuple[str, int], *, linked: bool = True) -> Emulator:
        return Emulator(
            self.board, files, broker, lean=self.lean, engine=self.engine, linked=linked
        )


def flash_path(home: Home, link_id: bytes, board: str) -> Path:
    return home.meters / f"{link_id.hex()}.{board}.flash"


@contextmanager
def meter_files(
    home: Home, store: Store, firmware: Firmware, names: Iterable[str], profile: Profile
) -> Iterator[Files]:
    """For meters that have a link. The blobs last only as long as this."""
    home.meters.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.meters) as scratch:
        files, blobs, registry = {}, Blobs(store), Registry(store)
        for name in names:
            data = blobs.build(name, profile)
            link_id = registry.require(name).link_id
            assert link_id
            write_private(blob := Path(scratch, link_id.hex()), data)
            files[name] = (blob, flash_path(home, link_id, firmware.board))
        yield files
