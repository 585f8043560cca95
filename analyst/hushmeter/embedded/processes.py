"""Child processes that cannot outlive this one."""

import resource
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from hushmeter_core.errors import UnavailableError

Stream = int | IO[bytes]


class Children:
    """A process group whose leader ends it when our pipe closes, even if we are killed."""

    def __init__(self) -> None:
        self._leader = subprocess.Popen(
            ["sh", "-c", "read _; kill 0"], stdin=subprocess.PIPE, process_group=0
        )
        self._started: list[subprocess.Popen[bytes]] = []

    def start(
        self, command: Sequence[str], *, stdin: Stream, stdout: Stream, stderr: Stream
    ) -> "subprocess.Popen[bytes]":
        child = subprocess.Popen(
            command, 0, stdin=stdin, stdout=stdout, stderr=stderr, process_group=self._leader.pid
        )
        self._started.append(child)
        return child

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._leader.communicate()
        for child in self._started:
            with child, suppress(subprocess.TimeoutExpired):
                try:
                    child.wait(10)
                finally:
                    child.kill()


def allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or count <= soft:
        return
    if hard != resource.RLIM_INFINITY and count > hard:
        raise UnavailableError(
            f"that many meters need {count:,} open files, and the limit is {hard:,}: "
            "take fewer with --meters, or use `hushmeter import`"
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))


def last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2]
