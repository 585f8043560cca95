"""Our own scheme evaluated the plain way, with one `gmpy2.powmod` for each term."""

import secrets

import gmpy2
from gmpy2 import mpz

from bench.timing import timed
from hushmeter_core import words
from hushmeter_core.joye_libert import PARAMETER_SETS

_CALLS = 400
_REPEATS = 7


def powmod_seconds(params: str) -> float:
    """One power with a 128-bit exponent. Multiplying the powers together is not charged."""
    bits = PARAMETER_SETS[params]
    modulus = secrets.randbits(bits) | 1 << bits - 1 | 1  # any odd one costs the same
    n = mpz(modulus)
    terms = [
        (mpz(secrets.randbelow(modulus)), mpz(secrets.randbits(words.BITS))) for _ in range(_CALLS)
    ]
    seconds, _ = timed(lambda: [gmpy2.powmod(base, power, n) for base, power in terms], _REPEATS)
    return seconds / _CALLS
