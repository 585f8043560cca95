"""What the helper takes from a caller."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    request_bytes: int = 128 << 20  # the cloud sends far less, unless one task is larger
    requests_at_once: int = 32
    connections: int = 256
    connections_per_address: int = 64
    head_seconds: int = 10
    body_seconds: int = 600
    reader_seconds: int = 600
    heartbeat_seconds: float = 2
