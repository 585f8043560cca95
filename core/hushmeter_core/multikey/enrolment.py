"""A sender's key comes from its seed. In place of a sealed seed it enrols the key and a proof."""

import hashlib

from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.bcp import Group, SecretKey
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.possession import (
    CHALLENGE_BYTES,
    Member,
    is_proven,
    prove,
    response_bytes,
)
from hushmeter_core.seeds import SealedSeed, Seed


def key_of(seed: Seed, group: Group) -> SecretKey:
    """As long as N^2 less two bits, which keeps it below N^2 with no rejection."""
    digest = hashlib.shake_128(seed.secret + b"hushmeter/bcp-key/v1").digest(group.width)
    return SecretKey(group, int.from_bytes(digest, "little") % (1 << 8 * group.width - 2))


def enrolment_of(seed: Seed, group: Group) -> SealedSeed:
    """The proof is bound to the seed's id, which only one meter can enrol."""
    return SealedSeed(seed.id, pack_member(prove(seed.id.hex(), key_of(seed, group))))


def is_enrolment(parameters: Parameters, sealed: SealedSeed) -> bool:
    """Whether it is a key with a proof that holds for this seed."""
    try:
        return is_proven(unpack_member(parameters, sealed.id.hex(), sealed.data))
    except FormatError:
        return False


def member_bytes(group: Group) -> int:
    return group.width + CHALLENGE_BYTES + response_bytes(group)


def pack_member(member: Member) -> bytes:
    group = member.key.group
    return (
        group.pack(member.key.h)
        + member.challenge.to_bytes(CHALLENGE_BYTES, "little")
        + member.response.to_bytes(response_bytes(group), "little")
    )


def unpack_member(parameters: Parameters, name: str, data: bytes) -> Member:
    """The proof is not checked here: `possession.is_proven` does that."""
    width = parameters.group.width
    if len(data) != member_bytes(parameters.group):
        raise FormatError(
            f"a key and its proof have {member_bytes(parameters.group)} bytes, not {len(data)}: "
            "check that they are whole, and were made for this deployment"
        )
    challenge, response = data[width : width + CHALLENGE_BYTES], data[width + CHALLENGE_BYTES :]
    numbers = (int.from_bytes(part, "little") for part in (challenge, response))
    return Member(name, parameters.key(data[:width]), *numbers)
