"""Meters as emulated boards, all in one Renode process, each with a modem and a P1 port."""

import os
import subprocess
import tempfile
import time
import tty
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path
from typing import Self

from hushmeter.embedded.boards import BOARDS, checkout, find_firmware, find_renode
from hushmeter.embedded.consoles import Consoles
from hushmeter.embedded.modems import Modem, Modems
from hushmeter.embedded.processes import Children, last_line
from hushmeter.private_files import write_private
from hushmeter_core.deployment import Engine
from hushmeter_core.errors import UnavailableError

_COMMAND_SECONDS = 300
_PARTS = ("elf", "blob", "journal", "modem", "sensor", "hangups")


class Emulator:
    """Driven through its console and ptys: Renode's sockets would listen on every interface."""

    def __init__(
        self,
        board: str,
        files: Mapping[str, tuple[Path, Path]],
        broker: tuple[str, int],
        *,
        lean: bool,
        engine: Engine = "labhe",
        linked: bool = True,
    ) -> None:
        """`files` has each meter's blob, and its journal, which is saved again at the end."""
        self._board = BOARDS[board]
        self._machines = {name: f"meter{number}" for number, name in enumerate(files)}
        self._journals = {name: journal for name, (_, journal) in files.items()}
        self._markers = count()
        with ExitStack() as stack:
            self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._log = self._scratch / "log"
            self._renode = stack.enter_context(Children()).start(
                [str(find_renode()), "--disable-gui", "--console", "--plain"],
                stdin=subprocess.PIPE,
                stdout=(log := stack.enter_context(self._log.open("wb"))),
                stderr=log,
            )
            elf = find_firmware(board, lean=lean, engine=engine)
            for name, (blob, journal) in files.items():
                self._create(name, board, elf, blob, journal)
            modems = [Modem(self._open(stack, n, "modem"), self._path(n, "hangups")) for n in files]
            stack.enter_context(Modems(modems, broker))
            ends = {
                n: (self._open(stack, n, "sensor"), self._open(stack, n, "sensor")) for n in files
            }
            self.consoles = stack.enter_context(
                closing(Consoles(ends, lambda: last_line(self._log)))
            )
            self.run("emulation StartAll")
            self.consoles.wait_for("ready" if linked else "link", files)  # "link down"
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        # A journal that is not saved is an old image: the meter will notice, and make a new seed.
        with self._resources:
            if failure is None:
                self.run("emulation PauseAll")
                for name, path in self._journals.items():
                    write_private(path, self.journal(name))

    def run(self, *commands: str, meter: str | None = None) -> None:
        """Run monitor commands, on a meter's machine if one is named, and wait for their end."""
        marker = self._scratch / f"done{next(self._markers)}"
        selection = [f'mach set "{self._machines[meter]}"'] if meter else []
        script = self._scratch / "commands.resc"
        script.write_text(
            "\n".join([*selection, *commands, f"python \"open('{marker}', 'w').close()\""])
        )
        finished = marker.with_suffix(".finished")
        assert self._renode.stdin
        with suppress(BrokenPipeError):
            self._renode.stdin.write(
                f"include @{script}\npython \"open('{finished}', 'w').close()\"\n".encode()
            )
        deadline = time.monotonic() + _COMMAND_SECONDS
        while not finished.exists() and self._renode.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        if not marker.exists():
            said = self._log.read_text(errors="replace")[-600:]
            raise UnavailableError(f"Renode failed; this needs version 1.16. It said:\n{said}")

    def read(self, meter: str, address: int, length: int) -> bytes:
        dump = self._scratch / "dump"
        contents = f"monitor.Machine.SystemBus.ReadBytes({address}, {length})"
        self.run(
            f"python \"import System; System.IO.File.WriteAllBytes('{dump}', {contents})\"",
            meter=meter,
        )
        return dump.read_bytes()

    def journal(self, meter: str) -> bytes:
        return self.read(meter, self._board.journal_address, self._board.journal_bytes)

    def reset(self, meter: str, journal: bytes | None = None) -> None:
        """Cut the power wherever the firmware is, and meanwhile replace its journal if given."""
        loading = []
        if journal is not None:
            self._path(meter, "journal").write_bytes(journal)
            loading = [
                f"sysbus LoadBinary @{self._path(meter, 'journal')} {self._board.journal_address}"
            ]
        self.run("emulation PauseAll", *loading, "machine Reset", "emulation StartAll", meter=meter)

    def _create(self, name: str, board: str, elf: Path, blob: Path, journal: Path) -> None:
        # Copies, since the monitor cannot take every path that a home may have.
        saved = journal.read_bytes() if journal.exists() else b""
        whole = len(saved) == self._board.journal_bytes
        self._path(name, "journal").write_bytes(
            saved if whole else self._board.erased * self._board.journal_bytes
        )
        self._path(name, "blob").write_bytes(blob.read_bytes())
        self._path(name, "elf").symlink_to(elf)
        self._path(name, "hangups").touch()
        scripts = self._path(name, "renode")
        scripts.symlink_to(checkout() / "renode")
        self.run(
            "mach clear",
            f'$name="{self._machines[name]}"',
            *(f"${part}=@{self._path(name, part)}" for part in _PARTS),
            f"include @{scripts / board}.resc",
        )

    def _open(self, stack: ExitStack, name: str, uart: str) -> int:
        descriptor = os.open(self._path(name, uart), os.O_RDWR | os.O_NOCTTY)
        stack.callback(os.close, descriptor)
        tty.setraw(descriptor)
        return descriptor

    def _path(self, name: str, part: str) -> Path:
        return self._scratch / f"{self._machines[name]}.{part}"
