"""What a server allows a connection, whoever is behind it."""

from typing import Protocol


class ConnectionLimits(Protocol):
    @property
    def connections(self) -> int: ...

    @property
    def connections_per_address(self) -> int: ...

    @property
    def head_seconds(self) -> int: ...

    @property
    def reader_seconds(self) -> int: ...
