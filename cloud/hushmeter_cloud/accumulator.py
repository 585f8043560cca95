"""Adds up one term of a plan, for every group."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpz

from hushmeter_cloud.powers import Betas, Powers
from hushmeter_core import words
from hushmeter_core.answer import Sums
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.plan import Weighting
from hushmeter_core.runs import Integers
from hushmeter_core.words import Words

Products = dict[int, dict[int, mpz]]  # by master key and group


@dataclass(frozen=True)
class Partial:
    """Part of a term's sums. Its ciphertexts are not re-randomised, so it stays in the cloud."""

    groups: Integers
    plain: Words
    products: Products


class Accumulator:
    """Holds, per group, a plain sum mod 2^128 and under each key a product of powers of betas."""

    def __init__(
        self, keys: Sequence[PublicKey], groups: int, powers: Powers | None = None
    ) -> None:
        self._keys = keys
        self.powers = powers or Powers(keys)
        self.plain = np.zeros((groups, 2), np.uint64)
        self.products: Products = defaultdict(dict)

    def add(self, groups: Integers, values: Words) -> None:
        if not len(groups):
            return
        low, high = int(groups.min()), int(groups.max()) + 1
        if high - low == 1:
            self.add_one(low, words.total(values))
        else:
            totals = words.group_totals(values, groups - low, high - low)
            self.plain[low:high] = words.add(self.plain[low:high], totals)

    def add_one(self, group: int, value: int) -> None:
        low, high = self.plain[group].tolist()
        high, low = divmod((value + low + (high << 64)) % words.MODULUS, 1 << 64)
        self.plain[group] = np.array([low, high], np.uint64)

    def add_powers(self, key: int, groups: Integers, betas: Betas, exponents: Words) -> None:
        self.powers.add([(self, 1)], key, groups, betas, exponents)

    def multiply(self, key: int, group: int, ciphertext: mpz) -> None:
        products = self.products[key]
        products[group] = products.get(group, 1) * ciphertext % self._keys[key].n

    def partial(self) -> Partial:
        self.powers.settle()
        groups = np.flatnonzero(self.plain.any(axis=1))
        return Partial(groups, self.plain[groups], self.products)

    def merge(self, partial: Partial) -> None:
        self.plain[partial.groups] = words.add(self.plain[partial.groups], partial.plain)
        for key, products in partial.products.items():
            for group, product in products.items():
                self.multiply(key, group, product)

    def weighted(self, weighting: Weighting, key: int) -> "Accumulator":
        """The outputs of a linear term: Enc(w)^a encrypts w a, whatever the profile."""
        outputs = Accumulator(self._keys, weighting.outputs)
        weights = np.frombuffer(weighting.weights, np.uint8).reshape(-1, self._keys[key].width)
        into = np.frombuffer(weighting.into, "<u4").astype(np.int64)
        outputs.add_powers(key, into, weights, self.plain)
        return outputs

    def finish(self) -> Sums:
        """Where a group has powers, its plain sum goes inside their ciphertexts.

        Sent apart, the two would give the lean members' sum and the full members' separately. For
        the same reason a group under several keys gets uniform shares. The fresh encryption also
        re-randomises the result. Bits above those that the powers get right depend on single
        readings, so they are made uniform.
        """
        self.powers.settle()
        last_key = np.full(len(self.plain), -1)
        for key, products in self.products.items():
            last_key[list(products)] = key
        by_key = {}
        for key, products in self.products.items():
            groups = np.array(list(products), np.int64)
            noise, is_last = _uniform(len(groups)), (last_key[groups] == key)[:, np.newaxis]
            shares = np.where(is_last, self.plain[groups], noise)
            self.plain[groups] = words.subtract(self.plain[groups], shares)
            high = np.where(is_last, noise ^ words.low_bits(noise, self.powers.bits), np.uint64(0))
            by_key[key] = _times_fresh(self._keys[key], products, words.add(shares, high))
        return Sums(words.to_bytes(self.plain), by_key.pop(0, {}), by_key)


def _uniform(count: int) -> Words:
    return words.from_bytes(os.urandom(words.BYTES * count))


def _times_fresh(public: PublicKey, products: dict[int, mpz], added: Words) -> dict[int, bytes]:
    fresh, width = public.encrypt_many(added), public.width
    return {
        group: public.pack(public.unpack(fresh[at * width : (at + 1) * width]) * product % public.n)
        for at, (group, product) in enumerate(products.items())
    }


def accumulators(
    keys: Sequence[PublicKey],
    groups: int,
    degrees: list[int],
    threads: int | None = None,
    bits: int = words.BITS,
) -> list[Accumulator]:
    """One for each term, with one queue of powers. A term of degree 0 has no sums."""
    powers = Powers(keys, threads, bits)
    return [Accumulator(keys, groups if degree else 0, powers) for degree in degrees]
