"""A Mosquitto on loopback, for as long as a command needs it."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hushmeter.embedded.processes import Children
from hushmeter_core.errors import UnavailableError

HOST = "127.0.0.1"
DEFAULT_PORT = 18830

_START_SECONDS = 30
_CONFIGURATION = """\
listener {port} {host}
allow_anonymous true
set_tcp_nodelay true
max_inflight_messages 4000
max_queued_messages 100000
log_type error
log_type information
connection_messages false
"""


def find_mosquitto() -> str:
    # Debian installs it outside an ordinary user's PATH.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    if found := shutil.which(os.environ.get("HUSHMETER_MOSQUITTO", "mosquitto"), path=path):
        return found
    raise UnavailableError(
        "this needs the Mosquitto broker: install it with `sudo apt-get install mosquitto`, "
        "or name the program in HUSHMETER_MOSQUITTO"
    )


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def run_broker(port: int = 0) -> Iterator[tuple[str, int]]:
    program, port = find_mosquitto(), port or free_port()
    with tempfile.TemporaryDirectory() as scratch, Children() as children:
        configuration, log = Path(scratch, "mosquitto.conf"), Path(scratch, "log")
        configuration.write_text(_CONFIGURATION.format(host=HOST, port=port))
        with log.open("wb") as output:
            process = children.start(
                [program, "-c", str(configuration)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        # Its own word, since whatever answers on the port might be another program.
        deadline = time.monotonic() + _START_SECONDS
        while not (said := log.read_text(errors="replace").strip()).endswith("running"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise UnavailableError(
                    f"Mosquitto did not start on port {port} ({said.splitlines()[-1:]}): "
                    "free that port, or name a running broker with --broker"
                )
            time.sleep(0.01)
        yield HOST, port
