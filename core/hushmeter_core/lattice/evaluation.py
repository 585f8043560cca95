"""The cloud's arithmetic: it lifts blocks, and sums their products."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from hushmeter_core.errors import RangeError
from hushmeter_core.lattice import modular
from hushmeter_core.lattice.context import Ciphertext, Context
from hushmeter_core.runs import Integers
from hushmeter_core.words import Words

Name = TypeVar("Name", bound=Hashable)


def lift(context: Context, masks: bytes, places: Integers, a: Words) -> Ciphertext:
    """a + b - 2^128 is the reading, but with a chance of |m| / 2^128. Other slots get no a."""
    values = np.zeros(context.ring.slots, np.uint64)
    values[places] = modular.of_limbs(a, context.modulus)
    block = context.load(masks)
    context.evaluator.add_plain_inplace(block, context.encoder.encode(values))
    return block


class Products(Generic[Name]):
    """Products of one place's blocks. Terms share them, and only a factor is relinearised."""

    def __init__(self, context: Context, relinearising: Any, blocks: Mapping[Name, Ciphertext]):
        self._context, self._keys = context, relinearising
        self._factors: dict[tuple[Name, ...], Ciphertext] = {(n,): c for n, c in blocks.items()}
        self._products: dict[tuple[Name, ...], Ciphertext] = {}

    def of(self, names: tuple[Name, ...]) -> Ciphertext:
        """It has three parts, and must not be changed. Give equal names next to each other."""
        if len(names) > self._context.ring.degree:
            raise RangeError("the noise budget has no room for this product: plan a higher degree")
        if names not in self._products:
            half, evaluator = 1 << (len(names) - 1).bit_length() - 1, self._context.evaluator
            left, right = self._factor(names[:half]), self._factor(names[half:])
            product = evaluator.square(left) if left is right else evaluator.multiply(left, right)
            self._products[names] = product
        return self._products[names]

    def _factor(self, names: tuple[Name, ...]) -> Ciphertext:
        if names not in self._factors:
            self._factors[names] = self._context.evaluator.relinearize(self.of(names), self._keys)
        return self._factors[names]


@dataclass
class SlotSum:
    """Products added slot by slot. `groups` has each slot's output group, or -1 while it is 0."""

    ciphertext: Ciphertext
    groups: Integers
    blocks: int = 1
