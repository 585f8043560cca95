"""Sorts tiles into stacks, whose products add slot by slot, and deals out the stacks' masks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hushmeter_cloud.lattice.jobs import Layout, Shares
from hushmeter_cloud.lattice.tiles import Tile
from hushmeter_core.lattice import modular
from hushmeter_core.lattice.rings import BLOCKS_PER_SUM

_TRIED_STACKS = 128  # for each tile: enough for the months of some years

Blocks = dict[int, bytes]  # a tile's, by variable


@dataclass
class Stack:
    """Tiles of the same terms, no two of which have different groups in a slot."""

    terms: tuple[int, ...]
    layout: Layout
    tiles: list[Blocks] = field(default_factory=list)

    def takes(self, layout: Layout, first_used: int) -> bool:
        own = self.layout
        return own[first_used] in (-1, layout[first_used]) and not np.any(
            (own != layout) & (np.minimum(own, layout) >= 0)
        )

    def split(self, most: int) -> list["Stack"]:
        """Into even parts. Each keeps the whole layout: a slot that holds 0 may have any group."""
        parts = -(-len(self.tiles) // most)
        return [replace(self, tiles=self.tiles[n::parts]) for n in range(parts)]


class Stacker:
    def __init__(self) -> None:
        self._stacks: dict[tuple[int, ...], list[Stack]] = defaultdict(list)
        self.tiles = self.outputs = 0

    def add(self, tile: Tile, layout: Layout) -> None:
        stacks, first_used = self._stacks[tile.terms], int(np.argmax(layout >= 0))
        latest = reversed(stacks[-_TRIED_STACKS:])
        if stack := next((each for each in latest if each.takes(layout, first_used)), None):
            np.maximum(stack.layout, layout, out=stack.layout)
        else:
            stacks.append(stack := Stack(tile.terms, layout))
            self.outputs += len(tile.terms)
        stack.tiles.append(tile.blocks)
        self.tiles += 1

    def finish(self, most: int) -> list[Stack]:
        """Of at most so many tiles each, and never more than the noise budget has room for."""
        stacks = (stack for some in self._stacks.values() for stack in some)
        return [part for stack in stacks for part in stack.split(min(most, BLOCKS_PER_SUM))]


def deal_shares(stacks: Sequence[Stack], groups: int, modulus: int) -> Iterator[Shares]:
    """Uniform, but that a group's shares sum to zero over all of a term's stacks.

    So each stack can be concealed by itself, and still no part of a group shows.
    """
    last: dict[int, Layout] = defaultdict(lambda: np.zeros(groups, np.int32))
    dealt: dict[int, modular.Residues] = defaultdict(lambda: np.zeros(groups, np.uint64))
    for number, stack in enumerate(stacks):
        names = _groups_in(stack)
        for term in stack.terms:
            last[term][names] = number
    t = np.uint64(modulus)
    for number, stack in enumerate(stacks):
        names, shares = _groups_in(stack), Shares()
        for term in stack.terms:
            so_far, fresh = dealt[term][names], modular.uniform(len(names), modulus)
            own = np.where(last[term][names] == number, (t - so_far) % t, fresh)
            dealt[term][names] = (so_far + own) % t
            shares[term] = dict(zip(names.tolist(), own.tolist(), strict=True))
        yield shares


def _groups_in(stack: Stack) -> Layout:
    names = np.unique(stack.layout)
    return names[names >= 0]
