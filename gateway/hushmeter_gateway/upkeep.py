"""Files the journal and closes slots, in short steps between the commits of frames."""

import time
from collections.abc import Iterator

from hushmeter_gateway.closing import Closer
from hushmeter_gateway.senders import Senders

UNFILED_BYTES = 128 << 20  # of memory. Filing starts at half of it, and reading stops at all of it

_SHORTEST_REST_SECONDS = 0.5
_LONGEST_REST_SECONDS = 30.0


class Upkeep:
    """A round waits for a lull, since a meter's readings cost less to file together."""

    def __init__(self, senders: Senders, closer: Closer) -> None:
        self._senders = senders
        self._closer = closer
        self._round: Iterator[None] | None = None
        self._ended = time.monotonic() - _LONGEST_REST_SECONDS
        self._rest = _SHORTEST_REST_SECONDS

    @property
    def is_busy(self) -> bool:
        return self._round is not None

    @property
    def is_behind(self) -> bool:
        return self._senders.unfiled_bytes >= UNFILED_BYTES

    def restart(self) -> None:
        """After an outage, those who had to wait are not late."""
        self._round = None
        self._closer.restart_grace()

    def step(self, *, lull: bool) -> None:
        # A round that fails is dropped, and the next one finds all that it left.
        steps, self._round = self._round, None
        if steps is None:
            rested = time.monotonic() - self._ended
            pressing = 2 * self._senders.unfiled_bytes >= UNFILED_BYTES
            if not pressing and rested < (self._rest if lull else _LONGEST_REST_SECONDS):
                return
            steps = self._steps()
        for _ in steps:
            self._round = steps
            return

    def _steps(self) -> Iterator[None]:
        # Closing goes by this time, since all that arrived before it is filed by then.
        started = time.monotonic()
        while self._senders.file_some():
            yield
        filed = time.monotonic()
        yield from self._closer.steps(started)
        self._ended = time.monotonic()
        # One very large cohort is slow to look over, so it is looked over less often.
        self._rest = min(max(4 * (self._ended - filed), _SHORTEST_REST_SECONDS), 10)
