"""Our own scheme evaluated the plain way, with one `gmpy2.powmod` for each term."""

import secrets

import gmpy2
from gmpy2 import mpz

from bench.timing import timed
from hushmeter_core import words

_CALLS = 400
_REPEATS = 7


def powmod_seconds(modulus: int) -> float:
    """One power with a 128-bit exponent. Multiplying the powers together is not charged."""
    n = mpz(modulus)
    terms = [
        (mpz(secrets.randbelow(modulus)), mpz(secrets.randbits(words.BITS))) for _ in range(_CALLS)
    ]
    seconds, _ = timed(lambda: [gmpy2.powmod(base, power, n) for base, power in terms], _REPEATS)
    return seconds / _CALLS
