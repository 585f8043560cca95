"""Opens a result only if every home gives its share: to the cloud, or to the other homes alone.

A share for an A of the asker's choice would open any stored ciphertext that starts with it. So a
home answers only a request that the helper has signed, and the helper signs only a fresh A.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256
from gmpy2 import mpz

from hushmeter_core.errors import PolicyError
from hushmeter_core.multikey.bcp import Group, PublicKey, SecretKey
from hushmeter_core.multikey.protocols import Exchange, blinded, expect, packed
from hushmeter_core.multikey.results import Result
from hushmeter_core.multikey.tasks import Endorse, Opening

SIGNATURE = ec.ECDSA(SHA256())  # on P-256, which the firmware's Mbed TLS has


@dataclass(frozen=True)
class Request:
    """It holds no B, so it tells a home nothing of the result."""

    key: bytes
    a: bytes
    opening: Opening
    question: str
    signature: bytes


def signed_text(group: Group, key: bytes, a: bytes, opening: Opening, question: str) -> bytes:
    numbers = group.pack(group.n) + key + a
    return b"hushmeter/consent/v1" + numbers + f"{opening}\0{question}".encode()


def ask_homes(
    result: Result, homes: PublicKey, opening: Opening, question: str
) -> Exchange[tuple[Result, Request]]:
    """The result under the homes' joint key, and the request that goes to each of them."""
    hidden, blind = blinded(result.ciphertext)
    data, signature = expect((yield Endorse(hidden, packed(homes), opening, question)), 2)
    request = Request(packed(homes), data[: homes.group.width], opening, question, signature)
    return Result(homes.unpack(data) + -blind, result.low, result.high), request


def share_for(request: Request, secret: SecretKey, helper: ec.EllipticCurvePublicKey) -> bytes:
    """A home's approval. For a joint opening it must reach the other homes, and nobody else."""
    group = secret.public.group
    group.unpack(request.key)  # fixed widths keep the signed fields apart
    a = group.unpack(request.a)
    text = signed_text(group, request.key, request.a, request.opening, request.question)
    r, s = (int.from_bytes(x, "big") for x in (request.signature[:32], request.signature[32:]))
    try:
        helper.verify(encode_dss_signature(r, s), text, SIGNATURE)
    except InvalidSignature:
        raise PolicyError("the helper has not signed this request, so it gets no share") from None
    return group.pack(secret.share(a))


def open_with(result: Result, homes: Sequence[str], shares: Mapping[str, bytes | None]) -> int:
    """A home that refused has None in `shares`, and a silent one nothing."""
    refused = [home for home in homes if home in shares and shares[home] is None]
    silent = [home for home in homes if home not in shares]
    if refused or silent:
        named = {"refused by": refused, "no answer from": silent}
        causes = "; ".join(f"{why} {', '.join(who)}" for why, who in named.items() if who)
        raise PolicyError(f"nothing opens until every home approves ({causes}): ask them again")
    group, shared = result.ciphertext.key.group, mpz(1)
    for home in homes:
        shared = shared * group.unpack(shares[home] or b"") % group.square
    return result.checked(group.message_of(result.ciphertext.b, shared))
