"""The boards that the firmware runs on, and where their builds are."""

import os
from dataclasses import dataclass
from pathlib import Path

from hushmeter_core.errors import UnavailableError

HOST = "host"


@dataclass(frozen=True)
class Board:
    """As in the board's memory.ld."""

    blob_address: int
    journal_address: int
    journal_bytes: int
    erased: bytes


BOARDS = {
    "nrf52840": Board(0xBE000, 0xC0000, 256 << 10, b"\xff"),
    "stm32l072": Board(0x08016000, 0x08018000, 96 << 10, b"\x00"),
}


def checkout() -> Path:
    return Path(os.environ.get("HUSHMETER_CHECKOUT") or Path(__file__).parents[3]).resolve()


def find_firmware(board: str, *, lean: bool) -> Path:
    name = ("meter-lean" if lean else "meter") + ("" if board == HOST else ".elf")
    return _built(checkout() / "build" / board / name, f"the meter's firmware for the {board}")


def find_renode() -> Path:
    return _built(checkout() / ".deps" / "renode" / "run", "the Renode emulator")


def _built(path: Path, what: str) -> Path:
    if not path.is_file():
        raise UnavailableError(
            f"this needs {what}: run `make setup` in a checkout of hushmeter and, unless this "
            "command comes from there, name that folder in HUSHMETER_CHECKOUT. "
            "`hushmeter import` loads a CSV file without it"
        )
    return path
