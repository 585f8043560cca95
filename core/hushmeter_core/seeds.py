"""A sender's seed, the pads and masks that it stands for, and its sealed, public form."""

import hashlib
import hmac
import operator
import secrets
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushmeter_core import envelope, words
from hushmeter_core.errors import FormatError, RangeError
from hushmeter_core.joye_libert import PARAMETER_SETS, PublicKey
from hushmeter_core.words import Words

SEED_BYTES = 32
SEED_ID_BYTES = 8
MAX_CHANNEL = MAX_REVISION = 0xFFFF
MAX_SLOT = (1 << 63) - 2
"""The last slot with a mask: its second pad's slot still fits an int64."""

_PADS_PER_BLOCK = 8
_BLOCK_BYTES = _PADS_PER_BLOCK * words.BYTES
# Up to this many blocks of span for each slot, marking blocks in an array is quicker than sorting.
_DENSE_SPAN = 4


@dataclass(frozen=True, slots=True)
class SealedSeed:
    """A seed's id, and its two halves encrypted under the master public key."""

    id: bytes
    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        sizes = [2 * bits // 8 for bits in PARAMETER_SETS.values()]
        if len(self.id) != SEED_ID_BYTES or len(self.data) not in sizes:
            raise FormatError(
                f"a sealed seed has an id of {SEED_ID_BYTES} bytes and two whole ciphertexts; "
                "check that it is not truncated"
            )

    def to_bytes(self, public: PublicKey) -> bytes:
        """Serialise the sealed seed, naming the key that it was sealed under."""
        return envelope.wrap("sealed-seed", public.key_id, self.id + self.data)

    @classmethod
    def from_bytes(cls, data: bytes, public: PublicKey) -> Self:
        """Read what `to_bytes` wrote."""
        _, payload = envelope.unwrap("sealed-seed", data, public.key_id)
        return cls(payload[:SEED_ID_BYTES], payload[SEED_ID_BYTES:])


class Seed:
    """The 32 secret bytes from which all of one sender's masks derive."""

    __slots__ = ("id", "secret")

    def __init__(self, secret: bytes) -> None:
        self.secret = bytes(memoryview(secret))
        if len(self.secret) != SEED_BYTES:
            raise FormatError(
                f"a seed has {SEED_BYTES} bytes, not {len(self.secret)}; use Seed.generate"
            )
        self.id = hashlib.shake_128(self.secret + b"hushmeter/seed-id/v1").digest(SEED_ID_BYTES)

    @classmethod
    def generate(cls) -> Self:
        """Make a seed from the operating system's randomness."""
        return cls(secrets.token_bytes(SEED_BYTES))

    def seal(self, public: PublicKey) -> SealedSeed:
        """Encrypt the seed for the holder of the master secret."""
        halves = words.to_ints(words.from_bytes(self.secret))
        return SealedSeed(self.id, b"".join(public.pack(public.encrypt(half)) for half in halves))

    def pad(self, channel: SupportsIndex, revision: SupportsIndex, slot: SupportsIndex) -> int:
        """Return one slot's pad."""
        block, position = divmod(label_field("slot", slot, MAX_SLOT + 1), _PADS_PER_BLOCK)
        stream = _hash_blocks([self._prefix(channel, revision)], [block])
        return int.from_bytes(stream[position * words.BYTES :][: words.BYTES], "little")

    def mask(self, channel: SupportsIndex, revision: SupportsIndex, slot: SupportsIndex) -> int:
        """Return pad(slot) - pad(slot + 1) mod 2^128, so that a run of masks sums to two pads."""
        slot = label_field("slot", slot, MAX_SLOT)
        difference = self.pad(channel, revision, slot) - self.pad(channel, revision, slot + 1)
        return difference % words.MODULUS

    def pads(self, channel: SupportsIndex, revision: SupportsIndex, slots: ArrayLike) -> Words:
        """Return the pad of each slot. Slots may come in any order and shape, and may repeat."""
        return self._pads(self._prefix(channel, revision), _slot_array(slots, MAX_SLOT + 1))

    def masks(self, channel: SupportsIndex, revision: SupportsIndex, slots: ArrayLike) -> Words:
        """Return the mask of each slot. Slots may come in any order and shape, and may repeat."""
        array = _slot_array(slots, MAX_SLOT)
        own, following = self._pads(self._prefix(channel, revision), np.stack((array, array + 1)))
        return words.subtract(own, following)

    def to_bytes(self, public: PublicKey) -> bytes:
        """Serialise the seed, unencrypted, naming the master key that it is used with."""
        return envelope.wrap("seed", public.key_id, self.secret)

    @classmethod
    def from_bytes(cls, data: bytes, public: PublicKey) -> Self:
        """Read what `to_bytes` wrote."""
        return cls(envelope.unwrap("seed", data, public.key_id)[1])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Seed):
            return NotImplemented
        return hmac.compare_digest(self.secret, other.secret)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<Seed {self.id.hex()}>"

    def _prefix(self, channel: SupportsIndex, revision: SupportsIndex) -> bytes:
        stream = struct.pack(
            "<HH",
            label_field("channel", channel, MAX_CHANNEL),
            label_field("revision", revision, MAX_REVISION),
        )
        return self.secret + b"hushmeter/pad/v1" + stream

    @staticmethod
    def _pads(prefix: bytes, slots: NDArray[np.int64]) -> Words:
        if slots.size == 0:
            return np.empty((*slots.shape, 2), dtype=np.uint64)
        flat = slots.ravel()
        blocks, ranks = _distinct(flat // _PADS_PER_BLOCK)
        table = words.from_bytes(_hash_blocks([prefix] * len(blocks), blocks.tolist()))
        rows = ranks * _PADS_PER_BLOCK + (flat & (_PADS_PER_BLOCK - 1))
        return table.take(rows, axis=0).reshape(*slots.shape, 2)


def masks_of_many(senders: Sequence[tuple[Seed, int, int]], slots: Sequence[ArrayLike]) -> Words:
    """Return `masks` for each seed, channel and revision in turn, in one pass over all the slots.

    It hashes least where each sender's slots ascend.
    """
    arrays = [words.integer_array(own) for own in slots]
    flat = _slot_array(np.concatenate([np.zeros(0, np.int64), *arrays]), MAX_SLOT)
    edges = np.stack((flat, flat + 1), axis=1).ravel()
    owners = np.repeat(np.arange(len(senders)), [2 * len(own) for own in arrays])
    blocks = edges // _PADS_PER_BLOCK
    starts = np.ones(len(edges), np.bool_)
    starts[1:] = (blocks[1:] != blocks[:-1]) | (owners[1:] != owners[:-1])
    prefixes = [seed._prefix(channel, revision) for seed, channel, revision in senders]
    hashed = _hash_blocks([prefixes[n] for n in owners[starts].tolist()], blocks[starts].tolist())
    rows = (starts.cumsum() - 1) * _PADS_PER_BLOCK + (edges & (_PADS_PER_BLOCK - 1))
    pads = words.from_bytes(hashed)
    return words.subtract(pads.take(rows[::2], axis=0), pads.take(rows[1::2], axis=0))


def _hash_blocks(prefixes: list[bytes], blocks: list[int]) -> bytes:
    shake, pairs = hashlib.shake_128, zip(prefixes, blocks, strict=True)
    return b"".join(
        [
            shake(prefix + block.to_bytes(8, "little")).digest(_BLOCK_BYTES)
            for prefix, block in pairs
        ]
    )


def _distinct(values: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the distinct values in order, and each value's position among them."""
    first = int(values.min())
    span = int(values.max()) - first + 1
    if span > _DENSE_SPAN * len(values):
        return np.unique(values, return_inverse=True)
    offsets = values - first
    present = np.zeros(span, dtype=np.bool_)
    present[offsets] = True
    return np.flatnonzero(present) + first, (present.cumsum() - 1).take(offsets)


def _slot_array(slots: ArrayLike, maximum: int) -> NDArray[np.int64]:
    array = words.integer_array(slots)
    if array.size:
        label_field("slot", array.min(), maximum)
        label_field("slot", array.max(), maximum)
    return array.astype(np.int64, copy=False)


def label_field(name: str, value: SupportsIndex, maximum: int) -> int:
    """Return one part of a label as an int, if it lies between 0 and `maximum`."""
    number = operator.index(value)
    if not 0 <= number <= maximum:
        raise RangeError(f"a label cannot have {name} {number}; use 0 to {maximum}")
    return number
