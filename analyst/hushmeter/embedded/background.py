"""Hands the gateway's backlog to the cloud in a second process, while an import goes on.

It only saves time: whatever it leaves, the import's own last hand-off sends.
"""

import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from hushmeter.embedded.home import Home
from hushmeter_core import messages
from hushmeter_core.answer import Failure
from hushmeter_core.errors import HushmeterError
from hushmeter_gateway.forwarder import Forwarder
from hushmeter_gateway.store import Store
from hushmeter_gateway.uplink import Uplink

# After each batch it must wait for the import's lock on the store, so it takes few.
_BATCH_BYTES = 16 << 20


@contextmanager
def background_hand_off(home: Home, cloud_url: str | None) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each commit. The child ends when our pipe closes."""
    command = [sys.executable, "-P", "-m", __name__, str(home.path), home.gateway_name]
    command.append(cloud_url or "")
    pipe = subprocess.PIPE
    with subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, process_group=0) as child:

        def finish() -> None:
            if failure := child.communicate()[0]:
                raise messages.error_from(msgspec.json.decode(failure, type=Failure))

        def wake() -> None:
            if child.stdin and not child.stdin.closed:
                try:
                    child.stdin.write(b"\n")
                except BrokenPipeError:
                    finish()

        try:
            yield wake
            if child.stdin and not child.stdin.closed:
                finish()
        finally:
            child.kill()


def _serve(home: Home, cloud_url: str | None) -> None:
    with (
        home.cloud_url(cloud_url) as url,
        Store(home.gateway) as store,
        Uplink.open(store, url) as uplink,
        open(0, "rb", buffering=0) as wakings,
    ):
        while wakings.read(1 << 16):
            Forwarder(store, uplink, _BATCH_BYTES).drain()


if __name__ == "__main__":
    with suppress(OSError, sqlite3.Error):  # the import meets it too, and reports it
        try:
            _serve(Home(Path(sys.argv[1]), sys.argv[2]), sys.argv[3] or None)
        except HushmeterError as error:
            sys.stdout.buffer.write(msgspec.json.encode(messages.failure_from(error)))
