"""Proofs that a key's owner has its secret, which a key needs to join a product.

Without them the last to join could offer g^x over the others' product, and so own that product.
The proof is Schnorr's, over the integers as the group's order is unknown (Girault, Poupard, Stern).
"""

import hashlib
import secrets
from dataclasses import dataclass

import gmpy2
from gmpy2 import mpz

from hushmeter_core.multikey.bcp import Group, PublicKey, SecretKey

CHALLENGE_BYTES = 16

_CHALLENGE_BITS = 8 * CHALLENGE_BYTES
_HIDING_BITS = 128


@dataclass(frozen=True)
class Member:
    """A key with a proof that is bound to its owner's name."""

    name: str
    key: PublicKey
    challenge: int
    response: int


def prove(name: str, secret: SecretKey) -> Member:
    key, group = secret.public, secret.public.group
    nonce = secrets.randbits(_response_bits(group) - 1)
    challenge = _challenge(name, key, gmpy2.powmod_sec(group.g, nonce, group.square))
    return Member(name, key, challenge, nonce + challenge * secret.exponent)


def is_proven(member: Member) -> bool:
    key, group = member.key, member.key.group
    if not (
        0 <= member.challenge < 1 << _CHALLENGE_BITS
        and 0 <= member.response < 1 << _response_bits(group)
        and 0 < key.h < group.square
        and gmpy2.gcd(key.h, group.n) == 1
    ):
        return False
    commitment = gmpy2.powmod(group.g, member.response, group.square)
    commitment *= gmpy2.powmod(key.h, -member.challenge, group.square)
    return _challenge(member.name, key, commitment % group.square) == member.challenge


def response_bytes(group: Group) -> int:
    return (_response_bits(group) + 7) // 8


def _response_bits(group: Group) -> int:
    return 8 * group.width + _CHALLENGE_BITS + _HIDING_BITS + 1


def _challenge(name: str, key: PublicKey, commitment: mpz) -> int:
    group = key.group
    numbers = b"".join(map(group.pack, (group.n, group.g, key.h, commitment)))
    digest = hashlib.shake_128(b"hushmeter/possession/v1" + numbers + name.encode())
    return int.from_bytes(digest.digest(CHALLENGE_BYTES), "little")
