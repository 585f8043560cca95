"""The boards that the firmware runs on, and where their builds are."""

import os
from dataclasses import dataclass
from pathlib import Path

from hushmeter_core.deployment import Engine
from hushmeter_core.errors import InputError, UnavailableError

HOST = "host"
# Of the multi-key firmware.
CONSENT_SETTINGS = ("refuse", "homes", "approve")
MAX_HOPS = 32


@dataclass(frozen=True)
class Board:
    """As in the board's memory.ld."""

    blob_address: int
    journal_address: int
    journal_bytes: int
    erased: bytes
    multikey_blob_address: int | None = None  # without it, that firmware does not fit


BOARDS = {
    "nrf52840": Board(0xBE000, 0xC0000, 256 << 10, b"\xff", 0xB0000),
    "stm32l072": Board(0x08016000, 0x08018000, 96 << 10, b"\x00"),
}


def checkout() -> Path:
    return Path(os.environ.get("HUSHMETER_CHECKOUT") or Path(__file__).parents[3]).resolve()


def blob_address(board: str, engine: Engine) -> int:
    if board == HOST:
        return 0
    own = BOARDS[board]
    address = own.multikey_blob_address if engine == "multikey" else own.blob_address
    if address is None:
        roomy = [name for name, other in BOARDS.items() if other.multikey_blob_address]
        raise InputError(
            f"the multi-key firmware does not fit the {board}: choose {' or '.join([*roomy, HOST])}"
        )
    return address


def find_firmware(board: str, *, lean: bool, engine: Engine = "labhe") -> Path:
    if lean and engine == "multikey":
        raise InputError("the multi-key engine has no lean profile: leave out --lean")
    blob_address(board, engine)
    name = "meter-multikey" if engine == "multikey" else "meter-lean" if lean else "meter"
    path = checkout() / "build" / board / (name if board == HOST else f"{name}.elf")
    return _built(path, f"the meter's firmware for the {board}")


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
