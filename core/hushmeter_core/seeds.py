"""A sender's seed, the pads and masks that it stands for, and its sealed, public form."""

import hashlib
import hmac
import operator
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushmeter_core import _masks, envelope, words
from hushmeter_core.errors import FormatError, RangeError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.words import Words

SEED_BYTES = 32
SEED_ID_BYTES = 8
MAX_CHANNEL = MAX_REVISION = 0xFFFF
MAX_SLOT = (1 << 63) - 2
"""The last slot with a mask: its second pad's slot still fits an int64."""

_PADS_PER_BLOCK = 8
_Slots = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class SealedSeed:
    """A seed's id, and its two halves encrypted under the master public key.

    On the multi-key engine `data` is the seed's public key and a proof of possession.
    """

    id: bytes
    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if len(self.id) != SEED_ID_BYTES or not self.data:
            raise FormatError(
                f"a sealed seed has an id of {SEED_ID_BYTES} bytes and its data; "
                "check that it is not truncated"
            )

    def to_bytes(self, public: PublicKey) -> bytes:
        """Serialise the sealed seed, naming the key that it was sealed under."""
        return envelope.wrap("sealed-seed", public.key_id, self.id + self.data)

    @classmethod
    def from_bytes(cls, data: bytes, public: PublicKey) -> Self:
        """Read what `to_bytes` wrote."""
        return cls.parse(envelope.unwrap("sealed-seed", data, public.key_id)[1], public)

    @classmethod
    def parse(cls, payload: bytes, public: PublicKey) -> Self:
        """Read an id and the two ciphertexts that follow it."""
        if len(payload) != SEED_ID_BYTES + 2 * public.width:
            raise FormatError(
                "a sealed seed has an id and two whole ciphertexts; check that it is not truncated"
            )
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
        """Return one slot's pad. This is the definition, which the native code must match."""
        block, position = divmod(label_field("slot", slot, MAX_SLOT + 1), _PADS_PER_BLOCK)
        label = stream_number(channel, revision).to_bytes(4, "little") + block.to_bytes(8, "little")
        shake = hashlib.shake_128(self.secret + b"hushmeter/pad/v1" + label)
        return int.from_bytes(shake.digest((position + 1) * words.BYTES)[-words.BYTES :], "little")

    def mask(self, channel: SupportsIndex, revision: SupportsIndex, slot: SupportsIndex) -> int:
        """Return pad(slot) - pad(slot + 1) mod 2^128, so that a run of masks sums to two pads."""
        slot = label_field("slot", slot, MAX_SLOT)
        difference = self.pad(channel, revision, slot) - self.pad(channel, revision, slot + 1)
        return difference % words.MODULUS

    def pads(self, channel: SupportsIndex, revision: SupportsIndex, slots: ArrayLike) -> Words:
        """Return the pad of each slot. Slots may come in any order and shape, and may repeat."""
        return self._in_any_order(channel, revision, _slot_array(slots, MAX_SLOT + 1), masks=False)

    def masks(self, channel: SupportsIndex, revision: SupportsIndex, slots: ArrayLike) -> Words:
        """Return the mask of each slot. Slots may come in any order and shape, and may repeat."""
        return self._in_any_order(channel, revision, _slot_array(slots, MAX_SLOT), masks=True)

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

    def _in_any_order(
        self, channel: SupportsIndex, revision: SupportsIndex, slots: _Slots, *, masks: bool
    ) -> Words:
        senders, flat = [(self, channel, revision)], slots.ravel()
        if np.all(flat[1:] > flat[:-1]):
            found = _derive(senders, [len(flat)], flat, masks=masks)
        else:  # only neighbours share a block's hash
            distinct, ranks = np.unique(flat, return_inverse=True)
            found = _derive(senders, [len(distinct)], distinct, masks=masks).take(ranks, axis=0)
        return found.reshape(*slots.shape, 2)


Sender = tuple[Seed, SupportsIndex, SupportsIndex]
"""A seed, a channel and a revision."""


def masks_of_many(senders: Sequence[Sender], slots: Sequence[ArrayLike]) -> Words:
    """Return `masks` for each sender in turn, in one pass over all the slots.

    It hashes least where each sender's slots ascend.
    """
    arrays = [words.integer_array(own) for own in slots]
    flat = _slot_array(np.concatenate([np.zeros(0, np.int64), *arrays]), MAX_SLOT)
    return _derive(senders, [len(own) for own in arrays], flat, masks=True)


def stream_number(channel: SupportsIndex, revision: SupportsIndex) -> int:
    """Return a label's channel and revision as the one 32-bit number that is hashed."""
    low = label_field("channel", channel, MAX_CHANNEL)
    return low | label_field("revision", revision, MAX_REVISION) << 16


def _derive(senders: Sequence[Sender], counts: list[int], slots: _Slots, *, masks: bool) -> Words:
    found = np.zeros((len(slots), 2), np.uint64)
    numbers = [stream_number(channel, revision) for _, channel, revision in senders]
    _masks.by_slot(
        found,
        tuple(seed.secret for seed, _, _ in senders),
        np.array(numbers, np.uint32).tobytes(),
        np.array(counts, np.uint64).tobytes(),
        slots.tobytes(),
        masks,
    )
    return found


def _slot_array(slots: ArrayLike, maximum: int) -> _Slots:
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
