"""HTTP requests to the cloud, over connections that stay open between them.

They go straight to the socket, as httpx takes longer over a request than the cloud does over a
sum from roll-ups.
"""

import select
import socket as sockets
import ssl
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from socket import socket
from urllib.parse import SplitResult, quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from hushmeter.http_response import Response
from hushmeter_core import messages
from hushmeter_core.errors import InputError

_CONNECT_SECONDS = 10
_PROBE_SECONDS = 30
# The cloud hangs up after five. A request must not cross that, since none is ever sent twice.
_IDLE_SECONDS = 2
_JOINED_BYTES = 1 << 16  # a larger body is not worth copying to save a packet


class Transport:
    """Requests may overlap, as seeds are fetched during an answer. Each has a connection."""

    def __init__(self, url: str, token: str, authority: Path | None = None) -> None:
        """Without an `authority`, the system's certificate authorities are trusted."""
        self._authority = authority
        self._url, self._address = url, messages.cloud_address(url)
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token for the cloud is damaged: restore its file")
        headers = {"Host": self._address.netloc.rpartition("@")[2]}
        headers |= messages.request_headers(token)
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._prefix = quote(self._address.path.rstrip("/"), safe="/%")
        self._idle: list[tuple[socket, float]] = []

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    @contextmanager
    def request(self, path: str, body: bytes = b"") -> Iterator[Response]:
        """A POST, or without a body a GET. A refusal is raised. Only a 429 has it sent again."""
        waited = 0
        while True:
            with self._exchange(path, body) as response:
                if 200 <= response.status < 300:
                    yield response
                    return
                refusal = messages.refusal(response.status, response.read())
            if not (delay := messages.retry_delay(response.status, response.retry_after, waited)):
                raise refusal
            time.sleep(delay)
            waited += delay

    @contextmanager
    def _exchange(self, path: str, body: bytes) -> Iterator[Response]:
        head = (
            f"{'POST' if body else 'GET'} {self._prefix}{path} HTTP/1.1\r\n"
            f"{self._headers}Content-Length: {len(body)}\r\n\r\n"
        )
        connection = None
        try:
            while (connection := self._take_idle()) and _was_dropped(connection):
                connection.close()
            connection = connection or _connect(self._address, self._authority)
            # The cloud may refuse, and hang up, before it has read the whole body.
            with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                if len(body) > _JOINED_BYTES:
                    connection.sendall(head.encode())
                    connection.sendall(body)
                else:
                    connection.sendall(head.encode() + body)
            response = Response(connection)
            yield response
            if response.status < 300 and response.leaves_connection_usable:
                self._idle.append((connection, time.monotonic()))
                connection = None
        except (OSError, HTTPException, UnicodeError) as error:
            raise messages.unreachable(self._url, error) from None
        finally:
            if connection:
                connection.close()

    def _take_idle(self) -> socket | None:
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                if time.monotonic() - since < _IDLE_SECONDS:
                    return connection
                connection.close()
        return None


def _connect(address: SplitResult, authority: Path | None) -> socket:
    """Every connection to the cloud is made here. Plain HTTP stays off proxies."""
    host, secure = address.hostname or "", address.scheme == "https"
    port = address.port or (443 if secure else 80)
    route = (secure and _tunnel(host, port)) or HTTPConnection(host, port, _CONNECT_SECONDS)
    with closing(route):
        route.connect()
        connection: socket = route.sock
        if secure:
            connection = _trusting(authority).wrap_socket(connection, server_hostname=host)
        route.sock = None
    connection.settimeout(None)  # an answer may take hours
    _keep_alive(connection)
    return connection


def _trusting(authority: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authority)
    except ssl.SSLError:
        raise messages.damaged_authority(authority) from None


def _keep_alive(connection: socket) -> None:
    """With no timeout, only probes notice a host that is gone. They also hold a NAT open."""
    connection.setsockopt(sockets.SOL_SOCKET, sockets.SO_KEEPALIVE, 1)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL"):
        if hasattr(sockets, name):
            connection.setsockopt(sockets.IPPROTO_TCP, getattr(sockets, name), _PROBE_SECONDS)


def _tunnel(host: str, port: int) -> HTTPConnection | None:
    """The way through the environment's proxy, if it names one for this host."""
    proxies = getproxies()
    url = proxies.get("https") or proxies.get("all")
    if not url or proxy_bypass(f"{host}:{port}"):
        return None
    proxy, headers = urlsplit(url if "://" in url else f"http://{url}"), {}
    if proxy.scheme != "http":
        raise OSError("its proxy must be an http:// one: change HTTPS_PROXY, or set NO_PROXY")
    if proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
        headers["Proxy-Authorization"] = f"Basic {b64encode(login).decode()}"
    tunnel = HTTPConnection(proxy.netloc.rpartition("@")[2], timeout=_CONNECT_SECONDS)
    tunnel.set_tunnel(host, port, headers)
    return tunnel


def _was_dropped(connection: socket) -> bool:
    """All that an idle connection can have to read is its end."""
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))
