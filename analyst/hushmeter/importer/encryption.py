"""Turns values into blocks."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import gmpy2
from msgspec.structs import replace

from hushmeter.tables import Column
from hushmeter_core import words
from hushmeter_core.blocks import Block
from hushmeter_core.channels import PRODUCT_BASE, product_channel
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.pages import split_into_pages
from hushmeter_core.seeds import Seed
from hushmeter_core.words import Words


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
        blocks = [block for s in readings for block in _lean_blocks(s, _masks(s))]
        products += map(_squared, readings)
    else:
        blocks = _full_blocks(public, readings)
    return blocks + [block for s in products for block in _lean_blocks(s, _masks(s))]


def _squared(s: Stream) -> Stream:
    squares = Column(s.column.slots, s.column.values**2)
    channel = product_channel(s.channel, s.channel)
    return Stream(s.meter, s.cohort, s.seed, channel, s.revision, squares)


def _masks(s: Stream) -> Words:
    return s.seed.masks(s.channel, s.revision, s.column.slots)


def _lean_blocks(s: Stream, masks: Words) -> list[Block]:
    a = words.subtract(words.from_int64(s.column.values), masks).astype("<u8", copy=False)
    meter, cohort, channel, seed, revision = s.meter, s.cohort, s.channel, s.seed.id, s.revision
    return [
        Block(meter, cohort, channel, page, seed, revision, slots, a[part].tobytes())
        for page, slots, part in split_into_pages(s.column.slots)
    ]


def _full_blocks(public: PublicKey, streams: Sequence[Stream]) -> list[Block]:
    """The betas are worked out on all cores."""

    def complete(block: Block, masks: list[int]) -> Block:
        with gmpy2.context(allow_release_gil=True):
            betas = [public.pack(public.encrypt(mask)) for mask in masks]
        return replace(block, beta=b"".join(betas))

    blocks, block_masks = [], []
    for stream in streams:
        masks = _masks(stream)
        blocks += _lean_blocks(stream, masks)
        pages = split_into_pages(stream.column.slots)
        block_masks += [words.to_ints(masks[part]) for *_, part in pages]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(complete, blocks, block_masks))
