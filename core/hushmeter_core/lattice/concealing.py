"""Turns a term's slot sums into ciphertexts that show each group's total and nothing else."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hushmeter_core.errors import RangeError
from hushmeter_core.lattice import modular
from hushmeter_core.lattice.context import Ciphertext, Context
from hushmeter_core.lattice.evaluation import SlotSum
from hushmeter_core.lattice.library import seal
from hushmeter_core.lattice.modular import Residues
from hushmeter_core.lattice.rings import BLOCKS_PER_SUM
from hushmeter_core.runs import Integers


def zero_sum_masks(
    context: Context, layouts: Sequence[Integers], added: Mapping[int, int]
) -> list[Residues]:
    """Uniform, but that a group's masks sum to what is `added` to it, over all the layouts.

    A sum for each layout apart would show the analyst parts of a group.
    """
    t, missing = context.modulus, Counter(added)
    masks = [modular.uniform(context.ring.slots, t) for _ in layouts]
    for mask, groups in zip(masks, layouts, strict=True):
        missing.subtract(modular.group_sums(mask, groups, t))
    missing.pop(-1, None)
    for mask, groups in zip(masks, layouts, strict=True):
        names, firsts = np.unique(groups, return_index=True)
        shifts = [missing.pop(name, 0) % t for name in names.tolist()]
        mask[firsts] = (mask[firsts] + np.array(shifts, np.uint64)) % np.uint64(t)
    if any(missing.values()):
        raise ValueError("something is added to a group that has no slot")
    return masks


def conceal(
    context: Context, public: Any, relinearising: Any, total: SlotSum, mask: Residues
) -> bytes:
    flooded = flood(context, public, relinearising, total, mask)
    context.evaluator.mod_switch_to_inplace(flooded, context.answer_level)
    return bytes(flooded.to_string())


def flood(
    context: Context, public: Any, relinearising: Any, total: SlotSum, mask: Residues
) -> Ciphertext:
    """Relinearised first, since an encryption of zero would not hide a third part."""
    if total.blocks > BLOCKS_PER_SUM:
        raise RangeError("the noise budget has no room for a sum of so many blocks: start another")
    evaluator = context.evaluator
    result = evaluator.relinearize(total.ciphertext, relinearising)
    evaluator.add_plain_inplace(result, context.encoder.encode(mask))
    evaluator.add_inplace(result, noisy_zero(context, public))
    return result


def noisy_zero(context: Context, public: Any) -> Ciphertext:
    """SEAL cannot add noise, so it goes into the bytes, which end with c0 and c1 by prime."""
    ring, t, evaluator = context.ring, context.modulus, context.evaluator
    zero = seal().Encryptor(context.native, public).encrypt_zero()
    evaluator.transform_from_ntt_inplace(zero)
    data = zero.to_string()
    head, body = data[: -ring.block_bytes], data[-ring.block_bytes :]
    parts = np.frombuffer(body, "<u8").reshape(2, ring.data_primes, ring.slots).copy()
    bits = ring.flood_bits(t)
    noise = modular.random_limbs(ring.slots, bits + 1)
    for row, prime in zip(parts[0], ring.primes, strict=False):
        row += modular.times(modular.of_limbs(noise, prime, -(1 << bits)), t, prime)
        row %= np.uint64(prime)
    return context.native.from_cipher_str(head + parts.tobytes())  # which transforms it back
