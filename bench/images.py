"""Flash, RAM and payload of the whole images, measured while they meter in Renode."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

import hushmeter
from hushmeter.embedded.boards import BOARDS
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.create import create_home
from hushmeter.embedded.pipeline import Firmware, Pipeline, open_pipeline
from hushmeter.embedded.renode import Emulator
from hushmeter.embedded.replay import TableReplay
from hushmeter.embedded.wiretap import Wiretap
from hushmeter.tables import Column, Household
from hushmeter_cloud.policy import Policy
from hushmeter_core.channels import default_channel
from hushmeter_core.frames import Kind
from hushmeter_core.master import MasterKey
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.trapdoor import Trapdoor

FLASH_LIMIT = {"full": 64 << 10, "lean": 64 << 10, "multikey": 128 << 10}
RAM_LIMIT = {"full": 16 << 10, "lean": 8 << 10, "multikey": 144 << 10}
LEAN_PAYLOAD_LIMIT = 80

_STACK_PAINT = b"\xc5"
_FIRST_SLOT = 1_000_000
_VALUES = {"kwh": [250, 0, 1375], "kwh_export": [3, 40]}


@dataclass(frozen=True)
class Footprint:
    code: int
    blob: int
    static_ram: int
    stack: int
    stack_reserved: int
    payload: int  # of a reading of one channel

    def within_limits(self, profile: str) -> bool:
        return (
            self.code + self.blob <= FLASH_LIMIT[profile]
            and self.static_ram + self.stack <= RAM_LIMIT[profile]
            and self.stack < self.stack_reserved
            and (profile != "lean" or self.payload <= LEAN_PAYLOAD_LIMIT)
        )


def symbols(elf: Path) -> dict[str, int]:
    listing = subprocess.check_output(["arm-none-eabi-nm", elf], text=True)
    return {parts[2]: int(parts[0], 16) for parts in map(str.split, listing.splitlines())}


def stack_used(emulator: Emulator, meter: str, at: dict[str, int]) -> int:
    """Since the last reset, by the paint that is left."""
    stack = emulator.read(meter, at["image_stack"], at["image_stack_end"] - at["image_stack"])
    return len(stack.lstrip(_STACK_PAINT))


def measure(master: MasterKey | Helper, board: str, profile: str) -> Footprint:
    """Boot, enrol, meter two channels from P1 telegrams and reset; then read the stack's paint."""
    keyed = profile == "multikey"
    firmware = Firmware(board, profile == "lean", "multikey" if keyed else "labhe")
    elf = firmware.image()
    at = symbols(elf)
    reserved = at["image_stack_end"] - at["image_stack"]
    columns = {
        name: Column(_FIRST_SLOT + np.arange(len(values)), np.array(values))
        for name, values in _VALUES.items()
    }
    households = [Household("bench", None, columns)]
    channels = [default_channel(name, []) for name in _VALUES]
    with tempfile.TemporaryDirectory() as folder:
        home = create_home(
            Path(folder), master, interval=1800, zone=ZoneInfo("UTC"), policy=Policy("open", 1)
        )
        with (
            home.cloud_url() as url,
            home.announce(url),
            run_broker() as broker,
            Wiretap(broker) as wiretap,
            open_pipeline(home) as pipeline,
        ):
            replay = TableReplay(pipeline, firmware, broker, households, channels)
            if keyed:  # whose offline work takes minutes at the chip's own speed
                pipeline.emulator.run("cpu PerformanceInMips 1000", meter="bench")
            replay.feed(households)
            (blob,) = (path.stat().st_size for path in home.meters.glob("*/*"))
            if keyed:
                _approve(home.path, pipeline)
            stacks = [stack_used(pipeline.emulator, "bench", at)]
            pipeline.emulator.reset("bench")
            pipeline.consoles.wait_for("ready", ["bench"])
            stacks.append(stack_used(pipeline.emulator, "bench", at))
        _check_answer(home.path)
    readings = (Kind.LEAN_READING, Kind.FULL_READING, Kind.KEYED_READING)
    sizes = subprocess.check_output(["arm-none-eabi-size", elf], text=True).splitlines()[1].split()
    text, data, zeroed = map(int, sizes[:3])
    return Footprint(
        code=text + data,
        blob=blob,
        static_ram=data + zeroed - reserved,
        stack=max(stacks),
        stack_reserved=reserved,
        payload=min(len(frame) for _, frame in wiretap.messages if frame[1] in readings),
    )


def _approve(home: Path, pipeline: Pipeline) -> None:
    """So that the stack's mark covers a signature's check and a share."""
    pipeline.consoles.exchange({"bench": b"?consent approve\n"}, "consent")
    with hushmeter.connect(home) as connection:
        (answer,) = connection.query("SELECT sum(kwh * 1000) FROM readings", consent=True, wait=300)
    if answer != (sum(_VALUES["kwh"]),):
        raise SystemExit(f"with the image's share, the total opens as {answer}")


def _check_answer(home: Path) -> None:
    with hushmeter.connect(home) as connection:
        sql = (
            "SELECT sum(kwh * 1000), sum(kwh_export * 1000), sum(kwh * kwh * 1000000) FROM readings"
        )
        (answer,) = connection.query(sql)
    truth = (*map(sum, _VALUES.values()), sum(value**2 for value in _VALUES["kwh"]))
    if answer != truth:
        raise SystemExit(f"the image's readings decrypt to {answer}, not {truth}")


def main() -> int:
    master, passed = MasterKey.generate("jl3072"), True
    helper = Helper.around(Trapdoor.generate("bcp3072"))
    print("Whole images under jl3072 and bcp3072, in bytes")
    headers = (
        "code",
        "blob",
        "flash",
        "its limit",
        "static",
        "stack",
        "RAM",
        "its limit",
        "payload",
    )
    print(f"{'board':<10} {'profile':<8}", *(f"{header:>9}" for header in headers))
    for board, layout in BOARDS.items():
        for profile in RAM_LIMIT if layout.multikey_blob_address else ("full", "lean"):
            f = measure(helper if profile == "multikey" else master, board, profile)
            flash = (f.code, f.blob, f.code + f.blob, FLASH_LIMIT[profile])
            ram = (f.static_ram, f.stack, f.static_ram + f.stack, RAM_LIMIT[profile])
            cells = (f"{number:>9,}" for number in (*flash, *ram, f.payload))
            print(f"{board:<10} {profile:<8}", *cells, flush=True)
            passed &= f.within_limits(profile)
    print(
        f"A lean payload may be {LEAN_PAYLOAD_LIMIT}:",
        "all limits hold." if passed else "a limit is missed.",
    )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
