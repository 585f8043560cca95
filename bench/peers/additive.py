"""Schemes that only add: `phe`'s Paillier, and every scheme of `sf-heu`."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.figures import require
from bench.peers import Peer
from bench.readings import Readings
from bench.timing import fastest

HEU_PREFIX = "sf-heu "

_KEY_BITS = 2048
_PROBE = 16
_SAMPLE_SECONDS = 0.5
_REPEATS = 5


def paillier(readings: Readings) -> list[Peer]:
    public, secret = import_module("phe").generate_paillier_keypair(n_length=_KEY_BITS)
    peer = _measure(
        "phe Paillier",
        readings,
        encrypt=lambda values: [public.encrypt(value) for value in values.tolist()],
        total=lambda ciphertexts: sum(ciphertexts[1:], ciphertexts[0]),
        decrypt=secret.decrypt,
        size=lambda _: (public.nsquare.bit_length() + 7) // 8,
    )
    return [peer]


def heu(readings: Readings) -> list[Peer]:
    """Each scheme whose plaintexts hold a column's sum, at its default key size."""
    library, peers = import_module("heu"), []
    arrays, phe = library.numpy, library.phe
    for name, scheme in phe.SchemaType.__members__.items():
        if name == "Mock":  # does not encrypt
            continue
        kit = arrays.setup(scheme)
        if int(readings.columns.sum(1).max()) < int(kit.public_key().plaintext_bound()):
            peers.append(_heu_scheme(name, kit, phe.IntegerEncoder(scheme, 1), readings))
    return peers


def _heu_scheme(name: str, kit: Any, encoder: Any, readings: Readings) -> Peer:
    encryptor, decryptor = kit.encryptor(), kit.decryptor()
    return _measure(
        HEU_PREFIX + name,
        readings,
        encrypt=lambda values: encryptor.encrypt(kit.array(values, encoder)),
        total=kit.evaluator().sum,
        decrypt=lambda ciphertext: int(decryptor.decrypt(ciphertext)),
        size=lambda ciphertext: len(ciphertext.serialize()),
    )


def _measure(
    name: str,
    readings: Readings,
    *,
    encrypt: Callable[[NDArray[np.int64]], Any],
    total: Callable[[Any], Any],
    decrypt: Callable[[Any], int],
    size: Callable[[Any], int],
) -> Peer:
    values = readings.columns.ravel()
    probe, _ = fastest(partial(encrypt, values[:_PROBE]))
    sample = values[: max(4 * _PROBE, int(_SAMPLE_SECONDS / probe * _PROBE))]
    encrypting, ciphertexts = fastest(partial(encrypt, sample))
    adding, result = fastest(partial(total, ciphertexts), _REPEATS)
    require(decrypt(result) == sample.sum(), name)
    seconds = adding / len(sample) * len(values)
    # ElGamal's decryption is a search, so it is timed on the true sums.
    for column_sum in readings.columns.sum(1, keepdims=True):
        decrypting, found = fastest(partial(decrypt, total(encrypt(column_sum))), _REPEATS)
        require(found == column_sum[0], name)
        seconds += decrypting
    extrapolated = len(sample) < len(values)
    return Peer(name, size(result), encrypting / len(sample), seconds, None, extrapolated)
