"""Adds up one term of a plan, for every group."""

import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from hushmeter_cloud.multiexp import multi_exp
from hushmeter_core import words
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.plan import Sums, Weighting
from hushmeter_core.runs import Integers
from hushmeter_core.words import Words

# Long multi-exponentiations cost less a term, so powers wait until there are this many.
_POWERS_PER_PASS = 1 << 18


class Accumulator:
    """Holds, per group, a plain sum mod 2^128 and a product of powers of betas."""

    def __init__(self, public: PublicKey, groups: int) -> None:
        self._public = public
        self._plain = np.zeros((groups, 2), np.uint64)
        self._products: dict[int, mpz] = {}
        self._waiting: list[tuple[Integers, NDArray[np.uint8], Words]] = []

    def add(self, groups: Integers, values: Words) -> None:
        if len(groups):
            low, high = int(groups.min()), int(groups.max()) + 1
            totals = words.group_totals(values, groups - low, high - low)
            self._plain[low:high] = words.add(self._plain[low:high], totals)

    def add_powers(self, groups: Integers, betas: NDArray[np.uint8], exponents: Words) -> None:
        self._waiting.append((groups, betas, exponents))
        if sum(len(waiting[0]) for waiting in self._waiting) >= _POWERS_PER_PASS:
            self._raise_waiting()

    def weighted(self, weighting: Weighting) -> "Accumulator":
        """The outputs of a linear term: Enc(w)^a encrypts w a, whatever the profile."""
        outputs = Accumulator(self._public, weighting.outputs)
        weights = np.frombuffer(weighting.weights, np.uint8).reshape(-1, self._public.width)
        into = np.frombuffer(weighting.into, "<u4").astype(np.int64)
        outputs.add_powers(into, weights, self._plain)
        return outputs

    def finish(self) -> Sums:
        """Where a group has powers, its plain sum goes inside their ciphertext.

        Sent apart, the two would give the lean members' sum and the full members' separately.
        The fresh encryption also re-randomises the result.
        """
        self._raise_waiting()
        alpha = {}
        for group, product in self._products.items():
            plain = self._public.encrypt(words.total(self._plain[group]))
            alpha[group] = self._public.pack(plain * product % self._public.n)
            self._plain[group] = 0
        return Sums(words.to_bytes(self._plain), alpha)

    def _raise_waiting(self) -> None:
        if not self._waiting:
            return
        groups, betas, exponents = (
            np.concatenate(part) for part in zip(*self._waiting, strict=True)
        )
        self._waiting = []
        order = np.argsort(groups, kind="stable")
        distinct, starts = np.unique(groups[order], return_index=True)
        modulus = self._public.n
        results = multi_exp(modulus, betas[order], exponents[order], np.append(starts, len(order)))
        for group, result in zip(distinct.tolist(), results, strict=True):
            self._products[group] = self._products.get(group, 1) * result % modulus
