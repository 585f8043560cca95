"""Frames that wait for costly powers, which are computed between commits and outside them."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

QUEUE_BYTES = 64 << 20
FRAMES_PER_METER = 64

Work = Mapping[str, Callable[[], bytes]]


class NotYetError(Exception):
    """The frame has changed nothing, and is to be taken again once this work is done."""

    def __init__(self, work: Work) -> None:
        self.work = work


@dataclass
class Waiting:
    topic: str
    frame: bytes
    work: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    done: dict[str, bytes] = field(default_factory=dict)

    def results(self, work: Work) -> list[bytes]:
        if missing := {name: task for name, task in work.items() if name not in self.done}:
            raise NotYetError(missing)
        return [self.done[name] for name in work]


class Queue:
    """Meters take turns, and each one's frames keep their order.

    Nothing here has a receipt, so what a crash or a full queue drops, its meter sends again.
    """

    def __init__(self) -> None:
        self._meters: dict[str, deque[Waiting]] = {}
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._meters)

    def __contains__(self, topic: str) -> bool:
        return topic in self._meters

    def append(self, waiting: Waiting) -> None:
        own = self._meters.get(waiting.topic, ())
        if (
            len(own) < FRAMES_PER_METER
            and self._bytes < QUEUE_BYTES
            and all(other.frame != waiting.frame for other in own)
        ):
            self._meters.setdefault(waiting.topic, deque()).append(waiting)
            self._bytes += len(waiting.frame)

    def put_back(self, waiting: Waiting) -> None:
        self._meters.setdefault(waiting.topic, deque()).appendleft(waiting)
        self._bytes += len(waiting.frame)

    def ready(self, seconds: float) -> Iterator[Waiting]:
        """Work for about so long, and hand out the frames whose work is done, one a meter."""
        deadline = time.monotonic() + seconds
        for topic in list(self._meters):
            first = self._meters[topic][0]
            while first.work:
                name, task = first.work.popitem()
                first.done[name] = task()
                if first.work and time.monotonic() > deadline:
                    return
            own = self._meters.pop(topic)
            self._bytes -= len(own.popleft().frame)
            if own:
                self._meters[topic] = own
            yield first
            if time.monotonic() > deadline:
                return
