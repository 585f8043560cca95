"""Gives lines their places in tiles, so that many tiles have the same page in the same place.

Such a *deck* of tiles makes one stack however time is grouped, and so is concealed only once.
"""

import numpy as np

from hushmeter_core.lattice.rings import BLOCKS_PER_SUM, ring_for
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.runs import Integers

SETTLING_PAGES = 16  # a deck is lifted anew when it takes in more pages, so that is seldom
_LEAST_FILL = 0.9


def seat_lines(pages: Integers, end_page: int, slots: int) -> Integers:
    """For each place, tile after tile, the index of its line or -1. The lines' `pages` ascend.

    What no deck takes goes line after line, where a new day leaves the earlier tiles as they are.
    """
    # In the smallest ring an output costs little more than a lift, so no place is wasted.
    fill = _LEAST_FILL if slots > ring_for(2).slots else 1
    settled = int(np.searchsorted(pages, end_page - end_page % SETTLING_PAGES))
    decks, seated = [], 0
    while len(deck := _deepest_deck(pages[seated:settled], slots // PAGE_SLOTS, fill)):
        decks.append(np.where(deck < 0, -1, deck + seated))
        seated += int(np.count_nonzero(deck >= 0))
    return np.concatenate([*decks, np.arange(seated, len(pages))])


def _deepest_deck(pages: Integers, per_tile: int, fill: float) -> Integers:
    """Of the first lines, or empty. A place holds lines of one page, one in each tile."""
    _, firsts, counts = np.unique(pages, return_index=True, return_counts=True)
    for depth in range(min(-(-len(pages) // per_tile), BLOCKS_PER_SUM), 1, -1):
        widths = -(-counts // depth)
        starts = np.cumsum(widths) - widths
        taken = np.clip((per_tile - starts) * depth, 0, counts)
        if (total := int(taken.sum())) >= fill * depth * per_tile:
            places, tiles = np.divmod(np.arange(total) - np.repeat(firsts, taken), depth)
            deck = np.full((depth, per_tile), -1, np.int64)
            deck[tiles, places + np.repeat(starts, taken)] = np.arange(total)
            return deck.ravel()
    return np.zeros(0, np.int64)
