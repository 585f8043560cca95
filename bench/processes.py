"""Starts processes on chosen cores, and reads their time and memory. Linux only."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

HUSHMETER = [sys.executable, "-m", "hushmeter"]

_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Finished:
    """Wall time from start to exit, and the peak resident bytes of it and of each child."""

    seconds: float
    peaks: list[int]


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


@contextmanager
def pinned(count: int) -> Iterator[None]:
    """Keep this thread, and for good whatever it starts meanwhile, to the same `count` cores."""
    before = cores()
    os.sched_setaffinity(0, before[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def worker(count: int) -> Iterator[ProcessPoolExecutor]:
    """A new Python process on `count` cores, whose memory and thread pools are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pinned(count):
            pool.submit(_discard_output).result()
        yield pool


def _discard_output() -> None:
    """sf-heu logs to standard output, which is for the tables."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def hushmeter(*arguments: object) -> Finished:
    """Run a command to its end."""
    peaks: dict[int, int] = {}
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen([*HUSHMETER, *map(str, arguments)], stdout=log, stderr=log) as process,
    ):
        while process.poll() is None:
            _note_peaks(process.pid, peaks)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLE_SECONDS)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            sys.exit(f"`hushmeter {arguments[0]}` failed:\n{log.read()}")
    return Finished(seconds, list(peaks.values()))


def peak_bytes(pid: int) -> int:
    """The peak resident sizes of a running process and its children, added up."""
    peaks: dict[int, int] = {}
    _note_peaks(pid, peaks)
    return sum(peaks.values())


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond: /proc counts in ticks of 10 ms."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def _note_peaks(pid: int, peaks: dict[int, int]) -> None:
    folder = Path("/proc") / str(pid)
    with suppress(OSError):  # it has just ended
        for line in (folder / "status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peaks[pid] = int(line.split()[1]) * 1024
        for children in folder.glob("task/*/children"):
            for child in children.read_text().split():
                _note_peaks(int(child), peaks)
