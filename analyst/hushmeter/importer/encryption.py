"""Turns values into blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from msgspec.structs import replace

from hushmeter.tables import Column
from hushmeter_core import words
from hushmeter_core.blocks import A_BYTES, Block
from hushmeter_core.channels import PRODUCT_BASE, product_channel
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS, split_into_pages
from hushmeter_core.seeds import Seed, masks_of_many
from hushmeter_core.words import Words

# Streams are laid end to end, this many pages apart, to be cut into pages at once.
_PAGES = PAGE_LIMIT + 1
_SPAN = _PAGES * PAGE_SLOTS


@dataclass(frozen=True)
class Stream:
    """Values whose labels differ only in the slot."""

    meter: str
    cohort: str
    seed: Seed
    channel: int
    revision: int
    column: Column


def encrypt(public: PublicKey, streams: Sequence[Stream], *, lean: bool) -> list[Block]:
    """Readings come before products, so that no store ever holds a product alone."""
    readings = [s for s in streams if s.channel < PRODUCT_BASE]
    products = [s for s in streams if s.channel >= PRODUCT_BASE]
    if lean:
        return lean_blocks(readings)[0] + lean_blocks([*map(_squared, readings), *products])[0]
    blocks, masks = lean_blocks(readings)
    return with_betas(blocks, public.encrypt_many(masks)) + lean_blocks(products)[0]


def _squared(s: Stream) -> Stream:
    squares = Column(s.column.slots, s.column.values**2)
    channel = product_channel(s.channel, s.channel)
    return Stream(s.meter, s.cohort, s.seed, channel, s.revision, squares)


def lean_blocks(streams: Sequence[Stream]) -> tuple[list[Block], Words]:
    """The blocks and their masks, in one pass: a large cohort's streams are many and short."""
    slots = [s.column.slots for s in streams]
    masks = masks_of_many([(s.seed, s.channel, s.revision) for s in streams], slots)
    if not streams:
        return [], masks
    values = words.from_int64(np.concatenate([s.column.values for s in streams]))
    a = words.to_bytes(words.subtract(values, masks))
    owners = np.repeat(np.arange(len(streams)), [len(own) for own in slots])
    blocks = []
    for number, present, part in split_into_pages(owners * _SPAN + np.concatenate(slots)):
        s, page = streams[number // _PAGES], number % _PAGES
        own = a[part.start * A_BYTES : part.stop * A_BYTES]
        blocks.append(
            Block(s.meter, s.cohort, s.channel, page, s.seed.id, s.revision, present, own)
        )
    return blocks, masks


def with_betas(blocks: Sequence[Block], betas: bytes) -> list[Block]:
    """The same blocks in the full profile, given a beta for each of their slots in turn."""
    counts = [block.present.bit_count() for block in blocks]
    width = len(betas) // max(sum(counts), 1)
    edges = accumulate((count * width for count in counts), initial=0)
    return [
        replace(block, beta=betas[start:end])
        for block, (start, end) in zip(blocks, pairwise(edges), strict=True)
    ]
