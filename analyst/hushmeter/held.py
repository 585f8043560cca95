"""Which of a file's slots a deployment holds already."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from hushmeter_core.blocks import Holding
from hushmeter_core.pages import PAGE_SLOTS, to_flags
from hushmeter_core.runs import Integers


def slots_of(holdings: Sequence[Holding]) -> Integers:
    """The slots of each holding in turn."""
    owners, offsets = np.nonzero(to_flags([holding.present for holding in holdings]))
    return np.array([holding.page for holding in holdings], np.int64)[owners] * PAGE_SLOTS + offsets


class Held:
    def __init__(self, holdings: Iterable[Holding]) -> None:
        self._holdings: dict[tuple[str, int], list[Holding]] = defaultdict(list)
        for holding in holdings:
            self._holdings[holding.meter, holding.channel].append(holding)

    def slots(self, meter: str, channel: int, seed: bytes | None = None) -> Integers:
        """Ascending; under any seed, or under one."""
        holdings = self._holdings.get((meter, channel), [])
        return np.unique(slots_of([h for h in holdings if seed in (None, h.seed)]))
