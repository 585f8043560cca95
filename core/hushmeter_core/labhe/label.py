"""The public name of one encrypted value."""

import operator
import struct
from dataclasses import dataclass
from typing import Self, SupportsIndex

from hushmeter_core import seeds
from hushmeter_core.errors import FormatError, InputError, RangeError

_LAYOUT = struct.Struct("<8sHHQ")
LABEL_BYTES = _LAYOUT.size
_LONGEST_VECTOR = 1 << 32


@dataclass(frozen=True, order=True, slots=True, init=False)
class Label:
    """Names one value, for ever: whose it is, and its place among that sender's values."""

    seed_id: bytes
    channel: int
    revision: int
    slot: int

    def __init__(
        self, seed_id: bytes, channel: SupportsIndex, revision: SupportsIndex, slot: SupportsIndex
    ) -> None:
        if len(seed_id) != seeds.SEED_ID_BYTES:
            raise InputError(f"a seed id has {seeds.SEED_ID_BYTES} bytes; use Sender.label")
        object.__setattr__(self, "seed_id", bytes(seed_id))
        for name, value, maximum in (
            ("channel", channel, seeds.MAX_CHANNEL),
            ("revision", revision, seeds.MAX_REVISION),
            ("slot", slot, seeds.MAX_SLOT),
        ):
            object.__setattr__(self, name, seeds.label_field(name, value, maximum))

    def after(self, slots: int) -> Self:
        """Return the label so many slots later."""
        return type(self)(self.seed_id, self.channel, self.revision, self.slot + slots)

    def last_of(self, count: SupportsIndex) -> Self:
        """Return the last label of a vector of `count` values that starts here."""
        length = operator.index(count)
        if not 1 <= length <= _LONGEST_VECTOR:
            raise RangeError(f"a vector cannot have {length} values; use 1 to 2^32")
        return self.after(length - 1)

    def pack(self) -> bytes:
        """Return the label's 20 bytes: seed id, channel u16, revision u16, slot u64."""
        return _LAYOUT.pack(self.seed_id, self.channel, self.revision, self.slot)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """Read what `pack` wrote."""
        if len(data) != LABEL_BYTES:
            raise FormatError(f"a label has {LABEL_BYTES} bytes; check that it is not truncated")
        return cls(*_LAYOUT.unpack(data))

    def __str__(self) -> str:
        return (
            f"slot {self.slot} of channel {self.channel}, revision {self.revision}, "
            f"sender {self.seed_id.hex()}"
        )
