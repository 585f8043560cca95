"""SEAL's BGV in three forms. None is charged for relinearising, rotating or flooding noise.

So its analyst decrypts a sum for each of the ring's slots, and adds them in the clear.
"""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.figures import require
from bench.peers import Peer
from bench.questions import upper_triangle
from bench.readings import Readings
from bench.timing import fastest

UNPACKED_PREFIX = "SEAL BGV, one reading"

# A slot's sum of 128 products of readings within +-10^6, the range that our channels declare,
# takes 49 bits. At 128-bit security the ring of 4,096 has no room to multiply such plaintexts.
_RING = 8192
_PLAIN_BITS = 49
_PRIME_BITS = [58, 58, 58, 44]
_SAMPLE_ROWS = 128
_REPEATS = 3
_ADDING_REPEATS = 15

Columns = NDArray[np.int64]
Ciphertexts = Sequence[Sequence[Any]]  # by column


class _Bgv:
    def __init__(self) -> None:
        seal = import_module("seal")
        parameters = seal.EncryptionParameters(seal.scheme_type.bgv)
        parameters.set_poly_modulus_degree(_RING)
        parameters.set_coeff_modulus(seal.CoeffModulus.Create(_RING, _PRIME_BITS))
        parameters.set_plain_modulus(seal.PlainModulus.Batching(_RING, _PLAIN_BITS))
        context = seal.SEALContext(parameters)
        keys = seal.KeyGenerator(context)
        self._encoder = seal.BatchEncoder(context)
        self._encryptor = seal.Encryptor(context, keys.create_public_key())
        self._decryptor = seal.Decryptor(context, keys.secret_key())
        self._evaluator = seal.Evaluator(context)
        self._copy = seal.Ciphertext

    def encrypt(self, vectors: Sequence[Sequence[Columns]]) -> Ciphertexts:
        encrypt, encode = self._encryptor.encrypt, self._encoder.encode
        return [[encrypt(encode(vector)) for vector in column] for column in vectors]

    def sums(self, columns: Ciphertexts) -> list[Any]:
        totals = [self._copy(column[0]) for column in columns]
        for total, column in zip(totals, columns, strict=True):
            for ciphertext in column[1:]:
                self._evaluator.add_inplace(total, ciphertext)
        return totals

    def product_sums(self, columns: Ciphertexts) -> list[Any]:
        totals, evaluator = [], self._evaluator
        for left, right in upper_triangle(len(columns)):
            products = (
                map(evaluator.square, columns[left])
                if left == right
                else map(evaluator.multiply, columns[left], columns[right])
            )
            totals.append(next(products))
            for product in products:
                evaluator.add_inplace(totals[-1], product)
        return totals

    def open(self, results: Sequence[Any], right: Sequence[int]) -> float:
        """Check the results, and return the time that it takes to decrypt them."""
        decode, decrypt = self._encoder.decode, self._decryptor.decrypt
        seconds, found = fastest(lambda: [int(decode(decrypt(c)).sum()) for c in results], _REPEATS)
        require(found == list(right), "SEAL")
        return seconds


def bgv(readings: Readings) -> list[Peer]:
    scheme, columns = _Bgv(), readings.columns
    sample, rows = columns[:, :_SAMPLE_ROWS], readings.rows
    packed = [np.split(column, range(_RING, rows, _RING)) for column in columns]
    alone = [list(column[:, None]) for column in sample]
    spread = [list(np.diag(column)) for column in sample]
    return [
        _measure(scheme, f"{UNPACKED_PREFIX} a ciphertext", alone, sample, rows),
        _measure(
            scheme, f"{UNPACKED_PREFIX} in a slot of its own", spread, sample, rows, merge=True
        ),
        _measure(scheme, f"SEAL BGV, {_RING:,} readings a ciphertext", packed, columns, rows),
    ]


def _measure(
    scheme: _Bgv,
    name: str,
    vectors: Sequence[Sequence[Columns]],
    sample: Columns,
    rows: int,
    *,
    merge: bool = False,
) -> Peer:
    """With `merge`, the cloud adds a ring's worth of readings into one before it multiplies."""
    scale = rows / sample.shape[1]
    encrypting, ciphertexts = fastest(partial(scheme.encrypt, vectors))
    adding, sums = fastest(partial(scheme.sums, ciphertexts), _ADDING_REPEATS)
    factors = [[total] for total in sums] if merge else ciphertexts
    multiplying, products = fastest(partial(scheme.product_sums, factors), _REPEATS)

    mean = adding * scale + scheme.open(sums, sample.sum(1).tolist())
    right = [int(sample[left] @ sample[other]) for left, other in upper_triangle(len(sample))]
    covariance = mean + multiplying * (-(-rows // _RING) if merge else scale)
    covariance += scheme.open(products, right)
    size = sum(len(column) * column[0].save_size() for column in ciphertexts) / sample.size
    return Peer(name, size, encrypting / sample.size, mean, covariance, scale > 1)
