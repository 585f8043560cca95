"""Takes connections: on loopback unless there is TLS, and only so many at once."""

import asyncio
import ipaddress
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hushmeter_core.errors import InputError, UnavailableError
from hushmeter_serving.limits import ConnectionLimits

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"

_INVITING = {"cloud": "setup invite", "helper": "helper invite"}


class Identity:
    """A certificate and its key. A renewed pair serves from the next connection on."""

    def __init__(self, certificate: Path, key: Path) -> None:
        self._files = certificate, key
        try:
            self._seen, self._context = self._versions(), self._load()
        except OSError as error:
            raise InputError(
                f"cannot use {certificate} with {key} ({error}): run `hushmeter tls renew`, "
                "or `hushmeter tls install`"
            ) from None

    def context(self) -> ssl.SSLContext:
        try:
            if (versions := self._versions()) != self._seen:
                self._seen = versions
                self._context = self._load()
        except FileNotFoundError:
            pass
        except OSError as error:
            log.warning("the new certificate cannot be used, so the old one serves: %s", error)
        return self._context

    def _versions(self) -> list[tuple[int, int]]:
        return [(status.st_ino, status.st_mtime_ns) for status in map(Path.stat, self._files)]

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.load_cert_chain(*self._files, password="")
        return context


class Listener:
    """Accepts by itself, since asyncio's server cannot count a peer that stalls in a handshake."""

    def __init__(
        self, host: str, port: int, identity: Identity | None, limits: ConnectionLimits, party: str
    ) -> None:
        address = ipaddress.ip_address(host)
        if not (identity or address.is_loopback):
            raise InputError(
                f"listening on {host} needs TLS: give the {party} its public address with "
                f"`hushmeter {_INVITING[party]} --url https://HOST:PORT`"
            )
        self._identity, self._limits = identity, limits
        self._open: list[tuple[str, socket.socket]] = []
        self._handshakes: set[asyncio.Task[None]] = set()
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        # With the protocol named, asyncio turns off Nagle's delay on every connection.
        self._socket = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            self._socket.bind((host, port))
            self._socket.listen(1024)
        except OSError as error:
            self._socket.close()
            raise UnavailableError(
                f"cannot listen on port {port} of {host} ({error.strerror}): "
                "choose another with --port or --listen"
            ) from None
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        name = host if address.version == 4 else f"[{host}]"
        self.url = f"{'https' if identity else 'http'}://{name}:{self.port}"

    def close(self) -> None:
        self._socket.close()

    async def serve(self, protocol: Callable[[], asyncio.Protocol]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                connection, (peer, *_) = await loop.sock_accept(self._socket)
            except OSError:  # such as too many open files, which passes
                await asyncio.sleep(0.1)
                continue
            if self._has_room(peer):
                self._open.append((peer, connection))
                self._handshakes.add(task := loop.create_task(self._start(connection, protocol)))
                task.add_done_callback(self._handshakes.discard)
            else:
                connection.close()
            await asyncio.sleep(0)  # a flood of connections must not starve those that are open

    def _has_room(self, peer: str) -> bool:
        self._open = [entry for entry in self._open if entry[1].fileno() >= 0]
        return (
            len(self._open) < self._limits.connections
            and sum(peer == other for other, _ in self._open) < self._limits.connections_per_address
        )

    async def _start(
        self, connection: socket.socket, protocol: Callable[[], asyncio.Protocol]
    ) -> None:
        context = self._identity.context() if self._identity else None
        seconds = self._limits.head_seconds if context else None
        with suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(
                protocol,
                connection,
                ssl=context,
                ssl_handshake_timeout=seconds,
                ssl_shutdown_timeout=1 if context else None,
            )
