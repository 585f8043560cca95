"""The public facts of a deployment, of which every party holds a copy."""

from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.joye_libert import PublicKey

FILE_NAME = "deployment.json"
FORMAT = 1
DAY = 86_400


class _Version(msgspec.Struct):
    format: int


class _Document(msgspec.Struct):
    format: int
    key_id: str
    engine: str
    interval: int
    zone: str
    public_key: bytes


@dataclass(frozen=True)
class Deployment:
    public: PublicKey
    interval: int
    zone: ZoneInfo

    @property
    def key_id(self) -> bytes:
        return self.public.key_id

    def time_of(self, slot: int) -> datetime:
        return datetime.fromtimestamp(slot * self.interval, UTC).astimezone(self.zone)

    def to_json(self) -> bytes:
        document = _Document(
            FORMAT, self.key_id.hex(), "labhe", self.interval, self.zone.key, self.public.to_bytes()
        )
        return msgspec.json.format(msgspec.json.encode(document)) + b"\n"

    @classmethod
    def from_json(cls, data: bytes) -> "Deployment":
        try:
            version = msgspec.json.decode(data, type=_Version).format
            if version != FORMAT:
                raise FormatError(f"{FILE_NAME} has format {version}: upgrade hushmeter to read it")
            document = msgspec.json.decode(data, type=_Document)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise FormatError(f"{FILE_NAME} is damaged ({error}): copy another party's") from None
        public = PublicKey.from_bytes(document.public_key)
        if public.key_id.hex() != document.key_id or document.engine != "labhe":
            raise FormatError(f"{FILE_NAME} does not match its own key: copy another party's")
        return cls(public, checked_interval(document.interval), checked_zone(document.zone))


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
