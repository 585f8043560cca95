"""Meters as processes: the firmware on its host port, fed through pipes."""

import os
import selectors
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from hushmeter.embedded.processes import Children
from hushmeter_core.errors import UnavailableError

_SILENCE_SECONDS = 300


def find_firmware(*, lean: bool) -> Path:
    checkout_build = Path(__file__).resolve().parents[3] / "build" / "host"
    folder = Path(os.environ.get("HUSHMETER_FIRMWARE") or checkout_build)
    program = folder / ("meter-lean" if lean else "meter")
    if not os.access(program, os.X_OK):
        raise UnavailableError(
            "this needs the meter's firmware, built for this computer: run `make firmware` in a "
            "checkout of hushmeter, and set HUSHMETER_FIRMWARE to its build/host folder. "
            "`hushmeter import` loads a file without it"
        )
    return program


class Fleet:
    def __init__(self, program: Path, files: Mapping[str, tuple[Path, Path]]) -> None:
        """`files` has each meter's provisioning blob and flash."""
        self._meters: dict[str, subprocess.Popen[bytes]] = {}
        self._unread = dict.fromkeys(files, b"")
        with ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile("a+b"))
            children = stack.enter_context(Children())
            self._selector = stack.enter_context(selectors.DefaultSelector())
            for name, (blob, flash) in files.items():
                meter = self._meters[name] = children.start(
                    [str(program), "--blob", str(blob), "--flash", str(flash), "--no-sync"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._errors,
                )
                assert meter.stdout
                self._selector.register(meter.stdout, selectors.EVENT_READ, name)
            self._wait_for(b"ready", set(files))
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def feed(self, lines: Mapping[str, str]) -> None:
        """Give meters a few lines each, and wait until the gateway has answered for them all."""
        for name, text in lines.items():
            pipe = self._meters[name].stdin
            assert pipe
            try:
                pipe.write(f"{text}sync now\n".encode())
            except BrokenPipeError:
                raise self._stopped(name) from None
        self._wait_for(b"synced", set(lines))

    def _wait_for(self, word: bytes, waiting: set[str]) -> None:
        while waiting:
            readable = self._selector.select(_SILENCE_SECONDS)
            if not readable:
                raise UnavailableError(
                    f"meter {min(waiting)} has had no answer for {_SILENCE_SECONDS} s: mend what "
                    "the messages above say, then run this again to finish"
                )
            for key, _ in readable:
                if not (data := os.read(key.fd, 1 << 16)):
                    raise self._stopped(key.data)
                *lines, self._unread[key.data] = (self._unread[key.data] + data).split(b"\n")
                if any(line.startswith(word) for line in lines):
                    waiting.discard(key.data)

    def _stopped(self, name: str) -> UnavailableError:
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip().splitlines()
        return UnavailableError(f"meter {name} stopped: {said[-1] if said else 'it was killed'}")
