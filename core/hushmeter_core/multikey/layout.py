"""Where a multi-key answer's sums lie in its packs."""

from typing import Annotated

import msgspec
from msgspec import Meta

_Bits = Annotated[int, Meta(ge=0, le=32)]


class Layout(msgspec.Struct, frozen=True):
    """The packs hold, term by term, a value of `bits` for each group that has rows.

    A row's tag is its slot, counted from `first_slot`, and below that its meter's place. It goes
    under the value whose extreme is sought, so that one comparison carries both.
    """

    bits: list[Annotated[int, Meta(ge=0, le=4096)]]
    first_slot: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    slot_bits: _Bits = 0
    meter_bits: _Bits = 0

    @property
    def tag_bits(self) -> int:
        return self.slot_bits + self.meter_bits

    def tag(self, slot: int, meter: int) -> int:
        return (slot - self.first_slot << self.meter_bits) + (meter if self.meter_bits else 0)

    def untag(self, tagged: int) -> tuple[int, int, int]:
        """The value above the tag, the slot and the meter's place."""
        rest, meter = divmod(tagged, 1 << self.meter_bits)
        value, slot = divmod(rest, 1 << self.slot_bits)
        return value, self.first_slot + slot, meter
