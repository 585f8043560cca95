"""The public name of one encrypted value."""

import struct
from dataclasses import dataclass
from typing import Self, SupportsIndex

from hushmeter_core import seeds
from hushmeter_core.errors import FormatError, InputError

_LAYOUT = struct.Struct("<8sHHQ")
LABEL_BYTES = _LAYOUT.size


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
