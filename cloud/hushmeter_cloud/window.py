"""A window of one cohort's data, laid out as meters by slots for the policy and the evaluator."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushmeter_cloud.store import Store
from hushmeter_core import words
from hushmeter_core.blocks import Block
from hushmeter_core.folds import MEMBER, Fold
from hushmeter_core.pages import PAGE_SLOTS, to_flags
from hushmeter_core.runs import Integers

Flags = NDArray[np.bool_]


class Sheet:
    """Which label stands in each cell. `index` numbers the ciphertexts, and is -1 for none."""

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
        self.source, offsets = np.nonzero(to_flags(present))
        cells = (rows[self.source], pages[self.source] * PAGE_SLOTS + offsets)
        self.index = np.full(shape, -1, np.int64)
        self.index[cells] = np.arange(len(self.source))
        self.present: Flags = self.index >= 0
        self.seed = np.zeros(shape, np.uint64)
        self.seed[cells] = seeds[self.source]
        self.revision = np.zeros(shape, np.uint16)
        self.revision[cells] = revisions[self.source]

    def spread(self, values: Integers) -> Integers:
        """Give each cell the value of the block or member that it came from, and -1 to the rest."""
        return np.append(values[self.source], -1)[self.index]

    def same_label(self, other: "Sheet") -> Flags:
        same: Flags = (self.seed == other.seed) & (self.revision == other.revision)
        return same & self.present & other.present


class Readings(Sheet):
    """One channel's single readings."""

    def __init__(self, window: "Window", blocks: Sequence[Block]) -> None:
        super().__init__(
            window.shape,
            np.array([window.row_of[block.meter] for block in blocks], np.int64),
            np.array([block.page - window.pages.start for block in blocks], np.int64),
            np.array([block.present for block in blocks], np.uint64),
            np.frombuffer(b"".join(block.seed for block in blocks), "<u8"),
            np.array([block.revision for block in blocks], np.uint16),
        )
        self._blocks = blocks
        self._width = window.store.deployment.public.width
        self._a = words.from_bytes(b"".join(block.a for block in blocks))
        self._full = np.array([bool(block.beta) for block in blocks], np.int64)

    def a(self, cells: Flags) -> words.Words:
        return self._a[self.index[cells]]

    @cached_property
    def has_beta(self) -> Flags:
        return self.spread(self._full) > 0

    def beta(self, cells: Flags) -> NDArray[np.uint8]:
        packed = np.frombuffer(b"".join(block.beta for block in self._blocks), np.uint8)
        position = np.cumsum(self._full[self.source]) - 1
        return packed.reshape(-1, self._width)[position[self.index[cells]]]


class Folded(Sheet):
    """One channel's folds. A cell holds a member's label; `fold` says which fold it went into."""

    def __init__(self, window: "Window", folds: Sequence[Fold]) -> None:
        self.folds = folds
        self.columns = [
            (fold.page - window.pages.start) * PAGE_SLOTS + np.flatnonzero(to_flags([fold.present]))
            for fold in folds
        ]
        members = np.frombuffer(b"".join(fold.members for fold in folds), MEMBER)
        fold_of = np.repeat(np.arange(len(folds)), [len(fold.member_table()) for fold in folds])
        rows = np.array(
            [window.row_of_seed.get(seed, -1) for seed in members["seed"].tolist()], np.int64
        )
        pages = np.array([fold.page - window.pages.start for fold in folds], np.int64)
        kept = rows >= 0  # all, unless the open policy let the plan choose meters
        members, fold_of = members[kept], fold_of[kept]
        super().__init__(
            window.shape,
            rows[kept],
            pages[fold_of],
            members["present"],
            members["seed"],
            members["revision"],
        )
        self.fold = self.spread(fold_of)

    def sums(self, cells: Flags) -> words.Words:
        """For each slot, the sum of a over `cells`, which are whole folds."""
        sums = np.zeros((cells.shape[1], 2), np.uint64)
        last_joined = np.where(cells, self.fold, -1).max(axis=0)
        for number, (fold, columns) in enumerate(zip(self.folds, self.columns, strict=True)):
            joined = number <= last_joined[columns]
            at = columns[joined]
            sums[at] = words.add(sums[at], words.from_bytes(fold.a)[joined])
        return sums


class Window:
    def __init__(
        self,
        store: Store,
        cohort: str,
        row_of: dict[str, int],
        row_of_seed: dict[int, int],
        pages: range,
        with_beta: set[int],
    ) -> None:
        self.store = store
        self.cohort = cohort
        self.row_of = row_of
        self.row_of_seed = row_of_seed
        self.pages = pages
        self.slots = np.arange(pages.start * PAGE_SLOTS, pages.stop * PAGE_SLOTS)
        self.shape = (len(row_of), len(self.slots))
        self._with_beta = with_beta
        self._readings: dict[int, Readings] = {}
        self._folded: dict[int, Folded] = {}

    def readings(self, channel: int) -> Readings:
        if channel not in self._readings:
            blocks = self.store.blocks(
                self.cohort,
                channel,
                self.pages,
                set(self.row_of),
                with_beta=channel in self._with_beta,
            )
            self._readings[channel] = Readings(self, list(blocks))
        return self._readings[channel]

    def readings_like(self, channel: int, like: Readings) -> Readings:
        """A product channel, in the revisions that `like` holds. `same_label` tells where it is."""
        return self.readings(channel)

    def folded(self, channel: int) -> Folded:
        if channel not in self._folded:
            folds = list(self.store.folds(self.cohort, channel, self.pages))
            self._folded[channel] = Folded(self, folds)
        return self._folded[channel]

    def kept_at_gateway(self, channel: int) -> Integers:
        """For each slot, the readings of which the cloud has neither the ciphertext nor a fold."""
        counts = np.zeros((len(self.pages), PAGE_SLOTS), np.int64)
        for page, tally in self.store.tallies(self.cohort, channel, self.pages).items():
            counts[page - self.pages.start] = tally
        return counts.ravel()
