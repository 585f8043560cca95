"""Opens a result only if every home gives its share: to a recipient, or to the homes alone.

A share for an A of the asker's choice would open any stored ciphertext that starts with it. So a
home answers only a request that the helper has signed, and the helper signs only a fresh A.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from gmpy2 import invert, mpz

from hushmeter_core.multikey.bcp import Ciphertext, Group, PublicKey, product_key
from hushmeter_core.multikey.protocols import Exchange, blinded, expect, packed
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


@dataclass(frozen=True)
class Locked:
    """A value that needs every home's share. Whoever takes the shares off still cannot read it."""

    request: Request
    ciphertext: Ciphertext
    recipient: PublicKey | None
    unmaskers: Sequence[Ciphertext]  # for a joint opening: minus its mask, under each home's key

    def unlock(self, shares: Iterable[mpz]) -> list[Ciphertext]:
        """The value under the recipient's key, or else under each home's."""
        group, a, b = self.ciphertext.key.group, self.ciphertext.a, self.ciphertext.b
        shared = mpz(1)
        for share in shares:
            shared = shared * share % group.square
        if self.recipient:
            return [Ciphertext(self.recipient, a, b * invert(shared, group.square) % group.square)]
        masked = group.message_of(b, shared)
        return [each + masked for each in self.unmaskers]


def lock(
    value: Ciphertext, homes: Sequence[PublicKey], recipient: PublicKey | None, question: str
) -> Exchange[Locked]:
    """For a disclosure to `recipient`, or with none a joint opening. All keys must be proven."""
    opening: Opening = "disclose" if recipient else "joint"
    key = product_key([*homes, recipient] if recipient else homes)
    readers = [] if recipient else homes
    hidden, blind = blinded(value)
    task = Endorse(hidden, packed(key), opening, question, list(map(packed, readers)))
    data, signature, *masks = expect((yield task), 2 + len(readers))
    request = Request(packed(key), data[: key.group.width], opening, question, signature)
    unmaskers = [home.unpack(mask) for home, mask in zip(readers, masks, strict=True)]
    return Locked(request, key.unpack(data) + -blind, recipient, unmaskers)
