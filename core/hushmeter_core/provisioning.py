"""The provisioning blob, which turns the one firmware image into a particular meter."""

import struct
import zlib
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from hushmeter_core.channels import Channel, product_channel
from hushmeter_core.deployment import Deployment, MasterPublic
from hushmeter_core.errors import InputError
from hushmeter_core.frames import Link
from hushmeter_core.multikey.meter_table import meter_table
from hushmeter_core.multikey.parameters import Parameters

FORMAT = 1
MAX_CHANNELS = 4

_HEADER = struct.Struct("<4sHHII")


class _Tag(IntEnum):
    KEY_ID = 1
    METER_ID = 2
    LINK_KEYS = 3
    INTERVAL = 4
    CHANNELS = 5
    PRODUCTS = 6
    MODULUS = 7
    LADDER_TABLE = 8
    BROKER = 9
    USER = 10
    PASSWORD = 11
    INPUT = 12
    # With the top bit, which makes firmware of the other engine refuse the blob.
    GROUP_MODULUS = 0x800D
    GENERATOR = 0x800E
    HELPER_VERIFIER = 0x800F
    GENERATOR_TABLE = 0x8010


class InputKind(IntEnum):
    P1 = 1
    P1_SLOW = 2
    PULSES = 3


class Input(NamedTuple):
    """What a meter reads."""

    kind: InputKind = InputKind.P1
    highest_watts: int = 60_000
    pulses_per_kwh: int = 0


def check_channels(channels: Sequence[Channel]) -> None:
    if not 1 <= len(channels) <= MAX_CHANNELS:
        raise InputError(
            f"a meter measures 1 to {MAX_CHANNELS} channels, not {len(channels)}: "
            "leave some out, or use `hushmeter import`"
        )


def build_blob(
    deployment: Deployment,
    link: Link,
    channels: Sequence[Channel],
    broker: tuple[str, int],
    sensor: Input | None = None,
    login: tuple[str, str] | None = None,
) -> bytes:
    """The blob of a meter that measures `channels` and, if lean, also sends their squares.

    It is under the newest master key. `login` is the user name and password for the broker.
    """
    check_channels(channels)
    public, (host, port) = deployment.public, broker
    ordered = sorted(channels, key=lambda channel: channel.id)
    fields = {
        _Tag.KEY_ID: public.key_id,
        _Tag.METER_ID: link.meter_id,
        _Tag.LINK_KEYS: link.uplink_key + link.downlink_key,
        _Tag.INTERVAL: struct.pack("<I", deployment.interval),
        _Tag.CHANNELS: b"".join(
            struct.pack("<HHii", c.id, c.decimals, c.minimum, c.maximum) for c in ordered
        ),
        **_engine_fields(public, ordered),
        _Tag.BROKER: struct.pack("<H", port) + host.encode(),
        _Tag.INPUT: struct.pack("<III", *(sensor or Input())),
    }
    if login:
        fields[_Tag.USER], fields[_Tag.PASSWORD] = (text.encode() for text in login)
    body = b"".join(
        struct.pack("<HHI", tag, 0, len(value)) + value + bytes(-len(value) % 8)
        for tag, value in fields.items()
    )
    return _HEADER.pack(b"HMPB", FORMAT, 0, _HEADER.size + len(body), zlib.crc32(body)) + body


def _engine_fields(public: MasterPublic, channels: Sequence[Channel]) -> dict[_Tag, bytes]:
    if isinstance(public, Parameters):
        group = public.group
        return {
            _Tag.GROUP_MODULUS: int(group.n).to_bytes(group.width // 2, "little"),
            _Tag.GENERATOR: group.pack(group.g),
            _Tag.HELPER_VERIFIER: public.verifier_point,
            _Tag.GENERATOR_TABLE: meter_table(group),
        }
    return {
        _Tag.PRODUCTS: b"".join(struct.pack("<H", product_channel(c.id, c.id)) for c in channels),
        _Tag.MODULUS: int(public.n).to_bytes(public.width, "little"),
        _Tag.LADDER_TABLE: public.ladder_table(),
    }
