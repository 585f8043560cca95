"""How a multi-key answer is to be opened, and the form in which it leaves the cloud."""

import hashlib
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta

from hushmeter_core import envelope
from hushmeter_core.blocks import Name, SeedId
from hushmeter_core.errors import FormatError, WrongKeyError
from hushmeter_core.multikey.bcp import PublicKey, SecretKey
from hushmeter_core.multikey.enrolment import pack_member, unpack_member
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.possession import is_proven, prove

Way = Literal["deliver", "homes", "consent", "joint"]
Ticket = Annotated[bytes, Meta(min_length=16, max_length=16)]
RecipientName = Annotated[str, Meta(pattern=r"\A[a-z0-9][a-z0-9_-]{0,62}\Z")]

_KIND = "recipient"
_BOUND_TO = "recipient "  # so that no meter's proof serves as a recipient's


class Recipient(msgspec.Struct, frozen=True):
    """A public key and its proof of possession, which is bound to the name."""

    name: RecipientName
    key: bytes

    @classmethod
    def of(cls, name: str, secret: SecretKey) -> Self:
        return cls(name, pack_member(prove(_BOUND_TO + name, secret)))

    def proven_key(self, parameters: Parameters) -> PublicKey:
        """Without the proof, a key could cancel the homes' keys and so their consent."""
        member = unpack_member(parameters, _BOUND_TO + self.name, self.key)
        if not is_proven(member):
            raise WrongKeyError(
                f"recipient {self.name} has not shown that it holds its key's secret: have it "
                "make a key for this deployment with `hushmeter recipient new`"
            )
        return member.key

    def to_bytes(self, parameters: Parameters) -> bytes:
        return envelope.wrap(_KIND, parameters.key_id, msgspec.msgpack.encode(self))

    @classmethod
    def from_bytes(cls, parameters: Parameters, data: bytes) -> Self:
        payload = envelope.unwrap(_KIND, data, parameters.key_id)[1]
        try:
            recipient = msgspec.msgpack.decode(payload, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise FormatError("the recipient's public file is damaged: ask for it again") from None
        recipient.proven_key(parameters)
        return recipient

    def fingerprint(self, parameters: Parameters) -> str:
        """The start of what `sha256sum` prints for its public file."""
        return hashlib.sha256(self.to_bytes(parameters)).hexdigest()[:32]


class Opening(msgspec.Struct, frozen=True):
    """The ways `deliver` and `consent` have a recipient. The others go to the homes.

    The homes are the meters that an answer covers. `consent` and `joint` need each one's approval.
    """

    recipient: Recipient | None = None
    way: Way = "deliver"

    @property
    def needs_approval(self) -> bool:
        return self.way in ("consent", "joint")

    @property
    def goes_to_homes(self) -> bool:
        return self.way in ("homes", "joint")


class Delivery(msgspec.Struct):
    """An answer's packs, each as A | B, under the key of each recipient.

    A home is named as its meter is, and `seeds` says which of its keys that is. By any way but
    `deliver` the cloud holds the packs back, and gives a `ticket` for them.
    """

    packs: dict[Name, list[bytes]]
    seeds: dict[Name, SeedId] = {}
    ticket: Ticket | None = None
