"""Folds: a cohort's ciphertexts, each under its own key, as one under their aggregate key."""

import struct
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushmeter_core import words
from hushmeter_core.blocks import U16, U32, Block, Name, Page, Slots, check_ciphertexts
from hushmeter_core.errors import FormatError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.pages import PAGE_SLOTS, offsets, to_flags
from hushmeter_core.records import DamagedError, pack_record, unpack_record

MEMBER = np.dtype([("seed", "<u8"), ("revision", "<u2"), ("present", "<u8")])


class Fold(msgspec.Struct, frozen=True):
    """One fold for each present slot of a page: the sum of a, the product of beta, who reported."""

    cohort: Name
    channel: U16
    page: Page
    present: Slots
    roster_version: U32
    members: bytes
    a: bytes
    beta: bytes = b""

    def member_table(self) -> NDArray[np.void]:
        return np.frombuffer(self.members, MEMBER)

    def sizes(self) -> NDArray[np.int64]:
        """How many meters went into each slot of the page."""
        return np.asarray(to_flags(self.member_table()["present"]).sum(axis=0), np.int64)

    def check(self, public: PublicKey) -> None:
        check_ciphertexts(public, self.present, self.a, self.beta)
        if (
            len(self.members) % MEMBER.itemsize
            or int(np.bitwise_or.reduce(self.member_table()["present"])) != self.present
        ):
            raise FormatError("a fold's members do not match its slots")

    def to_row(self, key_id: bytes) -> tuple[str, int, int, int, bytes]:
        place = (self.cohort, self.channel, self.page, self.present)
        return (*place, pack_record(key_id, _identity(*place), msgspec.msgpack.encode(self)))

    @classmethod
    def from_row(cls, key_id: bytes, row: tuple[str, int, int, int, bytes]) -> "Fold":
        return msgspec.msgpack.decode(unpack_record(key_id, _identity(*row[:4]), row[4]), type=cls)


FOLD_COLUMNS = "cohort, channel, page, present, record"


def _identity(cohort: str, channel: int, page: int, present: int) -> bytes:
    try:
        return struct.pack("<HIQ", channel, page, present) + cohort.encode()
    except (struct.error, AttributeError):
        raise DamagedError("a stored fold's label is damaged") from None


def fold_blocks(public: PublicKey, blocks: Sequence[Block], roster_version: int) -> list[Fold]:
    """Fold blocks of one cohort, channel and page. Slots with a lean member fold apart."""
    present = lean = 0
    for block in blocks:
        present |= block.present
        lean |= 0 if block.beta else block.present
    return [
        _fold(public, [b.only(slots) for b in blocks if b.present & slots], slots, roster_version)
        for slots in (present & ~lean, lean)
        if slots
    ]


def _fold(public: PublicKey, blocks: Sequence[Block], slots: int, roster_version: int) -> Fold:
    members = np.array(
        [(int.from_bytes(b.seed, "little"), b.revision, b.present) for b in blocks], MEMBER
    )
    positions = np.nonzero(to_flags(members["present"]))[1]
    a = words.from_bytes(b"".join(block.a for block in blocks))
    sums = words.group_totals(a, positions, PAGE_SLOTS)[list(offsets(slots))]
    beta = b""
    if all(block.beta for block in blocks):
        betas, width = b"".join(block.beta for block in blocks), public.width
        products = dict.fromkeys(offsets(slots), 1)
        for index, at in enumerate(positions.tolist()):
            factor = public.unpack(betas[index * width : (index + 1) * width])
            products[at] = products[at] * factor % public.n
        beta = b"".join(public.pack(product) for product in products.values())
    first = blocks[0]
    return Fold(
        first.cohort,
        first.channel,
        first.page,
        slots,
        roster_version,
        members.tobytes(),
        words.to_bytes(sums),
        beta,
    )
