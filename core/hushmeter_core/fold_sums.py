"""Compares a fold with the sum of its members' blocks: by a, or by the multi-key ciphertexts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hushmeter_core.blocks import Block
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import FormatError
from hushmeter_core.folds import Fold, read_members
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.slot_sums import sum_blocks, unpack_sums
from hushmeter_core.pages import PAGE_SLOTS, offsets, to_flags

Label = tuple[bytes, int]  # seed, revision

_Parts = list[tuple[Block, int]]  # each with the slots of it that count
_LIMBS = 4  # of 32 bits, so that 64 bits hold any cohort's sum of each


class Comparison(NamedTuple):
    """Sets of slots. Only those for which every member's block is at hand can be `wrong`."""

    wrong: int
    found: int  # some member's block is at hand
    lacking: dict[bytes, int]  # by seed


def compare(
    fold: Fold, blocks: Mapping[Label, Sequence[Block]], public: MasterPublic
) -> Comparison:
    """`blocks` are of the fold's cohort, channel and page, and no two share a label.

    Multi-key ones must have their ciphertexts.
    """
    added, removed = _Parts(), _Parts()
    found, unknown, lacking = 0, 0, dict[bytes, int]()
    for table, parts in ((fold.members, added), (fold.replaced, removed)):
        for seed, revision, slots in read_members(table):
            for block in blocks.get((seed, revision), ()):
                if shared := block.present & slots:
                    parts.append((block, shared))
                    found, slots = found | shared, slots & ~shared
            if slots:
                unknown, lacking[seed] = unknown | slots, lacking.get(seed, 0) | slots
    if isinstance(public, Parameters):
        differing = _differing_ciphertexts(public, fold, added, removed)
    else:
        differing = _differing_a(fold, added, removed)
    return Comparison(differing & ~unknown, found, lacking)


def _differing_a(fold: Fold, added: _Parts, removed: _Parts) -> int:
    rest = np.zeros((PAGE_SLOTS, _LIMBS), np.int64)
    rest[to_flags([fold.present])[0]] = _limbs(fold.a)
    for parts, sign in ((added, -1), (removed, 1)):
        for block, slots in parts:
            own, wanted = to_flags([block.present, slots])
            rest[wanted] += sign * _limbs(block.a)[wanted[own]]
    rows = rest.tolist()
    return sum(
        1 << at
        for at in offsets(fold.present)
        if sum(limb << 32 * place for place, limb in enumerate(rows[at])) % 2**128
    )


def _differing_ciphertexts(public: Parameters, fold: Fold, added: _Parts, removed: _Parts) -> int:
    plus, minus = ([block.only(slots) for block, slots in parts] for parts in (added, removed))
    try:
        stored = unpack_sums(public, fold.beta)
        summed = unpack_sums(public, sum_blocks(public, plus, less=minus))
    except FormatError:
        return fold.present
    return sum(1 << at for at in offsets(fold.present) if stored.get(at) != summed.get(at))


def _limbs(a: bytes) -> np.typing.NDArray[np.int64]:
    return np.frombuffer(a, "<u4").reshape(-1, _LIMBS).astype(np.int64)
