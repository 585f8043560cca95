"""Both sides of the lattice evaluator's core, for one ring and plain modulus."""

import os
from functools import cache

import numpy as np

from hushmeter_core import words
from hushmeter_core.lattice import concealing
from hushmeter_core.lattice.context import context_for
from hushmeter_core.lattice.evaluation import Products, SlotSum, lift
from hushmeter_core.lattice.rings import ring_for
from hushmeter_core.lattice.secret import LatticeKey


class Parties:
    def __init__(self, degree, number):
        self.context = context_for(ring_for(degree), number)
        self.ring, self.t = self.context.ring, self.context.modulus
        self.key = LatticeKey.generate(self.context)
        public, relinearising = self.key.public_keys()
        self.key_bytes = len(public) + len(relinearising)
        self.public = self.context.load_public(public)
        self.relinearising = self.context.load_relinearising(relinearising)

    def lifted(self, readings):
        """As from a meter, in the first slots."""
        b = words.from_bytes(os.urandom(words.BYTES * len(readings)))
        a, places = words.subtract(words.from_int64(readings), b), np.arange(len(readings))
        return lift(self.context, self.key.encrypt_masks(places, b), places, a)

    def power(self, block, degree):
        return Products(self.context, self.relinearising, {"x": block}).of(("x",) * degree)

    def flooded(self, product, mask, blocks=1):
        total = SlotSum(product, np.zeros(self.ring.slots, np.int64), blocks)
        return concealing.flood(self.context, self.public, self.relinearising, total, mask)

    def answers(self, *totals):
        masks = concealing.zero_sum_masks(self.context, [total.groups for total in totals], {})
        return [
            concealing.conceal(self.context, self.public, self.relinearising, total, mask)
            for total, mask in zip(totals, masks, strict=True)
        ]


@cache
def parties(degree, number=0):
    return Parties(degree, number)
