"""Which labels a deployment holds already."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from hushmeter_core.blocks import Holding
from hushmeter_core.pages import PAGE_SLOTS, to_flags
from hushmeter_core.runs import Integers

Layer = tuple[bytes, int]  # seed, revision


class Held:
    """Slots come in ascending order."""

    def __init__(self, holdings: Iterable[Holding]) -> None:
        self._pages: dict[str, dict[int, dict[Layer, dict[int, int]]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(dict))
        )
        for h in holdings:
            pages = self._pages[h.meter][h.channel][h.seed, h.revision]
            pages[h.page] = pages.get(h.page, 0) | h.present

    def channels(self, meter: str) -> list[int]:
        return sorted(self._pages[meter])

    def slots(self, meter: str, channel: int) -> Integers:
        """Under any seed and revision."""
        layers = self.layers(meter, channel).values()
        return np.unique(np.concatenate([np.zeros(0, np.int64), *layers]))

    def layers(self, meter: str, channel: int) -> dict[Layer, Integers]:
        found = {}
        for layer, pages in self._pages[meter].get(channel, {}).items():
            numbers, sets = np.array(sorted(pages.items()), np.int64).T
            owners, offsets = np.nonzero(to_flags(sets.astype(np.uint64)))
            found[layer] = numbers[owners] * PAGE_SLOTS + offsets
        return found

    def under(self, meter: str, seed: bytes) -> dict[tuple[int, int], dict[int, int]]:
        """For each channel and revision of a seed, its pages' sets of slots."""
        return {
            (channel, revision): pages
            for channel, layers in self._pages[meter].items()
            for (owner, revision), pages in layers.items()
            if owner == seed
        }
