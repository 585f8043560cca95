"""Surveys a piece, and lays the cells of its products out as blocks.

A *line* is one meter's page. A *tile* is as many lines as a block holds, with a block for each
variable.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.factors import Factor
from hushmeter_cloud.labels import labels_of, run_edges
from hushmeter_cloud.lattice.jobs import Layout
from hushmeter_cloud.lattice.seating import seat_lines
from hushmeter_cloud.pieces import Piece
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.survey import Survey, survey, tally
from hushmeter_cloud.terms import add_plain
from hushmeter_cloud.window import Flags
from hushmeter_core import words
from hushmeter_core.answer import Labels, Reason
from hushmeter_core.lattice.wire import PLACED_RUN, block_id
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Plan
from hushmeter_core.records import decode_payload
from hushmeter_core.runs import Integers

_WORD = np.dtype((np.void, words.BYTES))  # moves in one step, where two halves would take two


class Tile(msgspec.Struct, array_like=True, gc=False):
    terms: tuple[int, ...]  # all that sum just these cells
    blocks: dict[int, bytes]  # by variable
    lines: bytes  # a u32 each, numbered page by page in the piece
    cells: bytes  # a bit each

    def layout(self, groups: Layout, rows: int, slots: int) -> Layout:
        """`groups` has one row for all of the piece's, or one for each."""
        pages, own_rows = np.divmod(np.frombuffer(self.lines, "<u4"), rows)
        by_line = groups.reshape(len(groups), -1, PAGE_SLOTS)[own_rows % len(groups), pages]
        used = np.unpackbits(np.frombuffer(self.cells, np.uint8)).view(np.bool_)
        layout = np.full(slots, -1, np.int32)
        np.copyto(layout[: len(used)], by_line.ravel(), where=used)
        return layout


class Tiling(msgspec.Struct, array_like=True):
    """All that a query needs of a piece once its blocks are lifted."""

    labels: list[list[Labels]]
    withheld: list[tuple[int, Reason, int]]
    linear: dict[int, tuple[bytes, bytes]]  # by term: bins as i64, and the sum of a in each
    tiles: list[Tile]

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tiling":
        return decode_payload(data, cls)


class Unlifted(NamedTuple):
    channel: int
    runs: bytes
    a: bytes


@dataclass
class Surveyed:
    tiling: Tiling
    blocks: dict[bytes, Unlifted]


def survey_piece(policy: Policy, plan: Plan, piece: Piece, slots: int) -> Surveyed:
    """Linear terms are summed by slot, to serve any grouping, unless meters differ in groups."""
    groups, window = piece.groups(), piece.window
    found = survey(policy, plan.source, plan.degree, plan.terms, piece, groups >= 0)
    bins, bin_count = groups, plan.groups
    if len(piece.segments) == 1:
        bin_count = len(window.slots)
        bins = np.broadcast_to(np.arange(bin_count), window.shape)
    withheld = tally(found.withheld, zip(plan.terms, found.uneven, strict=True))
    surveyed = Surveyed(Tiling([], [(*key, n) for key, n in withheld.items()], {}, []), {})
    for number, (term, cells) in enumerate(zip(plan.terms, found.cells, strict=True)):
        factors = [found.factors[variable] for variable in sorted(term.factors)]
        surveyed.tiling.labels.append([labels_of(factors, cells, window.slots)])
        if len(factors) == 1:
            total = Accumulator(window.store.deployment.labhe_keys, bin_count)
            add_plain(total, (factors, cells), bins)
            sums = total.partial()
            surveyed.tiling.linear[number] = sums.groups.tobytes(), words.to_bytes(sums.plain)
    for terms, cells in _alike(plan, found):
        variables = {v: found.factors[v] for n in terms for v in plan.terms[n].factors}
        _add_tiles(surveyed, terms, variables, _Lines(cells, window.pages, slots))
    return surveyed


def _alike(plan: Plan, found: Survey) -> list[tuple[tuple[int, ...], Flags]]:
    """The products, by the cells that they sum."""
    kinds: dict[bytes, list[int]] = {}
    for number, (term, cells) in enumerate(zip(plan.terms, found.cells, strict=True)):
        if len(term.factors) > 1 and cells.any():
            kinds.setdefault(np.packbits(cells).tobytes(), []).append(number)
    return [(tuple(numbers), found.cells[numbers[0]]) for numbers in kinds.values()]


class _Lines:
    """Those that have any of `cells`, by their places. An empty place has a line with no cell."""

    def __init__(self, cells: Flags, pages: range, slots: int) -> None:
        self._cells, self.per_tile = cells, slots // PAGE_SLOTS
        by_page = cells.reshape(len(cells), -1, PAGE_SLOTS).any(axis=2).T
        numbers = np.flatnonzero(by_page)
        seats = seat_lines(pages.start + numbers // len(cells), pages.stop, slots)
        self._empty = seats < 0
        self.numbers: Integers = numbers[seats]
        self._pages, self._rows = np.divmod(self.numbers, len(cells))
        self.used: Flags = self._of(cells)
        self.used[self._empty] = False
        self._first_slots = (pages.start + self._pages) * PAGE_SLOTS
        self.tiles = [slice(n, n + self.per_tile) for n in range(0, len(self.used), self.per_tile)]

    def blocks(self, factor: Factor) -> Iterator[Unlifted]:
        overlay, sheet = factor.overlay, factor.sheet
        seeds, revisions = (self._of(overlay.view(each)) for each in (sheet.seed, sheet.revision))
        lines, firsts, counts = run_edges(self.used, [seeds, revisions])
        runs = np.zeros(len(lines), PLACED_RUN)
        runs["place"], runs["count"] = lines % self.per_tile * PAGE_SLOTS + firsts, counts
        runs["first"] = self._first_slots[lines] + firsts + overlay.lag
        runs["seed"], runs["revision"] = seeds[lines, firsts], revisions[lines, firsts]
        a = np.zeros(self._cells.shape, _WORD)
        a[self._cells] = factor.a(self._cells).view(_WORD).ravel()
        a = self._of(a)
        a[self._empty] = np.zeros((), _WORD)
        for tile in self.tiles:
            own = runs[slice(*np.searchsorted(lines, (tile.start, tile.stop)))]
            yield Unlifted(factor.channel, own.tobytes(), a[tile].tobytes())

    def _of(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(len(array), -1, PAGE_SLOTS)[self._rows, self._pages]


def _add_tiles(
    surveyed: Surveyed, terms: tuple[int, ...], variables: dict[int, Factor], lines: _Lines
) -> None:
    numbers = lines.numbers.astype("<u4")
    tiles = [
        Tile(terms, {}, numbers[at].tobytes(), np.packbits(lines.used[at]).tobytes())
        for at in lines.tiles
    ]
    for variable, factor in variables.items():
        for tile, block in zip(tiles, lines.blocks(factor), strict=True):
            tile.blocks[variable] = name = block_id(block.channel, block.runs)
            surveyed.blocks[name] = block
    surveyed.tiling.tiles += tiles
