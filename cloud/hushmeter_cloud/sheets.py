"""One channel's labels and ciphertexts, laid out as meters by slots."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from hushmeter_cloud.records import Records, is_full
from hushmeter_core import words
from hushmeter_core.blocks import Block
from hushmeter_core.folds import MEMBER, Fold
from hushmeter_core.pages import PAGE_SLOTS, to_flags
from hushmeter_core.runs import Integers

Flags = NDArray[np.bool_]
Cells = Flags | tuple[Integers, ...]  # a mask, or rows and columns


class Layout(Protocol):
    store: Records
    shape: tuple[int, int]
    pages: range
    row_of: dict[str, int]
    row_of_seed: dict[int, int]
    later_keys: Mapping[bytes, int]


class Sheet:
    """Which label stands in each cell. `index` numbers the labels, and is -1 for none.

    A cell has a label for each revision. It shows the last, unless the sheet is a view of another.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        rows: Integers,
        pages: Integers,
        present: NDArray[np.uint64],
        seeds: NDArray[np.uint64],
        revisions: NDArray[np.uint16],
    ) -> None:
        """The arrays have an element per block, or per member of a fold."""
        self._shape = shape
        self._source, offsets = np.nonzero(to_flags(present))
        self._cell = (rows * shape[1] + pages * PAGE_SLOTS)[self._source] + offsets
        self._seeds, self._revisions = seeds, revisions
        self._show(np.arange(len(self._cell)))

    def spread(self, values: Integers) -> Integers:
        """Give each cell the value of the block or member that it came from, and -1 to the rest."""
        return np.append(values, -1).take(self._origin)

    def same_label(self, other: "Sheet") -> Flags:
        same: Flags = (self.seed == other.seed) & (self.revision == other.revision)
        return same & self.present & other.present

    def _show(self, labels: Integers) -> None:
        index = np.full(self._shape[0] * self._shape[1], -1, np.int64)
        np.maximum.at(index, self._cell[labels], labels)
        self.index = index.reshape(self._shape)
        self.present: Flags = self.index >= 0
        self._origin = np.append(self._source, -1)[self.index]
        self.seed = np.append(self._seeds, np.uint64(0))[self._origin]
        self.revision = np.append(self._revisions, np.uint16(0))[self._origin]

    def _view(self, chosen: Flags) -> Self:
        """This sheet with only the chosen labels. It shares the ciphertexts."""
        view = copy(self)
        view._show(np.flatnonzero(chosen))
        return view


class Readings(Sheet):
    """One channel's single readings, each in its newest revision."""

    def __init__(self, window: Layout, blocks: Sequence[Block]) -> None:
        blocks = sorted(blocks, key=lambda block: block.revision)
        self._blocks = blocks
        self._width = window.store.deployment.public.width
        self._a = words.from_bytes(b"".join(block.a for block in blocks))
        self._full = np.array([is_full(block) for block in blocks], np.int64)
        self._keys = np.array([window.later_keys.get(b.seed, 0) for b in blocks], np.int64)
        self.channel = blocks[0].channel if blocks else -1
        super().__init__(
            window.shape,
            np.array([window.row_of[block.meter] for block in blocks], np.int64),
            np.array([block.page - window.pages.start for block in blocks], np.int64),
            np.array([block.present for block in blocks], np.uint64),
            np.frombuffer(b"".join(block.seed for block in blocks), "<u8"),
            np.array([block.revision for block in blocks], np.uint16),
        )

    def in_revisions(self, cells: Flags, revisions: NDArray[np.uint16]) -> "Readings":
        """A view with these revisions in these cells, where they are stored, and nothing else."""
        wanted = revisions.ravel()[self._cell] == self._revisions[self._source]
        chosen = wanted & cells.ravel()[self._cell]
        return self if chosen.all() else self._view(chosen)

    def like(self, other: Sheet) -> "Readings":
        """A view with the labels that another sheet shows, where they are stored."""
        found = self.in_revisions(other.present, other.revision)
        same = found.same_label(other)
        return found if (same == found.present).all() else self.in_revisions(same, other.revision)

    def a(self, cells: Cells) -> words.Words:
        return self._a.take(self.index[cells], axis=0)

    @property
    def has_beta(self) -> Flags:
        """Whether a reading is of the full profile, even if its beta is not loaded."""
        return self.spread(self._full) > 0

    @property
    def key(self) -> Integers:
        """The number of the master key that a reading's beta is under."""
        return self.spread(self._keys)

    def beta(self, cells: Cells) -> NDArray[np.uint8]:
        """A row for each of the cells, which must all have a beta."""
        (packed, places), labels = self._betas, self.index[cells]
        if (places[labels] < 0).any():
            raise ValueError("the window was made without these betas")
        return packed.take(places[labels], axis=0)

    @cached_property
    def _betas(self) -> tuple[NDArray[np.uint8], Integers]:
        """Those that are loaded, and each label's row among them, or -1."""
        packed = np.frombuffer(b"".join(block.beta for block in self._blocks), np.uint8)
        loaded = np.array([bool(block.beta) for block in self._blocks], np.bool_)[self._source]
        return packed.reshape(-1, self._width), np.where(loaded, np.cumsum(loaded) - 1, -1)


