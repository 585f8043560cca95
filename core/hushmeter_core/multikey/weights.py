"""An analyst's secret weights, with a proof that it encrypted them itself.

A weight comes back to the analyst, times a sum that it knows. Without the proof it could offer a
ciphertext that is meant for a home, and so have the helper open that. The proof is Chaum and
Pedersen's, for a random combination of the weights: its maker knows r with A = g^r, B = h^r mod N.
"""

import hashlib
import secrets
from collections.abc import Sequence

from gmpy2 import mpz, powmod, powmod_sec

from hushmeter_core.errors import QueryError
from hushmeter_core.multikey.bcp import Ciphertext, Group, weighted_sum
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.possession import CHALLENGE_BYTES

_HIDING_BYTES = 16
_COUNT_BYTES = 4
_TERMS_AT_A_TIME = 512


def seal_weights(parameters: Parameters, weights: Sequence[int]) -> tuple[bytes, bytes]:
    """Their ciphertexts under the unowned key, and the proof."""
    group, key = parameters.group, parameters.group.unowned
    exponents = [group.exponent() for _ in weights]
    sealed = b"".join(
        parameters.pack(key.zero(r) + weight) for r, weight in zip(exponents, weights, strict=True)
    )
    combined = sum(r * e for r, e in zip(exponents, _coefficients(parameters, sealed), strict=True))
    nonce = secrets.randbits(8 * _response_bytes(group) - 1)
    commitment = powmod_sec(group.g, nonce, group.square), powmod_sec(key.h, nonce, group.n)
    challenge = _challenge(parameters, sealed, *commitment)
    response = nonce + int.from_bytes(challenge, "little") * combined
    return sealed, challenge + response.to_bytes(_response_bytes(group), "little")


def proven_weights(parameters: Parameters, sealed: bytes, proof: bytes) -> list[Ciphertext]:
    group, key, width = parameters.group, parameters.group.unowned, parameters.width
    weights = [parameters.unpack(sealed[at : at + width]) for at in range(0, len(sealed), width)]
    if len(proof) != CHALLENGE_BYTES + _response_bytes(group) or any(w.key != key for w in weights):
        raise _unproven()
    terms = list(zip(weights, _coefficients(parameters, sealed), strict=True))
    combined = key.plain(0)
    for at in range(0, len(terms), _TERMS_AT_A_TIME):
        combined += weighted_sum(terms[at : at + _TERMS_AT_A_TIME])
    challenge = proof[:CHALLENGE_BYTES]
    c, response = (int.from_bytes(x, "little") for x in (challenge, proof[CHALLENGE_BYTES:]))
    commitment = (
        powmod(base, response, modulus) * powmod(power, -c, modulus) % modulus
        for base, power, modulus in (
            (group.g, combined.a, group.square),
            (key.h, combined.b, group.n),
        )
    )
    if _challenge(parameters, sealed, *commitment) != challenge:
        raise _unproven()
    return weights


def _coefficients(parameters: Parameters, sealed: bytes) -> list[int]:
    digest = hashlib.shake_128(b"hushmeter/weights/v1" + parameters.key_id + sealed)
    data = digest.digest(len(sealed) // parameters.width * CHALLENGE_BYTES)
    starts = range(0, len(data), CHALLENGE_BYTES)
    return [int.from_bytes(data[at : at + CHALLENGE_BYTES], "little") for at in starts]


def _challenge(parameters: Parameters, sealed: bytes, *commitment: mpz) -> bytes:
    numbers = b"".join(map(parameters.group.pack, commitment))
    text = b"hushmeter/weights-proof/v1" + parameters.key_id + numbers + sealed
    return hashlib.shake_128(text).digest(CHALLENGE_BYTES)


def _response_bytes(group: Group) -> int:
    return group.width + 2 * CHALLENGE_BYTES + _COUNT_BYTES + _HIDING_BYTES + 1


def _unproven() -> QueryError:
    return QueryError(
        "the plan's weights come with no valid proof that its sender encrypted them: make them "
        "with `hushmeter_core.multikey.weights.seal_weights`"
    )
