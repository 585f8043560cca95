"""The public facts of a deployment, of which every party holds a copy."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from hushmeter_core.documents import FORMAT, decode_document
from hushmeter_core.errors import FormatError, InputError, WrongKeyError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.multikey.parameters import Parameters

FILE_NAME = "deployment.json"
DAY = 86_400

Engine = Literal["labhe", "multikey"]
MasterPublic = PublicKey | Parameters

_UNKNOWN_KEY = (
    f"is not in this party's {FILE_NAME}: after a rotation, every party runs "
    "`hushmeter key accept` and restarts its server"
)


class _Document(msgspec.Struct):
    format: int
    key_id: str
    engine: str
    interval: int
    zone: str
    public_key: bytes
    earlier_keys: list[bytes] = []


@dataclass(frozen=True)
class Deployment:
    """New seeds are sealed under `public`. A seed, and its betas, keep their key for good."""

    public: MasterPublic
    interval: int
    zone: ZoneInfo
    earlier: tuple[PublicKey, ...] = ()  # oldest first; all are as wide as `public`

    @property
    def engine(self) -> Engine:
        return "multikey" if isinstance(self.public, Parameters) else "labhe"

    @property
    def parameters(self) -> Parameters:
        if not isinstance(self.public, Parameters):
            raise InputError(
                "this takes the multi-key engine: make a deployment with `hushmeter init --engine "
                "multikey`"
            )
        return self.public

    @cached_property
    def labhe_keys(self) -> tuple[PublicKey, ...]:
        if isinstance(self.public, Parameters):
            raise InputError(
                "this takes the labhe engine, and the deployment is a multi-key one: see "
                "docs/multikey.md for what differs"
            )
        return (*self.earlier, self.public)

    @property
    def key_id(self) -> bytes:
        """The first master key's. It names the deployment in stores, files and messages."""
        return self.keys[0].key_id

    @cached_property
    def keys(self) -> tuple[MasterPublic, ...]:
        """A key's place in here is its number."""
        return (*self.earlier, self.public)

    @property
    def newest(self) -> int:
        return len(self.earlier)

    def key(self, number: int) -> MasterPublic:
        if number >= len(self.keys):
            raise WrongKeyError(f"master key number {number} {_UNKNOWN_KEY}")
        return self.keys[number]

    def labhe_key(self, number: int) -> PublicKey:
        self.key(number)
        return self.labhe_keys[number]

    def number_of(self, key_id: bytes) -> int:
        for number, key in enumerate(self.keys):
            if key.key_id == key_id:
                return number
        raise WrongKeyError(f"master key {key_id.hex()} {_UNKNOWN_KEY}")

    def rotated(self, public: PublicKey) -> "Deployment":
        return Deployment(public, self.interval, self.zone, self.labhe_keys)

    def time_of(self, slot: int) -> datetime:
        return datetime.fromtimestamp(slot * self.interval, UTC).astimezone(self.zone)

    def to_json(self) -> bytes:
        *earlier, public = (key.to_bytes() for key in self.keys)
        document = _Document(
            FORMAT, self.key_id.hex(), self.engine, self.interval, self.zone.key, public, earlier
        )
        return msgspec.json.format(msgspec.json.encode(document)) + b"\n"

    @classmethod
    def from_json(cls, data: bytes) -> "Deployment":
        try:
            document = decode_document(FILE_NAME, data, _Document)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise FormatError(f"{FILE_NAME} is damaged ({error}): copy another party's") from None
        earlier = tuple(map(PublicKey.from_bytes, document.earlier_keys))
        kind = Parameters if document.engine == "multikey" else PublicKey
        keys: list[MasterPublic] = [*earlier, kind.from_bytes(document.public_key)]
        if (
            keys[0].key_id.hex() != document.key_id
            or document.engine not in ("labhe", "multikey")
            or len({key.width for key in keys}) != 1
            or len({key.key_id for key in keys}) != len(keys)
        ):
            raise FormatError(f"{FILE_NAME} does not match its own key: copy another party's")
        interval, zone = checked_interval(document.interval), checked_zone(document.zone)
        return cls(keys[-1], interval, zone, earlier)


def checked_interval(seconds: int) -> int:
    # A minute or more keeps every slot until the year 10000 within 32 bits.
    if not 60 <= seconds <= DAY or DAY % seconds:
        raise InputError(
            f"an interval of {seconds} s cannot be used: choose a minute or more that divides "
            "a day, such as 15m, 30m or 1h"
        )
    return seconds


def checked_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"unknown time zone {name!r}: use an IANA name, such as Europe/London or UTC"
        ) from None
