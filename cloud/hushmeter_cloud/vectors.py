"""Inner products of encrypted vectors, with the public key alone. The manual is docs/library.md."""

import numpy as np
from gmpy2 import mpz

from hushmeter_cloud.multiexp import multi_exp
from hushmeter_core import words
from hushmeter_core.labhe.ciphertext import Ciphertext
from hushmeter_core.labhe.vector import CiphertextVector, require_one_length

__all__ = ["inner_product"]

# Long enough for the bucket method. It limits the copy of the bases, and the wait for Ctrl-C.
_PAIRS_PER_CALL = 1 << 18


def inner_product(
    left: CiphertextVector, right: CiphertextVector, *, threads: int | None = None
) -> Ciphertext:
    """Return the sum of left[i] * right[i], on `threads` threads or else on every core.

    The results of slices add up to that of the whole. Serialising one re-randomises it.
    """
    require_one_length(len(left), len(right))
    left[0]._require_same_key(right[0])
    public, known, product = left.public, 0, mpz(1)
    for start in range(0, len(left), _PAIRS_PER_CALL):
        # m m' - b b' = a a' + a' b + a b'
        x, y = (vector[start : start + _PAIRS_PER_CALL] for vector in (left, right))
        bases, exponents = np.concatenate((x._beta, y._beta)), np.concatenate((y._a, x._a))
        (powers,) = multi_exp(public.n, bases, exponents, np.array([0, len(bases)]), threads)
        known += words.total(words.multiply(x._a, y._a))
        product = product * powers % public.n
    return Ciphertext._make(public, 2, known, product)
