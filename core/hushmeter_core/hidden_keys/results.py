"""A result on the wire: the coefficients of c0 that it may show, and then c1, mod one prime.

Without its coefficient of c0, a coefficient of the plaintext is as if uniformly masked.
"""

from collections.abc import Sequence

import numpy as np

from hushmeter_core.errors import FormatError
from hushmeter_core.hidden_keys.parameters import DATA_PRIMES, DEGREE, FLOOD_BITS
from hushmeter_core.hidden_keys.ring import Native, the_ring
from hushmeter_core.lattice import modular


def conceal(ciphertext: Native, encryptor: Native, shown: Sequence[int]) -> bytes:
    ring = the_ring()
    switched = ring.evaluator.mod_switch_to_next(flood(ciphertext, encryptor, shown))
    first, second = ring.result.residues(ring.result.save(switched))[:, 0]
    return bytes(first[list(shown)].tobytes() + second.tobytes())


def flood(ciphertext: Native, encryptor: Native, shown: Sequence[int]) -> Native:
    """A fresh encryption of zero hides c1, and the flood hides the noise of what is shown."""
    ring, places = the_ring(), list(shown)
    fresh = ring.evaluator.add(ciphertext, encryptor.encrypt_zero())
    parts = ring.ciphertext.residues(ring.ciphertext.save(fresh)).copy()
    noise = modular.random_limbs(len(places), FLOOD_BITS + 1)
    for row, prime in zip(parts[0], DATA_PRIMES, strict=True):
        row[places] += modular.of_limbs(noise, prime, -(1 << FLOOD_BITS))
        row[places] %= np.uint64(prime)
    return ring.ciphertext.load(parts.tobytes())


def restore(result: bytes, shown: Sequence[int]) -> Native:
    """A ciphertext that decrypts rightly at `shown`, and to nonsense elsewhere."""
    if len(result) != 8 * (len(shown) + DEGREE):
        raise FormatError("a result in the answer has the wrong size: ask the server again")
    first = np.zeros(DEGREE, "<u8")
    first[list(shown)] = np.frombuffer(result, "<u8", len(shown))
    return the_ring().result.load(first.tobytes() + result[8 * len(shown) :])
