"""What a curious analyst can compute from a lattice ciphertext's bytes, and tests of uniformity."""

import math
from math import prod

import numpy as np

_HEAD = 113
_PARTS_AT = 49


def parts_of(data):
    """By part, prime and position."""
    shape = np.frombuffer(data, "<u8", 3, _PARTS_AT).tolist()
    return np.frombuffer(data, "<u8", offset=_HEAD).reshape(shape[0], shape[2], shape[1])


def noise_of(key, data):
    """The coefficients of c0 + c1 s + ..., as signed integers. SEAL only undoes the transform."""
    context, ring = key.context, key.context.ring
    parts = parts_of(data)
    primes = ring.primes[: parts.shape[1]]
    moduli = np.array(primes, object)[:, None]
    secret = np.frombuffer(key.secret[-8 * ring.slots * len(ring.primes) :], "<u8")
    secret = secret.reshape(-1, ring.slots)[: len(primes)].astype(object)
    phase = parts[-1].astype(object)
    for part in parts[-2::-1]:
        phase = (phase * secret + part.astype(object)) % moduli
    carrier = context.native.from_cipher_str(
        data[:_HEAD] + phase.astype("<u8").tobytes() + parts[1:].tobytes()
    )
    context.evaluator.transform_from_ntt_inplace(carrier)
    rows, whole = parts_of(carrier.to_string())[0].astype(object), prod(primes)
    basis = [whole // prime * pow(whole // prime, -1, prime) for prime in primes]
    return (np.dot(np.array(basis, object), rows) + whole // 2) % whole - whole // 2


def is_uniform(values, low, high):
    """Kolmogorov and Smirnov's test. By the DKW inequality, 2^-40 of uniform samples fail it."""
    found = np.sort(((np.array(values, object).ravel() - low) / (high - low)).astype(float))
    assert len(found) >= 100, "too few values to tell"
    gap = np.abs(found - (np.arange(len(found)) + 0.5) / len(found)).max()
    return bool(gap < math.sqrt(41 * math.log(2) / (2 * len(found))))


def is_flooded(key, data):
    """Whether an answer's noise is uniform over the flood, shrunk by the primes it dropped."""
    ring, modulus = key.context.ring, key.context.modulus
    width = (modulus << ring.flood_bits(modulus)) // prod(ring.primes[ring.answer_primes : -1])
    return is_uniform(noise_of(key, data), -width, width)
