"""Times rivals in turns, so that a busy machine slows them alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Answer = TypeVar("Answer")


def in_turns(
    rivals: Mapping[str, Callable[[], Answer]],
    is_right: Callable[[str, Answer], bool],
    operations: int,
    rounds: int,
) -> dict[str, float]:
    """Return each rival's median CPU time, in microseconds for one of a call's `operations`."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, rival in rivals.items():
            start = time.process_time()
            answer = rival()
            times[name].append(time.process_time() - start)
            if not is_right(name, answer):
                raise SystemExit(f"{name} gave a wrong answer")
    return {name: statistics.median(own) / operations * 1e6 for name, own in times.items()}
