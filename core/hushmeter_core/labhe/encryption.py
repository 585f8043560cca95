"""A sender's secret side, which encrypts, and its public side, which names its values."""

import operator
import threading
from dataclasses import dataclass
from typing import NoReturn, Self, SupportsIndex

from hushmeter_core import envelope, words
from hushmeter_core.errors import FormatError, LabelReuseError, RangeError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.labhe.ciphertext import Ciphertext
from hushmeter_core.labhe.label import LABEL_BYTES, Label
from hushmeter_core.labhe.program import Program, valid_bound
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


class _Unique:
    """A copy of one of these could encrypt a second value under a label."""

    __slots__ = ()

    def __reduce__(self) -> NoReturn:
        raise LabelReuseError(
            f"a copy of this {type(self).__name__} could use a label twice; "
            "give each process an Encryptor of its own"
        )


class OfflineCiphertext(_Unique):
    """The costly part of one encryption, done before the value is known. It works once."""

    __slots__ = ("_bound", "_unused", "label")

    def __init__(self, public: PublicKey, label: Label, mask: int, bound: int) -> None:
        """Use `Encryptor.prepare`, which sees to it that the label is new."""
        self.label = label
        self._bound = bound
        self._unused = [(public, mask, public.encrypt(mask))]

    def encrypt(self, value: SupportsIndex) -> Ciphertext:
        """Finish the encryption, with one subtraction."""
        number = _within(value, self._bound)
        try:
            public, mask, beta = self._unused.pop()  # atomic, so only one thread can get it
        except IndexError:
            raise _reuse(self.label) from None
        return Ciphertext._make(public, 1, number - mask, beta, randomised=True)

    def __repr__(self) -> str:
        return f"<OfflineCiphertext for {self.label}>"


class Encryptor(_Unique):
    """Encrypts one sender's values, each within +-bound and under a label of its own."""

    __slots__ = ("_lock", "_seed", "_used", "sender")

    def __init__(
        self, public: PublicKey, bound: SupportsIndex = DEFAULT_BOUND, *, seed: Seed | None = None
    ) -> None:
        """Start with a new seed. A `seed` of your own must never have encrypted anything."""
        self._seed = Seed.generate() if seed is None else seed
        self._used: set[Label] = set()
        self._lock = threading.Lock()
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
        number = _within(value, self.sender.bound)
        return self.prepare(slot, channel=channel, revision=revision).encrypt(number)

    def prepare(
        self, slot: SupportsIndex, *, channel: SupportsIndex = 0, revision: SupportsIndex = 0
    ) -> OfflineCiphertext:
        """Do the offline part of an encryption. The label counts as used from now on."""
        label = self.sender.label(slot, channel=channel, revision=revision)
        with self._lock:
            if label in self._used:
                raise _reuse(label)
            self._used.add(label)
        mask = self._seed.mask(label.channel, label.revision, label.slot)
        return OfflineCiphertext(self.sender.public, label, mask, self.sender.bound)

    def to_bytes(self) -> bytes:
        """Serialise the seed, unencrypted, and the labels used so far.

        Save this before a ciphertext leaves, and load it in one place only: an older copy does not
        know which labels have been used since.
        """
        with self._lock:
            used = sorted(label.pack() for label in self._used)
        bound = self.sender.bound.to_bytes(words.BYTES, "little")
        payload = self._seed.secret + bound + b"".join(used)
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
        encryptor._used.update(
            Label.unpack(payload[start : start + LABEL_BYTES])
            for start in range(first_label, len(payload), LABEL_BYTES)
        )
        return encryptor

    def __repr__(self) -> str:
        return f"<Encryptor {self._seed.id.hex()}>"


def _within(value: SupportsIndex, bound: int) -> int:
    number = operator.index(value)
    if abs(number) > bound:
        raise RangeError(
            f"the value lies outside the declared bound of +-{bound}; "
            "leave it out, or use an encryptor with a wider bound"
        )
    return number


def _reuse(label: Label) -> LabelReuseError:
    return LabelReuseError(
        f"{label} is already used, and a second value would reveal their difference; "
        "use another slot, or the next revision for a correction"
    )
