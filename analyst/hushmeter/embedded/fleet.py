"""Meters as processes: the firmware on its host port."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from hushmeter.embedded.consoles import Consoles
from hushmeter.embedded.processes import Children, last_line


@contextmanager
def run_fleet(
    program: Path, files: Mapping[str, tuple[Path, Path]], *, p1: bool = False, linked: bool = True
) -> Iterator[Consoles]:
    """`files` has each meter's blob and flash. They take telegrams if `p1`, and else values.

    Unless `linked` is false, this waits until each has been welcomed by its gateway.
    """
    with tempfile.NamedTemporaryFile("ab") as errors, Children() as children:
        ends = {}
        for name, (blob, flash) in files.items():
            command = [str(program), "--blob", str(blob), "--flash", str(flash), "--no-sync"]
            meter = children.start(
                [*command, "--p1"] if p1 else command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors.file,
            )
            assert meter.stdin and meter.stdout
            ends[name] = (meter.stdin.fileno(), meter.stdout.fileno())
        with closing(Consoles(ends, lambda: last_line(Path(errors.name)))) as consoles:
            consoles.wait_for("ready", files if linked else ())
            yield consoles


def feed_lines(consoles: Consoles, lines: Mapping[str, str]) -> None:
    """Give meters lines of values, and wait until the gateway has answered for them all."""
    consoles.exchange(
        {name: f"{text}sync now\n".encode() for name, text in lines.items()}, "synced"
    )
