"""The one parameter set, where things lie in a plaintext, and worst-case noise. This needs no SEAL.

There is no choice of parameters, since a record's parameters would set it apart from others.
"Noise" is the largest coefficient of c0 + c1 s - m Q / t, mod Q.
"""

DEGREE = 8192
PLAIN_MODULUS = 1 << 12
# 180 bits, where 128-bit security allows 214. Only keys have the last prime.
PRIMES = (0xFFFFFFFFFFD8001, 0xFFFFFFFFFFE8001, 0xFFFFFFFFFFFC001)
DATA_PRIMES = PRIMES[:-1]

TEMPLATE_BITS = 1024
PADDING_ZEROS = 11
LABEL_BYTES = 32

# A product of templates reaches from x^-1023 to x^1023, and so leaves padding and label alone.
DISTANCE = (0,)
PADDING = tuple(range(TEMPLATE_BITS, TEMPLATE_BITS + PADDING_ZEROS))
LABEL = tuple(range(PADDING[-1] + 1, PADDING[-1] + 1 + LABEL_BYTES))

_ERROR = 21  # SEAL's errors are centred binomial: one sum of 21 bits less another
ROUNDING_NOISE = DEGREE // 2 + 1  # of dividing by a prime, with a ternary secret
# A key's own error, and u e + e0 + e1 s from the encryption of zero that re-randomised it.
KEY_NOISE = _ERROR * (2 * DEGREE + 2)
# Made under all primes, even with a re-randomised key, an error is below the prime that divides it.
FRESH_NOISE = ROUNDING_NOISE + 2
# t (v k' + v' k) + m v' + m' v, where k, the multiple of Q in c0 + c1 s, is at most N + 2. Then
# the rounding of three parts, which SEAL's base conversion leaves off by up to a unit a prime.
_PRODUCT_NOISE = 2 * DEGREE * FRESH_NOISE * (PLAIN_MODULUS * (DEGREE + 2) + 1) + 4 * DEGREE**2
# Each digit is below the last prime, and meets one of the key's errors.
_RELINEARISING_NOISE = len(DATA_PRIMES) * DEGREE * KEY_NOISE + ROUNDING_NOISE
# With the padding and the server's encryption of zero. A sum of 2^38 paddings has less.
WORST_NOISE = _PRODUCT_NOISE + _RELINEARISING_NOISE + 2 * FRESH_NOISE

FLOOD_BITS = 106
"""The flood is uniform from -2^this to 2^this: half of what decryption tolerates."""
