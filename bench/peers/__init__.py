"""Other ways to the same answers, on the same readings and on one core.

A slow peer is timed on a sample that is checked, and scaled to all readings. That favours it:
its sample stays in memory, and it is not charged for storage, a network or a query language.
A peer gets its fastest repeat, and we get our median.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Peer:
    """Seconds for each question, evaluation and decryption; None where it cannot answer."""

    name: str
    bytes_per_reading: float | None
    encrypt_seconds: float | None  # of one reading
    mean_seconds: float
    covariance_seconds: float | None
    extrapolated: bool
