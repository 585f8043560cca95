"""Turns values into blocks."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import gmpy2
from msgspec.structs import replace

from hushmeter.tables import Column
from hushmeter_core import words
from hushmeter_core.blocks import Block
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.pages import split_into_pages
from hushmeter_core.seeds import Seed
from hushmeter_core.words import Words


def masked_blocks(
    meter: str, cohort: str, seed: Seed, channel: int, column: Column
) -> list[tuple[Block, Words]]:
    """A lean block for each page, with its masks."""
    masks = seed.masks(channel, 0, column.slots)
    a = words.subtract(words.from_int64(column.values), masks)
    return [
        (
            Block(meter, cohort, channel, page, seed.id, 0, slots, words.to_bytes(a[part])),
            masks[part],
        )
        for page, slots, part in split_into_pages(column.slots)
    ]


def with_betas(public: PublicKey, masked: Sequence[tuple[Block, Words]]) -> list[Block]:
    """The same blocks in the full profile, worked out on all cores."""

    def complete(block: Block, masks: Words) -> Block:
        with gmpy2.context(allow_release_gil=True):
            betas = [public.pack(public.encrypt(mask)) for mask in words.to_ints(masks)]
        return replace(block, beta=b"".join(betas))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda pair: complete(*pair), masked))
