"""The token that passes along a chain of meters, each of which adds its key and its reading."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hushmeter_core.errors import InputError
from hushmeter_core.frames import READING_HEAD, FrameError, Kind, Link
from hushmeter_core.multikey.bcp import PublicKey, SecretKey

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


def relay(
    token: Token | None,
    link: Link,
    seed: bytes,
    secret: SecretKey,
    slot: int,
    values: Mapping[int, int],
) -> Token:
    """One hop. Without a token it starts a chain.

    The token's key must be a product of proven ones: one made to cancel this key would strip the
    fresh randomness, and give its sender this key's share of any A.
    """
    channels, group = sorted(values), secret.public.group
    if token is None:
        sums = [secret.public.encrypt(values[channel]) for channel in channels]
    elif (token.slot, token.channels) == (slot, channels):
        key = PublicKey(group, group.unpack(token.key))
        sums = [secret.relay(key.unpack(data), values[channel]) for channel, data in token.sums]
    else:
        raise InputError("the token is for another slot or other channels: start a new chain")
    earlier = token.hops if token else ()
    hop = Hop(link.meter_id, seed, hop_tag(link, seed, slot, channels, earlier))
    packed = tuple(zip(channels, (total.pack() for total in sums), strict=True))
    return Token(slot, group.pack(sums[0].key.h), packed, (*earlier, hop))
