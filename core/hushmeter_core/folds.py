"""Folds: a cohort's ciphertexts, each under its own key, as one under their aggregate key."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from types import MappingProxyType

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hushmeter_core.blocks import (
    A_BYTES,
    U16,
    U32,
    Block,
    Holding,
    Name,
    Page,
    Slots,
    check_ciphertexts,
)
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import FormatError
from hushmeter_core.fold_arithmetic import added, subtracted
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.slot_sums import unpack_sums
from hushmeter_core.pages import offsets, to_flags
from hushmeter_core.records import DamagedError, decode_record, pack_record

MEMBER = np.dtype([("seed", "<u8"), ("revision", "<u2"), ("present", "<u8")])
FOLD_COLUMNS = "cohort, channel, page, present, record"

Member = tuple[bytes, int, int]  # seed, revision, slots
LaterKeys = Mapping[bytes, MasterPublic]  # by seed, for those that are under another master key

_NONE: LaterKeys = MappingProxyType({})
_MEMBER = struct.Struct("<8sHQ")


class Fold(msgspec.Struct, frozen=True):
    """One fold for each present slot of a page: the sum of a, the product of beta, who reported.

    A fold of corrections has the ciphertexts of `replaced` taken out, so that a slot's folds add
    up to its newest labels. Those of `owed` are still to be taken out, by the cloud: the gateway
    no longer has them.

    On the multi-key engine `a` is all zeros, and `beta` is laid out by `multikey.slot_sums`.
    """

    cohort: Name
    channel: U16
    page: Page
    present: Slots
    roster_version: U32
    members: bytes
    a: bytes
    beta: bytes = b""
    replaced: bytes = b""
    owed: bytes = b""

    def member_table(self) -> NDArray[np.void]:
        return np.frombuffer(self.members, MEMBER)

    def sizes(self) -> NDArray[np.int64]:
        """How many meters went into each slot of the page."""
        return np.asarray(to_flags(self.member_table()["present"]).sum(axis=0), np.int64)

    def check(self, public: MasterPublic) -> None:
        if not isinstance(public, Parameters):
            check_ciphertexts(public, self.present, self.a, self.beta)
        elif self.a != bytes(self.present.bit_count() * A_BYTES) or (
            unpack_sums(public, self.beta).keys() != set(offsets(self.present))
        ):
            raise FormatError("a fold's ciphertexts do not match its slots")
        if (
            any(len(table) % MEMBER.itemsize for table in (self.members, self.replaced, self.owed))
            or int(np.bitwise_or.reduce(self.member_table()["present"])) != self.present
            or any(slots & ~self.present for *_, slots in read_members(self.replaced + self.owed))
        ):
            raise FormatError("a fold's members do not match its slots")

    def to_row(self, key_id: bytes) -> tuple[str, int, int, int, bytes]:
        place = (self.cohort, self.channel, self.page, self.present)
        return (*place, pack_record(key_id, _identity(*place), msgspec.msgpack.encode(self)))

    @classmethod
    def from_row(cls, key_id: bytes, row: tuple[str, int, int, int, bytes]) -> "Fold":
        return decode_record(key_id, _identity(*row[:4]), row[4], cls)


def _identity(cohort: str, channel: int, page: int, present: int) -> bytes:
    try:
        return struct.pack("<HIQ", channel, page, present) + cohort.encode()
    except (struct.error, AttributeError):
        raise DamagedError("a stored fold's label is damaged") from None


def read_members(table: bytes) -> list[Member]:
    return list(_MEMBER.iter_unpack(table))


def fold_blocks(
    public: MasterPublic,
    blocks: Sequence[Block],
    roster_version: int,
    replacing: Sequence[Holding] = (),
    later: LaterKeys = _NONE,
) -> list[Fold]:
    """Fold blocks of one cohort, channel and page.

    Slots fold apart by their members' master key. Those with a lean member, or with members under
    different master keys, fold apart again and have no beta.
    `replacing` has what they correct. An item of it that has lost its ciphertexts is owed.
    """
    old = [item for item in replacing if isinstance(item, Block)]
    lost = _labels(item for item in replacing if not isinstance(item, Block))
    folds = []
    for key, slots in _slots_by_key(public, blocks, later):
        members = _within(blocks, slots)
        first = members[0]
        fold = Fold(
            first.cohort,
            first.channel,
            first.page,
            slots,
            roster_version,
            _table(_labels(members), slots),
            *added(key, slots, members),
            owed=_table(lost, slots),
        )
        folds += _take_out(public, fold, old, later)
    return folds


def settle(
    public: MasterPublic, fold: Fold, owed: Sequence[Block], later: LaterKeys = _NONE
) -> list[Fold]:
    """The same fold with nothing owed, given the ciphertexts that it names."""
    return _take_out(public, replace(fold, owed=b""), owed, later)


def _slots_by_key(
    public: MasterPublic, blocks: Sequence[Block], later: LaterKeys
) -> list[tuple[MasterPublic | None, int]]:
    """The slots whose betas are all under one key, by key; then, under None, the rest."""
    if isinstance(public, Parameters):
        return [(public, reduce(or_, (block.present for block in blocks)))] if blocks else []
    keys, under = {}, defaultdict[bytes, int](int)
    seen = rest = 0
    for block in blocks:
        if block.beta:
            key = later.get(block.seed, public)
            keys[key.key_id] = key
            under[key.key_id] |= block.present
        else:
            rest |= block.present
    for slots in under.values():
        rest |= seen & slots
        seen |= slots
    parts = [(keys[key_id], slots & ~rest) for key_id, slots in under.items()]
    return [(key, slots) for key, slots in (*parts, (None, rest)) if slots]


def _take_out(
    public: MasterPublic, fold: Fold, blocks: Sequence[Block], later: LaterKeys
) -> list[Fold]:
    if not blocks:
        return [fold]
    seed = fold.members[:8]  # any member's: a fold that has a beta has one key
    own = Block("", fold.cohort, fold.channel, fold.page, seed, 0, fold.present, fold.a, fold.beta)
    parts = []
    for key, slots in _slots_by_key(public, [own, *_within(blocks, fold.present)], later):
        old = _within(blocks, slots)
        a, beta = subtracted(key, slots, own, old)
        part = replace(
            fold,
            present=slots,
            a=a,
            beta=beta,
            members=_table(read_members(fold.members), slots),
            replaced=_table(read_members(fold.replaced) + _labels(old), slots),
            owed=_table(read_members(fold.owed), slots),
        )
        parts.append(part)
    return parts


def _within(blocks: Sequence[Block], slots: int) -> list[Block]:
    return [block.only(slots) for block in blocks if block.present & slots]


def _labels(items: Iterable[Holding]) -> list[Member]:
    return [(item.seed, item.revision, item.present) for item in items]


def _table(members: Sequence[Member], slots: int) -> bytes:
    pack = _MEMBER.pack
    return b"".join([pack(seed, rev, own & slots) for seed, rev, own in members if own & slots])
