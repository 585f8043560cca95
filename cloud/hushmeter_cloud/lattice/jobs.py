"""A job sums and conceals one stack under one plain modulus. Only concealed sums leave it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hushmeter_core.abandoning import require_caller
from hushmeter_core.lattice.concealing import conceal, zero_sum_masks
from hushmeter_core.lattice.context import Ciphertext, Context, context_for
from hushmeter_core.lattice.evaluation import Products, SlotSum
from hushmeter_core.lattice.rings import ring_for

Factors = tuple[int, ...]
Layout = NDArray[np.int32]  # each slot's group, or -1
Shares = dict[int, dict[int, int]]  # by term and group: what the masks of one output sum to


@dataclass(frozen=True)
class Job:
    degree: int
    number: int
    factors: dict[int, Factors]  # by term
    layout: Layout
    shares: Shares
    keys: tuple[str, str]
    tiles: list[dict[int, str]]  # by variable
    read: Callable[[str], bytes]  # a key or a block, by its name

    def packed(self) -> Self:
        """With its files inside, for a worker on another host."""
        names = {*self.keys, *(name for tile in self.tiles for name in tile.values())}
        return replace(self, read={name: self.read(name) for name in names}.__getitem__)


def prepare(degree: int, moduli: int) -> None:
    """What a new process would otherwise do in its first job."""
    for number in range(moduli):
        context_for(ring_for(degree), number)


def run_job(job: Job) -> dict[int, bytes]:
    context, layout = context_for(ring_for(job.degree), job.number), job.layout.astype(np.int64)
    public = context.load_public(job.read(job.keys[0]))
    relinearising = context.load_relinearising(job.read(job.keys[1]))
    sums, concealed = _sums(job, context, relinearising), {}
    for term, factors in job.factors.items():
        require_caller()
        (mask,) = zero_sum_masks(context, [layout], job.shares[term])
        total = SlotSum(sums[factors], layout, len(job.tiles))
        concealed[term] = conceal(context, public, relinearising, total, mask)
    return concealed


def _sums(job: Job, context: Context, relinearising: object) -> dict[Factors, Ciphertext]:
    sums: dict[Factors, Ciphertext] = {}
    for tile in job.tiles:
        require_caller()
        blocks = {variable: context.load(job.read(name)) for variable, name in tile.items()}
        products = Products(context, relinearising, blocks)
        for factors in set(job.factors.values()):
            if factors in sums:
                context.evaluator.add_inplace(sums[factors], products.of(factors))
            else:
                sums[factors] = products.of(factors)  # not added to while `products` is in use
    return sums
