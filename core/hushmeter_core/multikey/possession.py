"""Proofs that a key's owner has its secret, and the product key of those who have shown one.

Without them the last to join could offer g^x over the others' product, and so own that product.
The proof is Schnorr's, over the integers as the group's order is unknown (Girault, Poupard, Stern).
"""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import gmpy2
from gmpy2 import mpz

from hushmeter_core.errors import WrongKeyError
from hushmeter_core.multikey.bcp import Group, PublicKey, SecretKey, product_key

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


def joint_key(members: Sequence[Member]) -> PublicKey:
    if len({m.name for m in members}) != len(members):
        raise WrongKeyError("a roster has a name twice: keep each meter's newest key alone")
    for member in members:
        if not is_proven(member):
            raise WrongKeyError(
                f"{member.name} has not shown that it holds its key's secret: enrol it again"
            )
    return product_key([member.key for member in members])


def check_roster(own: PublicKey, members: Sequence[Member], published: PublicKey) -> None:
    """What a meter does before it encrypts under a product: nobody then opens it without it."""
    if all(member.key != own for member in members) or joint_key(members) != published:
        raise WrongKeyError(
            "the published key is not the product of a roster that has this meter's key: "
            "fetch the roster again"
        )


def response_bytes(group: Group) -> int:
    return (_response_bits(group) + 7) // 8


def _response_bits(group: Group) -> int:
    return 8 * group.width + _CHALLENGE_BITS + _HIDING_BITS + 1


def _challenge(name: str, key: PublicKey, commitment: mpz) -> int:
    group = key.group
    numbers = b"".join(map(group.pack, (group.n, group.g, key.h, commitment)))
    digest = hashlib.shake_128(b"hushmeter/possession/v1" + numbers + name.encode())
    return int.from_bytes(digest.digest(CHALLENGE_BYTES), "little")
