"""What a plan's products cost on each evaluator, as far as the plan and the catalogue tell.

Times are of one core of the machine in docs/performance.md, both parties together. Only their
ratios matter.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from hushmeter.lattice.asking import products_of
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.lattice.rings import Ring
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Plan
from hushmeter_core.runs import SEGMENT, ends

# Joye-Libert, by the modulus's bits: a power in a long group, and a group's Enc and decryption.
_POWER_SECONDS = {2048: 5.3e-6, 3072: 11.3e-6}  # the second is scaled by the Montgomery product
_GROUP_SECONDS = {2048: 0.51e-3, 3072: 1.55e-3}

# The lattice at degree 2, for each plain modulus.
_START_SECONDS = 0.15  # keys, processes and the second request
_LIFT_SECONDS = 7.2e-3  # a block: masks, encryption, upload over loopback, and the cloud's cache
_PRODUCT_SECONDS = 0.9e-3
_OUTPUT_SECONDS = 15e-3  # concealing and opening

_REMOTE_BYTES_PER_SECOND = 125e6
_MOST_OUTPUT_BYTES = 256 << 20


def joye_libert_seconds(plan: Plan, powers: int, modulus_bits: int) -> float:
    size = min(_POWER_SECONDS, key=lambda bits: abs(bits - modulus_bits))
    sums = plan.groups * len(products_of(plan))
    return powers * _POWER_SECONDS[size] + min(sums, powers) * _GROUP_SECONDS[size]


@dataclass(frozen=True)
class LatticeWork:
    """With nothing cached, and as if every meter had reported in every selected page."""

    ring: Ring
    moduli: int
    lifts: int  # blocks, for each plain modulus, as are the next two
    products: int
    outputs: int

    @classmethod
    def of(cls, plan: Plan, catalogue: Catalogue, ring: Ring, moduli: int) -> "LatticeWork":
        sizes, blocks = {cohort.name: cohort.size for cohort in catalogue.cohorts}, 0
        for selection in plan.selections:
            lines = sum(map(_pages, (selection.by_meter or {}).values()))
            lines += _pages(selection.segments) * sizes.get(selection.cohort, 0)
            blocks += ceil(lines / (ring.slots // PAGE_SLOTS))
        terms = products_of(plan)
        factors = {(factor, term.over) for term in terms for factor in term.factors}
        # A block whose groups lie otherwise than in all before it takes an output of its own.
        layouts = min(blocks, 2 * plan.groups - 1)
        return cls(ring, moduli, blocks * len(factors), blocks * len(terms), layouts * len(terms))

    @property
    def upload_bytes(self) -> int:
        return self.lifts * self.moduli * self.ring.block_bytes

    @property
    def key_bytes(self) -> int:
        """The public key is one ciphertext over all primes, and relinearising takes the rest."""
        return self.moduli * 2 * 8 * self.ring.slots * len(self.ring.primes) ** 2

    @property
    def has_too_many_outputs(self) -> bool:
        each = self.ring.block_bytes // self.ring.data_primes * self.ring.answer_primes
        return self.outputs * self.moduli * each > _MOST_OUTPUT_BYTES

    def seconds(self, *, is_remote: bool) -> float:
        """At degree 2."""
        work = self.lifts * _LIFT_SECONDS + self.products * _PRODUCT_SECONDS
        work += _START_SECONDS + self.outputs * _OUTPUT_SECONDS
        return work * self.moduli + is_remote * self.upload_bytes / _REMOTE_BYTES_PER_SECOND


def _pages(packed: bytes) -> int:
    """How many the segments touch."""
    segments = np.frombuffer(packed, SEGMENT)
    first, last = segments["first"] // PAGE_SLOTS, (ends(segments) - 1) // PAGE_SLOTS
    return int((last - first + 1).sum() - np.count_nonzero(first[1:] == last[:-1]))
