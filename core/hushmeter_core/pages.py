"""Pages: 48 consecutive slots, in which a set of slots is one integer with a bit per slot.

48 makes a page a UTC day of half-hours, and divides the day for every shorter common interval.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

PAGE_SLOTS = 48
WHOLE_PAGE = (1 << PAGE_SLOTS) - 1
SLOT_LIMIT = 2**32 - 1  # a mark, one past a slot, still fits 32 bits
PAGE_LIMIT = SLOT_LIMIT // PAGE_SLOTS


def offsets(slots: int) -> Iterator[int]:
    """The positions of the set bits, ascending."""
    while slots:
        lowest = slots & -slots
        yield lowest.bit_length() - 1
        slots ^= lowest


def union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def first_slot(page: int, slots: int) -> int:
    return page * PAGE_SLOTS + next(offsets(slots))


def end_slot(page: int, slots: int) -> int:
    """One past the highest slot of the set."""
    return page * PAGE_SLOTS + slots.bit_length()


def pages_meeting(first: int, end: int) -> range:
    """The pages that have any of the slots from `first` to before `end`."""
    return range(first // PAGE_SLOTS, -(-end // PAGE_SLOTS))


def slots_before(page: int, end: int) -> int:
    """The set of this page's slots that lie below slot `end`."""
    return (1 << min(max(end - page * PAGE_SLOTS, 0), PAGE_SLOTS)) - 1


def to_flags(sets: Sequence[int] | NDArray[np.uint64]) -> NDArray[np.bool_]:
    """One row of 48 flags per set."""
    packed = np.ascontiguousarray(sets, dtype="<u8").reshape(-1, 1).view(np.uint8)
    return np.unpackbits(packed, axis=1, count=PAGE_SLOTS, bitorder="little").view(np.bool_)


def from_flags(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def split_into_pages(slots: NDArray[np.int64]) -> Iterator[tuple[int, int, slice]]:
    """For ascending slots: each page, its set of slots, and where they lie in the array."""
    if not len(slots):
        return
    pages, positions = np.divmod(slots, PAGE_SLOTS)
    starts = np.flatnonzero(np.diff(pages, prepend=-1))
    sets = np.bitwise_or.reduceat(1 << positions, starts).tolist()
    bounds = [*starts.tolist(), len(slots)]
    for index, page in enumerate(pages[starts].tolist()):
        yield page, sets[index], slice(bounds[index], bounds[index + 1])
