"""Stands in for the modems of emulated boards: each carries a UART's bytes to the broker."""

import os
import selectors
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass
class Modem:
    uart: int
    hangups: Path  # grows by a byte each time that the board drops DTR
    seen_hangups: int = 0
    connection: socket.socket | None = None


class Modems:
    """As a modem in transparent mode does, each dials when it has bytes, and loses them offline."""

    def __init__(self, modems: Iterable[Modem], broker: tuple[str, int]) -> None:
        self._modems = list(modems)
        self._broker = broker
        self._selector = selectors.DefaultSelector()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        for modem in self._modems:
            self._selector.register(modem.uart, selectors.EVENT_READ, modem)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        for modem in self._modems:
            self._hang_up(modem)
        self._selector.close()

    def _run(self) -> None:
        while not self._stopping.is_set():
            for key, _ in self._selector.select(0.1):
                modem: Modem = key.data
                if (hangups := modem.hangups.stat().st_size) != modem.seen_hangups:
                    modem.seen_hangups = hangups
                    self._hang_up(modem)
                if key.fileobj == modem.uart:
                    self._send(modem)
                elif key.fileobj is modem.connection:
                    self._receive(modem, key.fd)

    def _send(self, modem: Modem) -> None:
        try:
            data = os.read(modem.uart, 4096)
        except OSError:
            data = b""
        if not data:  # the emulator has gone, which its consoles report
            self._stopping.set()
            return
        try:
            if modem.connection is None:
                modem.connection = socket.create_connection(self._broker)
                modem.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._selector.register(modem.connection, selectors.EVENT_READ, modem)
            modem.connection.sendall(data)
        except OSError:
            self._hang_up(modem)

    def _receive(self, modem: Modem, descriptor: int) -> None:
        with suppress(OSError):
            if data := os.read(descriptor, 1024):
                while data:
                    data = data[os.write(modem.uart, data) :]
                return
        self._hang_up(modem)

    def _hang_up(self, modem: Modem) -> None:
        if modem.connection is not None:
            self._selector.unregister(modem.connection)
            modem.connection.close()
            modem.connection = None
