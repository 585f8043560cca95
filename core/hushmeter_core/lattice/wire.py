"""What analyst and cloud say to each other about lattice blocks, keys and sums."""

import hashlib
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from hushmeter_core.blocks import U16, KeyId
from hushmeter_core.lattice.rings import HIGHEST_DEGREE, MAX_MODULI

# `count` consecutive labels from slot `first` on, in the block's slots from `place` on.
PLACED_RUN = np.dtype(
    [("place", "<u4"), ("first", "<u4"), ("count", "<u4"), ("seed", "<u8"), ("revision", "<u2")]
)

BlockId = Annotated[bytes, Meta(min_length=16, max_length=16)]
Degree = Annotated[int, Meta(ge=2, le=HIGHEST_DEGREE)]
Number = Annotated[int, Meta(ge=0, lt=MAX_MODULI)]


class Lattice(msgspec.Struct, frozen=True):
    """Has a plan's products evaluated in `ring_for(degree)`, with a key for each plain modulus."""

    degree: Degree
    keys: Annotated[tuple[KeyId, ...], Meta(min_length=1, max_length=MAX_MODULI)]


class PublicKeys(msgspec.Struct):
    key: KeyId
    degree: Degree
    number: Number  # of the plain modulus
    public: bytes
    relinearising: bytes


class WantedBlock(msgspec.Struct):
    """A block whose masks the cloud lacks, under the keys of these plain moduli."""

    channel: U16
    runs: bytes
    numbers: list[Number]


class Wanted(msgspec.Struct, tag=True):
    """Stands in for results. The analyst sends these, and asks again.

    Portions come ahead as items of their own, so that it can encrypt during the survey. The one
    in the results has the rest, which may be nothing.
    """

    keys: list[Number] = []
    blocks: list[WantedBlock] = []


class Masks(msgspec.Struct):
    block: BlockId
    key: KeyId
    ciphertext: bytes


class Upload(msgspec.Struct):
    keys: list[PublicKeys] = []
    masks: list[Masks] = []


class Lifted(msgspec.Struct):
    """The receipt for an upload. Masks that no query is waiting for are passed over."""

    keys: int
    blocks: int


class Offer(msgspec.Struct, frozen=True):
    """Whether a cloud takes lattice plans. Each text says why not, and the cure, or is empty."""

    missing: str = "the cloud has no lattice evaluator: have its operator upgrade hushmeter"
    forbidden: str = ""

    @property
    def is_open(self) -> bool:
        return not (self.missing or self.forbidden)


class Output(msgspec.Struct, tag=True):
    """Slots of one term's sums, with a ciphertext for each plain modulus.

    `groups` has an i32 for each slot: its group, or -1. A group's sum is that of all its slots.
    """

    term: Annotated[int, Meta(ge=0)]
    groups: bytes
    ciphertexts: list[bytes]


def block_id(channel: int, runs: bytes) -> bytes:
    """A label has one value for good, so a block's labels and their places say all about it."""
    text = b"hushmeter/lattice-block/v1" + channel.to_bytes(2, "little") + runs
    return hashlib.shake_128(text).digest(16)
