"""Many results in one ciphertext (section 4.2), which shows their values and nothing else."""

from collections.abc import Iterator, Sequence

import numpy as np

from hushmeter_core.lattice import modular
from hushmeter_core.lattice.concealing import noisy_zero
from hushmeter_core.lattice.context import Ciphertext
from hushmeter_core.lattice_data import encoding
from hushmeter_core.lattice_data.messages import Pack
from hushmeter_core.lattice_data.parameters import Parameters
from hushmeter_core.lattice_data.public import Residue


def packed(
    parameters: Parameters,
    residues: Sequence[Residue],
    ciphertexts: Sequence[Iterator[Ciphertext]],
    results: Sequence[int],
    step: int = 1,
) -> list[Pack]:
    """Under each residue, ciphertext i has `results[i]` results, `step` lanes apart from 0 on."""
    packs = []
    for sizes in _filling(results, parameters.lanes // step):
        zeros = [encoding.random_zero(parameters) for _ in range(sum(sizes))]
        stride = step * parameters.width
        encrypted = [
            _concealed(residue, _joined(residue, source, sizes, stride), zeros, stride)
            for residue, source in zip(residues, ciphertexts, strict=True)
        ]
        packs.append(Pack(len(zeros), step, encrypted))
    return packs


def places(results: int, stride: int, width: int) -> encoding.Polynomial:
    """A row for each result: where its coefficients are."""
    return np.arange(results)[:, None] * stride + np.arange(width)


def _filling(sizes: Sequence[int], room: int) -> Iterator[list[int]]:
    taken: list[int] = []
    free = room
    for size in sizes:
        if size > free:
            yield taken
            taken, free = [], room
        taken.append(size)
        free -= size
    yield taken


def _joined(
    residue: Residue, source: Iterator[Ciphertext], sizes: list[int], stride: int
) -> Ciphertext:
    """Each ciphertext times the power of x that moves it past those before, at no cost in noise."""
    evaluator, joined, before = residue.evaluator, next(source), sizes[0]
    for size in sizes[1:]:
        power = np.zeros(residue.context.ring.slots, np.int64)
        power[before * stride] = 1
        evaluator.add_inplace(joined, evaluator.multiply_plain(next(source), residue.plain(power)))
        before += size
    return joined


def _concealed(residue: Residue, joined: Ciphertext, zeros: list[list[int]], stride: int) -> bytes:
    """Random carries on each result, uniform masks elsewhere, and a flood on the noise."""
    context, evaluator = residue.context, residue.evaluator
    mask = modular.uniform(context.ring.slots, context.modulus).astype(np.int64)
    mask[places(len(zeros), stride, len(zeros[0]))] = np.array(zeros, object) % context.modulus
    if joined.size() > 2:
        evaluator.relinearize_inplace(joined, residue.relinearising)
    evaluator.add_plain_inplace(joined, residue.plain(mask))
    evaluator.add_inplace(joined, noisy_zero(context, residue.public))
    evaluator.mod_switch_to_inplace(joined, context.answer_level)
    return bytes(joined.to_string())
