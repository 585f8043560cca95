"""The `a` and `beta` of a fold, from those of its blocks."""

from collections.abc import Sequence

import gmpy2
import numpy as np
from msgspec.structs import replace

from hushmeter_core import words
from hushmeter_core.blocks import A_BYTES, Block
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.slot_sums import sum_blocks
from hushmeter_core.pages import PAGE_SLOTS, offsets, to_flags

_A = np.dtype((np.void, words.BYTES))


def added(public: MasterPublic | None, slots: int, blocks: Sequence[Block]) -> tuple[bytes, bytes]:
    """For each slot, the sum of a and, given their master key, the sum of what beta encrypts."""
    if isinstance(public, Parameters):
        return bytes(slots.bit_count() * A_BYTES), sum_blocks(public, blocks)
    return _combine(public, slots, blocks)


def subtracted(
    public: MasterPublic | None, slots: int, fold: Block, blocks: Sequence[Block]
) -> tuple[bytes, bytes]:
    """The same for a fold's ciphertexts less those of `blocks`."""
    if isinstance(public, Parameters):  # with one master key, so `slots` are all of the fold's
        return fold.a, sum_blocks(public, [], less=blocks, onto=fold.beta)
    return _combine(public, slots, [fold.only(slots), *(_negated(public, b) for b in blocks)])


def _negated(public: PublicKey | None, block: Block) -> Block:
    a = words.from_bytes(block.a)
    block = replace(block, a=words.to_bytes(words.subtract(np.zeros_like(a), a)))
    if public is None:
        return block
    inverses = (
        gmpy2.invert(public.unpack(block.beta[start : start + public.width]), public.n)
        for start in range(0, len(block.beta), public.width)
    )
    return replace(block, beta=b"".join(map(public.pack, inverses)))


def _combine(public: PublicKey | None, slots: int, blocks: Sequence[Block]) -> tuple[bytes, bytes]:
    flags = to_flags([slots, *(block.present for block in blocks)])
    a = np.zeros((len(blocks), PAGE_SLOTS), _A)
    a[flags[1:]] = np.frombuffer(b"".join([block.a for block in blocks]), _A)
    table = words.from_bytes(a.tobytes()).reshape(len(blocks), PAGE_SLOTS, 2)
    sums = words.to_bytes(words.column_totals(table)[flags[0]])
    if public is None:
        return sums, b""
    betas, width = b"".join(block.beta for block in blocks), public.width
    products = dict.fromkeys(offsets(slots), 1)
    for index, at in enumerate(np.nonzero(flags[1:])[1].tolist()):
        factor = public.unpack(betas[index * width : (index + 1) * width])
        products[at] = products[at] * factor % public.n
    return sums, b"".join(public.pack(product) for product in products.values())
