"""Reads the ciphertexts under a window's cells, and no others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from hushmeter_cloud.factors import Factor
from hushmeter_cloud.multikey.census import Surveyed
from hushmeter_cloud.series import secret_blocks
from hushmeter_cloud.store import Store
from hushmeter_cloud.window import Flags, Folded
from hushmeter_core.blocks import Block
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.bcp import Ciphertext
from hushmeter_core.multikey.slot_sums import unpack_sums
from hushmeter_core.pages import PAGE_SLOTS, offsets
from hushmeter_core.runs import Integers

CELLS_AT_A_TIME = 1 << 13

Cells = tuple[Integers, Integers]  # rows and columns


def in_portions(cells: Flags) -> Iterator[Cells]:
    rows, columns = np.nonzero(cells)
    for start in range(0, len(rows), CELLS_AT_A_TIME):
        yield rows[start : start + CELLS_AT_A_TIME], columns[start : start + CELLS_AT_A_TIME]


def ciphertexts(store: Store, factor: Factor, cells: Cells) -> list[Ciphertext]:
    """Cells that show one label, as those of a series do, get one object."""
    overlay, window, parameters = factor.overlay, factor.overlay.window, store.deployment.parameters
    if overlay.rows is not None:
        cells = overlay.rows[cells[0]], cells[1] + overlay.first_column
    fields = factor.sheet.seed[cells], factor.sheet.revision[cells], window.slots[cells[1]]
    labels = list(zip(*(field.tolist() for field in fields), strict=True))
    names, by_page = list(window.row_of), defaultdict[int, set[str]](set)
    for row, (*_, slot) in zip(cells[0].tolist(), labels, strict=True):
        by_page[slot // PAGE_SLOTS].add(names[row])
    wanted, found, width = set(labels), {}, parameters.width
    for page, meters in by_page.items():
        for block in _blocks(store, factor, range(page, page + 1), meters):
            seed = int.from_bytes(block.seed, "little")
            for at, offset in enumerate(offsets(block.present)):
                if (label := (seed, block.revision, page * PAGE_SLOTS + offset)) in wanted:
                    found[label] = parameters.unpack(block.beta[at * width : (at + 1) * width])
    if len(found) != len(wanted):
        raise _lacking(window.cohort)
    return [found[label] for label in labels]


def summands(
    store: Store, window: Surveyed, variable: int, cells: Flags
) -> Iterator[tuple[int, Ciphertext]]:
    """By group, what adds up to a variable over the cells: folds wherever they cover just those."""
    factor, groups = window.found.factors[variable], window.groups
    if factor.overlay.rows is None:
        folds = window.found.folds[variable]
        columns = _covered(factor, folds, cells, groups)
        group_of = np.where(cells, groups, -1).max(axis=0)
        for column, ciphertext in _fold_sums(store, folds, cells & columns):
            yield int(group_of[column]), ciphertext
        cells = cells & ~columns
    for some in in_portions(cells):
        yield from zip(groups[some].tolist(), ciphertexts(store, factor, some), strict=True)


def _covered(factor: Factor, folds: Folded, cells: Flags, groups: Integers) -> Flags:
    """The columns whose cells are their folds' members, in the same revisions and in one group."""
    same = np.where(cells, factor.sheet.same_label(folds), ~folds.present).all(axis=0)
    one_group = (~cells | (groups == np.where(cells, groups, -1).max(axis=0))).all(axis=0)
    return np.asarray(same & one_group & (folds.shows_all or isinstance(factor.sheet, Folded)))


def _fold_sums(store: Store, folds: Folded, cells: Flags) -> Iterator[tuple[int, Ciphertext]]:
    for fold, columns, counting in folds.behind(cells):
        sums = unpack_sums(store.deployment.parameters, fold.beta) if counting.any() else {}
        for column in columns[counting].tolist():
            if column % PAGE_SLOTS not in sums:
                raise _lacking(fold.cohort)
            yield from ((column, each) for each in sums[column % PAGE_SLOTS])


def _blocks(store: Store, factor: Factor, pages: range, meters: set[str]) -> Iterable[Block]:
    name = factor.overlay.window.cohort
    if factor.is_series:
        return secret_blocks(store, name, pages, with_beta=True)
    return store.blocks(name, factor.channel, pages, meters, with_beta=True)


def _lacking(name: str) -> FormatError:
    return FormatError(
        f"the cloud lists readings of {name} whose ciphertexts it lacks: run `hushmeter check`"
    )
