"""Blocks: one seed's ciphertexts for one channel and page, packed."""

import struct
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.names import MAX_NAME_LENGTH
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS, WHOLE_PAGE, offsets, to_flags
from hushmeter_core.records import DamagedError, pack_record, unpack_record

A_BYTES = 16

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
SeedId = Annotated[bytes, Meta(min_length=8, max_length=8)]
KeyId = Annotated[bytes, Meta(min_length=8, max_length=8)]
U16 = Annotated[int, Meta(ge=0, le=0xFFFF)]
U32 = Annotated[int, Meta(ge=0, le=0xFFFFFFFF)]
Page = Annotated[int, Meta(ge=0, lt=PAGE_LIMIT)]
Slots = Annotated[int, Meta(gt=0, le=WHOLE_PAGE)]

_NUMBERS = struct.Struct("<HIHQ")
_LEAN, _FULL = b"\0", b"\1"


class Holding(msgspec.Struct, frozen=True, gc=False):
    """Which labels a block holds: who reported when, with no ciphertext."""

    meter: Name
    cohort: Name
    channel: U16
    page: Page
    seed: SeedId
    revision: U16
    present: Slots

    def identity(self) -> bytes:
        try:
            numbers = _NUMBERS.pack(self.channel, self.page, self.revision, self.present)
            return numbers + self.seed + f"{self.meter}\0{self.cohort}".encode()
        except (struct.error, TypeError):
            raise DamagedError("a stored record's label is damaged") from None

    def only(self, slots: int) -> Self:
        """The part of this that lies in `slots`, which must meet it."""
        return replace(self, present=self.present & slots)


# The columns under which a store keeps a holding, in the order of its fields.
HOLDING_COLUMNS = ", ".join(Holding.__struct_fields__)
HOLDING_FIELDS = len(Holding.__struct_fields__)


def slots_of(holdings: Sequence[Holding]) -> NDArray[np.int64]:
    """The slots of each holding in turn."""
    owners, offsets = np.nonzero(to_flags([holding.present for holding in holdings]))
    return np.array([holding.page for holding in holdings], np.int64)[owners] * PAGE_SLOTS + offsets


class Block(Holding, frozen=True, gc=False):
    """`a` and `beta` have an element per present slot, ascending. A lean block has no beta.

    On the multi-key engine `beta` encrypts the readings themselves, and `a` is all zeros.
    """

    a: bytes
    beta: bytes = b""

    def check(self, public: MasterPublic) -> None:
        check_ciphertexts(public, self.present, self.a, self.beta)

    def only(self, slots: int) -> "Block":
        if not self.present & ~slots:
            return self
        return self._holding({at: pair for at, pair in self._pairs().items() if slots >> at & 1})

    def can_join(self, other: "Block") -> bool:
        """Whether another block of this meter and page differs from this one only in its slots."""
        return (
            self.channel == other.channel
            and (self.seed, self.revision, self.cohort)
            == (other.seed, other.revision, other.cohort)
            and bool(self.beta) == bool(other.beta)
        )

    def joined(self, other: "Block") -> "Block":
        """This block and a joinable one whose slots it lacks."""
        if other.present & -other.present > self.present:
            present = self.present | other.present
            return replace(self, present=present, a=self.a + other.a, beta=self.beta + other.beta)
        return self._holding(self._pairs() | other._pairs())

    def differing(self, other: "Block") -> int:
        """The slots that both blocks hold, with different ciphertexts."""
        shared = self.present & other.present
        if not shared or self == other:
            return 0
        mine, theirs = self._pairs(), other._pairs()
        return sum(1 << at for at in offsets(shared) if mine[at] != theirs[at])

    def to_row(self, key_id: bytes) -> tuple[Any, ...]:
        """The holding's columns, then a and beta as records, apart so that a sum reads no beta."""
        identity = self.identity()
        return (
            *msgspec.structs.astuple(self)[:HOLDING_FIELDS],
            pack_record(key_id, identity + (_FULL if self.beta else _LEAN), self.a),
            pack_record(key_id, identity, self.beta) if self.beta else None,
        )

    @classmethod
    def from_row(cls, key_id: bytes, row: tuple[Any, ...]) -> "Block":
        """Undo `to_row`. A reader that needs no beta passes b"" in place of a stored one."""
        holding, (a, beta) = row[:HOLDING_FIELDS], row[HOLDING_FIELDS:]
        identity = Holding(*holding).identity()
        a = unpack_record(key_id, identity + (_LEAN if beta is None else _FULL), a)
        fields: tuple[Any, ...] = (
            *holding,
            a,
            unpack_record(key_id, identity, beta) if beta else b"",
        )
        return cls(*fields)

    def _pairs(self) -> dict[int, tuple[bytes, bytes]]:
        width = len(self.beta) // self.present.bit_count()
        return {
            at: (self.a[i * A_BYTES : (i + 1) * A_BYTES], self.beta[i * width : (i + 1) * width])
            for i, at in enumerate(offsets(self.present))
        }

    def _holding(self, pairs: dict[int, tuple[bytes, bytes]]) -> "Block":
        ordered = [pairs[at] for at in sorted(pairs)]
        return replace(
            self,
            present=sum(1 << at for at in pairs),
            a=b"".join(a for a, _ in ordered),
            beta=b"".join(beta for _, beta in ordered),
        )


def check_ciphertexts(public: MasterPublic, present: int, a: bytes, beta: bytes) -> None:
    count = present.bit_count()
    if len(a) != count * A_BYTES or len(beta) not in (0, count * public.width):
        raise FormatError("a block's ciphertexts do not match its slots")
    if isinstance(public, Parameters) and (not beta or any(a)):
        raise FormatError("a multi-key block has a whole ciphertext for each slot, and no a")
    for start in range(0, len(beta), public.width):
        public.unpack(beta[start : start + public.width])


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """What an offered block's slots are to a store. The rest are repeats, which change nothing."""

    fresh: int
    conflicting: int  # the label is known, with another ciphertext
    covered: int  # another record stands for this meter, channel, slot and revision


def judge(offered: Block, stored: Iterable[Holding]) -> Verdict:
    """Compare a block with all that is stored for its meter and page.

    Revisions stand side by side, so a correction is fresh, and what it corrects still repeats.
    A stored item that is only a holding has lost its ciphertexts, so it can only cover.
    """
    held = conflicting = covered = 0
    for item in stored:
        if item.channel != offered.channel or item.revision != offered.revision:
            continue
        held |= item.present
        if isinstance(item, Block) and item.seed == offered.seed:
            conflicting |= item.differing(offered)
        else:
            covered |= item.present & offered.present
    return Verdict(offered.present & ~held, conflicting, covered)
