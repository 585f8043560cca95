"""A sender's secret side, which encrypts, and its public side, which names its values."""

import operator
from dataclasses import dataclass
from typing import Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from hushmeter_core import envelope, words
from hushmeter_core.cores import thread_count
from hushmeter_core.errors import FormatError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.labhe.ciphertext import Ciphertext
from hushmeter_core.labhe.label import Label
from hushmeter_core.labhe.offline import (
    OfflineCiphertext,
    OfflineVector,
    Unique,
    all_within,
    within,
)
from hushmeter_core.labhe.program import Program, valid_bound
from hushmeter_core.labhe.used_labels import UsedLabels
from hushmeter_core.labhe.vector import CiphertextVector, InputVector
from hushmeter_core.seeds import SEED_BYTES, SealedSeed, Seed

DEFAULT_BOUND = 1 << 31


@dataclass(frozen=True, slots=True)
class Sender:
    """What anyone may know of an encryptor: its sealed seed, and the bound on its values."""

    public: PublicKey
    sealed_seed: SealedSeed
    bound: int

    def label(
        self, slot: SupportsIndex, *, channel: SupportsIndex = 0, revision: SupportsIndex = 0
    ) -> Label:
        """Return the label of one of this sender's values."""
        return Label(self.sealed_seed.id, channel, revision, slot)

    def input(
        self, slot: SupportsIndex, *, channel: SupportsIndex = 0, revision: SupportsIndex = 0
    ) -> Program:
        """Return the program that stands for one of this sender's values."""
        return Program(
            self.public, self.label(slot, channel=channel, revision=revision), self.bound
        )

    def input_vector(
        self,
        count: SupportsIndex,
        slot: SupportsIndex,
        *,
        channel: SupportsIndex = 0,
        revision: SupportsIndex = 0,
    ) -> InputVector:
        """Return what stands in a program for `count` of this sender's values, from `slot` on."""
        first = self.label(slot, channel=channel, revision=revision)
        return InputVector(self.public, first, operator.index(count), self.bound)

    def to_bytes(self) -> bytes:
        """Serialise the sender."""
        bound = valid_bound(self.bound).to_bytes(words.BYTES, "little")
        payload = bound + self.sealed_seed.id + self.sealed_seed.data
        return envelope.wrap("sender", self.public.key_id, payload)

    @classmethod
    def from_bytes(cls, data: bytes, public: PublicKey) -> Self:
        """Read what `to_bytes` wrote."""
        _, payload = envelope.unwrap("sender", data, public.key_id)
        bound, rest = payload[: words.BYTES], payload[words.BYTES :]
        sealed = SealedSeed.parse(rest, public)
        return cls(public, sealed, valid_bound(int.from_bytes(bound, "little")))


class Encryptor(Unique):
    """Encrypts one sender's values, each within +-bound and under a label of its own."""

    __slots__ = ("_seed", "_used", "sender")

    def __init__(
        self, public: PublicKey, bound: SupportsIndex = DEFAULT_BOUND, *, seed: Seed | None = None
    ) -> None:
        """Start with a new seed. A `seed` of your own must never have encrypted anything."""
        self._seed = Seed.generate() if seed is None else seed
        self._used = UsedLabels()
        self.sender = Sender(public, self._seed.seal(public), valid_bound(bound))

    def encrypt(
        self,
        value: SupportsIndex,
        slot: SupportsIndex,
        *,
        channel: SupportsIndex = 0,
        revision: SupportsIndex = 0,
    ) -> Ciphertext:
        """Encrypt `value` under a new label. A refused value does not use the label up."""
        number = within(value, self.sender.bound)
        return self.prepare(slot, channel=channel, revision=revision).encrypt(number)

    def prepare(
        self, slot: SupportsIndex, *, channel: SupportsIndex = 0, revision: SupportsIndex = 0
    ) -> OfflineCiphertext:
        """Do the offline part of an encryption. The label counts as used from now on."""
        label = self.sender.label(slot, channel=channel, revision=revision)
        self._used.claim(label, label)
        mask = self._seed.mask(label.channel, label.revision, label.slot)
        return OfflineCiphertext(self.sender.public, label, mask, self.sender.bound)

    def encrypt_vector(
        self,
        values: ArrayLike,
        slot: SupportsIndex,
        *,
        channel: SupportsIndex = 0,
        revision: SupportsIndex = 0,
        threads: int | None = None,
    ) -> CiphertextVector:
        """Encrypt integers under new labels, from `slot` on. A refusal uses no label up."""
        numbers = all_within(values, self.sender.bound)
        return self.prepare_vector(
            len(numbers), slot, channel=channel, revision=revision, threads=threads
        ).encrypt(numbers)

    def prepare_vector(
        self,
        count: SupportsIndex,
        slot: SupportsIndex,
        *,
        channel: SupportsIndex = 0,
        revision: SupportsIndex = 0,
        threads: int | None = None,
    ) -> OfflineVector:
        """Do the offline part for `count` labels, on `threads` threads or else on every core."""
        first = self.sender.label(slot, channel=channel, revision=revision)
        last, threads = first.last_of(count), thread_count(threads)
        self._used.claim(first, last)
        masks = self._seed.masks(channel, revision, np.arange(first.slot, last.slot + 1))
        return OfflineVector(self.sender.public, first, masks, self.sender.bound, threads)

    def to_bytes(self) -> bytes:
        """Serialise the seed, unencrypted, and the labels used so far.

        Save this before a ciphertext leaves, and load it in one place only: an older copy does not
        know which labels have been used since.
        """
        bound = self.sender.bound.to_bytes(words.BYTES, "little")
        payload = self._seed.secret + bound + self._used.pack()
        return envelope.wrap("encryptor", self.sender.public.key_id, payload)

    @classmethod
    def from_bytes(cls, data: bytes, public: PublicKey) -> Self:
        """Read what `to_bytes` wrote."""
        _, payload = envelope.unwrap("encryptor", data, public.key_id)
        first_label = SEED_BYTES + words.BYTES
        if len(payload) < first_label:
            raise FormatError("the encryptor is malformed; make a new one")
        bound = int.from_bytes(payload[SEED_BYTES:first_label], "little")
        encryptor = cls(public, bound, seed=Seed(payload[:SEED_BYTES]))
        encryptor._used = UsedLabels.unpack(payload[first_label:])
        return encryptor

    def __repr__(self) -> str:
        return f"<Encryptor {self._seed.id.hex()}>"