class Folded(Sheet):
    """One channel's folds. A cell holds a member's label; `fold` says which fold it went into."""

    def __init__(self, window: Layout, folds: Sequence[Fold]) -> None:
        self.folds = folds
        pages = np.array([fold.page - window.pages.start for fold in folds], np.int64)
        owners, offsets = np.nonzero(to_flags([fold.present for fold in folds]))
        self._all_columns = pages[owners] * PAGE_SLOTS + offsets
        bounds = np.searchsorted(owners, np.arange(len(folds) + 1)).tolist()
        self.columns = [self._all_columns[first:end] for first, end in pairwise(bounds)]
        members = np.frombuffer(b"".join(fold.members for fold in folds), MEMBER)
        fold_of = np.repeat(np.arange(len(folds)), [len(fold.member_table()) for fold in folds])
        rows = np.array(
            [window.row_of_seed.get(seed, -1) for seed in members["seed"].tolist()], np.int64
        )
        kept = rows >= 0  # all, unless the open policy let the plan choose meters
        self.shows_all = bool(kept.all())
        members, self._fold_of = members[kept], fold_of[kept]
        super().__init__(
            window.shape,
            rows[kept],
            pages[self._fold_of],
            members["present"],
            members["seed"],
            members["revision"],
        )

    @property
    def fold(self) -> Integers:
        return self.spread(self._fold_of)

    def joined(self, minimums: Sequence[int]) -> "Folded":
        """A view in which a slot's folds join in order, once those in waiting cover a minimum.

        It is meters that count, so correcting a few again and again fills no batch. And every
        view shows a slot as it stood after some fold, so two views differ by whole batches.
        It is for the last of `minimums`, and stops only where the view for each earlier one does.
        """
        if np.bincount(self._all_columns, minlength=1).max() <= 1:  # as a rule, a slot has one fold
            counts = self.present.sum(axis=0)
            if np.all((counts == 0) | (counts >= max(minimums))):
                return self
        fold_of_label = self._fold_of[self._source]
        bounds = np.searchsorted(fold_of_label, np.arange(len(self.folds) + 1)).tolist()
        queues = np.zeros((len(minimums), *self._shape), np.bool_)
        last_joined = np.full(self._shape[1], -1)
        for number, columns in enumerate(self.columns):
            cells, joining = self._cell[bounds[number] : bounds[number + 1]], columns
            for minimum, waiting in zip(minimums, queues, strict=True):
                waiting.ravel()[cells] = True
                joining = joining[waiting[:, joining].sum(axis=0) >= minimum]
                waiting[:, joining] = False
            last_joined[joining] = number
        chosen = fold_of_label <= last_joined[self._cell % self._shape[1]]
        return self if chosen.all() else self._view(chosen)

    def behind(self, cells: Flags) -> Iterator[tuple[Fold, Integers, Flags]]:
        """The folds that add up to `cells`: each with its columns, and which of those count."""
        last_joined = np.where(cells, self.fold, -1).max(axis=0)
        for number, (fold, columns) in enumerate(zip(self.folds, self.columns, strict=True)):
            yield fold, columns, number <= last_joined[columns]

    def sums(self, cells: Flags) -> words.Words:
        """For each slot, the sum of a over `cells`, which hold all that it shows or nothing."""
        sums = np.zeros((cells.shape[1], 2), np.uint64)
        for fold, columns, joined in self.behind(cells):
            at = columns[joined]
            sums[at] = words.add(sums[at], words.from_bytes(fold.a)[joined])
        return sums
