"""Runs requests on the images of firmware/bench in Renode, which counts their instructions."""

import shutil
import struct
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RENODE = ROOT / ".deps/renode/run"
TIMEOUT_S = 540

_HEADER = struct.Struct("<II")
_ALIGNMENT = 8


class EmulatorError(Exception):
    """An image could not be built, or did not answer every request."""


class Operation(IntEnum):
    """As in firmware/bench/bench.h, which gives the data of each."""

    SPIN = 1
    USE_BLOB = auto()
    USE_MODULUS = auto()
    ONLINE = auto()
    SUBTRACT = auto()
    PREPARE = auto()
    MASK = auto()
    DRAW = auto()
    LADDER = auto()
    OFFLINE = auto()
    EXP_MOD = auto()
    MONTMUL = auto()
    MULTIPLY = auto()
    SQUARE = auto()
    REDUCE = auto()
    SELECT = auto()
    USE_SEED = auto()
    FRAME = auto()
    WORK = auto()


@dataclass(frozen=True)
class Image:
    core: str
    profile: str

    @property
    def path(self) -> str:
        """The ELF file, from the repository's root."""
        return f"build/bench/{self.core}/{self.profile}.elf"


M4 = Image("cortex-m4", "full")
M4_PORTABLE = Image("cortex-m4", "portable")
M4_MULTIKEY = Image("cortex-m4", "multikey")
M0 = Image("cortex-m0plus", "full")


@dataclass
class Call:
    """A request, and once it has run, the reply."""

    operation: Operation
    data: bytes
    instructions: int = 0
    reply: bytes = b""

    @property
    def number(self) -> int:
        return int.from_bytes(self.reply, "little")


def little(number: int, length: int) -> bytes:
    """Write `number` mod 256^length."""
    return (number % (1 << 8 * length)).to_bytes(length, "little")


def run(calls: Mapping[Image, Sequence[Call]]) -> None:
    """Build the images, run each one's calls in order, and fill in the replies."""
    if shutil.which("arm-none-eabi-gcc") is None:
        raise EmulatorError("install gcc-arm-none-eabi and libnewlib-arm-none-eabi")
    _execute(ROOT / "scripts/need-renode")
    _execute("make", "-s", "-j2", "-C", ROOT / "firmware", *(f"../{image.path}" for image in calls))
    with tempfile.TemporaryDirectory(prefix="hushmeter-bench-") as name:
        folder = Path(name)
        # Through the link, the script needs no quoting for whatever the root's path holds.
        (folder / "root").symlink_to(ROOT)
        script = []
        for index, (image, requests) in enumerate(calls.items()):
            (folder / f"requests{index}").write_bytes(b"".join(map(_encode, requests)))
            script += [
                f"$platform=@root/renode/bench/{image.core}.repl",
                f"$image=@root/{image.path}",
                f"$requests=@requests{index}",
                f'$replies="replies{index}"',
                "include @root/renode/bench/run.resc",
            ]
        (folder / "all.resc").write_text("\n".join([*script, "quit", ""]))
        log = _execute(RENODE, "--disable-gui", "--console", "-p", "all.resc", folder=folder)
        for index, (image, requests) in enumerate(calls.items()):
            replies = folder / f"replies{index}"
            if not replies.exists():
                raise EmulatorError(f"Renode did not run {image.path}:\n{log}")
            _decode(replies.read_bytes(), image, requests)


def _execute(*command: str | Path, folder: Path = ROOT) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise EmulatorError(f"{command[0]} did not end within {TIMEOUT_S} s") from None
    if done.returncode != 0:
        raise EmulatorError(f"{command[0]} failed:\n{done.stdout}")
    return done.stdout


def _encode(call: Call) -> bytes:
    padding = bytes(-len(call.data) % _ALIGNMENT)
    return _HEADER.pack(call.operation, len(call.data)) + call.data + padding


def _decode(replies: bytes, image: Image, calls: Sequence[Call]) -> None:
    answered, _ = _HEADER.unpack_from(replies)
    if answered < len(calls):
        operation = calls[answered].operation.name
        raise EmulatorError(f"{image.path} stopped in request {answered}, {operation}")
    offset = _HEADER.size
    for call in calls:
        call.instructions, length = _HEADER.unpack_from(replies, offset)
        offset += _HEADER.size
        call.reply = replies[offset : offset + length]
        offset += length + -length % _ALIGNMENT
