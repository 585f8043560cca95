"""The token that passes along a chain of meters, each of which adds its key and its reading."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hushmeter_core.frames import READING_HEAD, FrameError, Kind, Link

_HEAD = struct.Struct("<IBB")
_HOP = struct.Struct("<8s8s16s")


class Hop(NamedTuple):
    meter_id: bytes
    seed: bytes
    tag: bytes


@dataclass(frozen=True)
class Token:
    slot: int
    key: bytes  # the product of the hops' own keys
    sums: tuple[tuple[int, bytes], ...]  # for each channel, A | B
    hops: tuple[Hop, ...]

    @property
    def channels(self) -> list[int]:
        return [channel for channel, _ in self.sums]

    def pack(self) -> bytes:
        sums = b"".join(channel.to_bytes(2, "little") + data for channel, data in self.sums)
        head = _HEAD.pack(self.slot, len(self.sums), len(self.hops))
        return head + self.key + sums + b"".join(_HOP.pack(*hop) for hop in self.hops)

    def handed_in(self, seed: bytes) -> bytes:
        """The body of a chain frame from the meter with this seed id."""
        return READING_HEAD.pack(seed, self.slot) + self.pack()

    @classmethod
    def unpack(cls, data: bytes, width: int) -> "Token":
        if len(data) < _HEAD.size:
            raise FrameError("malformed")
        slot, channels, hops = _HEAD.unpack_from(data)
        first, step = _HEAD.size + width, 2 + 2 * width
        end = first + channels * step
        if not channels or not hops or len(data) != end + hops * _HOP.size:
            raise FrameError("malformed")
        sums = tuple(
            (int.from_bytes(data[at : at + 2], "little"), data[at + 2 : at + step])
            for at in range(first, end, step)
        )
        path = tuple(Hop(*fields) for fields in _HOP.iter_unpack(data[end:]))
        return cls(slot, data[_HEAD.size : first], sums, path)


def hop_tag(
    link: Link, seed: bytes, slot: int, channels: Sequence[int], earlier: Sequence[Hop]
) -> bytes:
    """A meter's word to its gateway that it joined this chain, after these hops."""
    numbers = struct.pack(f"<{len(channels)}H", *channels)
    path = b"".join(_HOP.pack(*hop) for hop in earlier)
    return link.tag(Kind.HOP, READING_HEAD.pack(seed, slot) + numbers + path)
