"""Sealed frames between a meter and its gateway. docs/protocol.md has the layouts."""

import hashlib
import struct
from dataclasses import dataclass, field
from enum import IntEnum

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from hushmeter_core.errors import FormatError

FORMAT = 1
MAX_FRAME_BYTES = 8192
UPLINK_TOPICS = "hushmeter/+/up"
READING_HEAD = struct.Struct("<8sI")
RECEIPT_BODY = struct.Struct("<8sI16sB")

_HEADER = struct.Struct("<BB8s")
_IV_BYTES = 16
_DOWNLINK = 0x80  # the lowest kind that travels to a meter
_HELLO = struct.Struct("<16s8sIII")
_ENROL = struct.Struct("<I8sI")
_ENTRY = struct.Struct("<H16s")
_WELCOME = struct.Struct("<16sQBBII")


class Kind(IntEnum):
    HELLO = 0x01
    ENROL = 0x02
    LEAN_READING = 0x03
    FULL_READING = 0x04
    WELCOME = 0x81
    RECEIPT = 0x82
    # Of the multi-key engine.
    KEYED_READING = 0x05
    MEMBER_REQUEST = 0x06
    CONSENT_ANSWER = 0x07
    CHAIN = 0x08
    HOP = 0x09  # never sent: its synthetic IV is a hop's tag
    PRODUCT = 0x83
    MEMBER = 0x84
    CONSENT_REQUEST = 0x85


class SeedState(IntEnum):
    UNKNOWN = 0
    CURRENT = 1
    RETIRED = 2


class Status(IntEnum):
    STORED = 0
    COVERED = 1
    CONFLICT = 2
    RETIRED = 3
    UNKNOWN_SEED = 4
    STALE = 5
    DUPLICATE = 6
    INVALID = 7


class FrameError(FormatError):
    """A frame that cannot be used. `cause` is the short name under which it is counted."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"frame rejected: {cause}")
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Link:
    """One meter's end points and keys."""

    key_id: bytes
    meter_id: bytes
    uplink_key: bytes = field(repr=False)
    downlink_key: bytes = field(repr=False)

    def topic(self, direction: str) -> str:
        return f"hushmeter/{self.meter_id.hex()}/{direction}"

    def seal(self, kind: int, body: bytes) -> bytes:
        header = _HEADER.pack(FORMAT, kind, self.key_id)
        cipher = AESSIV(self.downlink_key if kind >= _DOWNLINK else self.uplink_key)
        return header + cipher.encrypt(body, [header, self.meter_id])

    def tag(self, kind: int, body: bytes) -> bytes:
        """The frame's synthetic IV, which is a MAC of it."""
        return self.seal(kind, body)[_HEADER.size : _HEADER.size + _IV_BYTES]

    def open(self, frame: bytes, *, downlink: bool = False) -> tuple[int, bytes]:
        """Return the kind and the body of a frame that travelled in the given direction."""
        if len(frame) <= _HEADER.size + _IV_BYTES:
            raise FrameError("truncated")
        if len(frame) > MAX_FRAME_BYTES:
            raise FrameError("too large")
        version, kind, key_id = _HEADER.unpack_from(frame)
        if version != FORMAT:
            raise FrameError("unknown format")
        if key_id != self.key_id:
            raise FrameError("wrong master key")
        header, sealed = frame[: _HEADER.size], frame[_HEADER.size :]
        cipher = AESSIV(self.downlink_key if downlink else self.uplink_key)
        try:
            return kind, cipher.decrypt(sealed, [header, self.meter_id])
        except InvalidTag:
            raise FrameError("forged or damaged") from None


def key_id_of(frame: bytes) -> bytes:
    """Unverified until the frame has opened."""
    return frame[2 : _HEADER.size]


def meter_id_of(topic: str) -> bytes:
    try:
        _, meter_id, _ = topic.split("/")
        return bytes.fromhex(meter_id)
    except ValueError:
        raise FrameError("unknown meter") from None


@dataclass(frozen=True)
class Hello:
    challenge: bytes
    seed: bytes
    out_of_range: int = 0
    dropped: int = 0
    refused: int = 0

    def pack(self) -> bytes:
        return _HELLO.pack(self.challenge, self.seed, self.out_of_range, self.dropped, self.refused)

    @classmethod
    def unpack(cls, body: bytes) -> "Hello":
        if len(body) < _HELLO.size:
            raise FrameError("malformed")
        return cls(*_HELLO.unpack_from(body))


@dataclass(frozen=True)
class Enrol:
    generation: int
    seed: bytes
    interval: int
    sealed: bytes

    def pack(self) -> bytes:
        return _ENROL.pack(self.generation, self.seed, self.interval) + self.sealed

    @classmethod
    def unpack(cls, body: bytes) -> "Enrol":
        if len(body) < _ENROL.size:
            raise FrameError("malformed")
        generation, seed, interval = _ENROL.unpack_from(body)
        return cls(generation, seed, interval, body[_ENROL.size :])


@dataclass(frozen=True)
class Entry:
    channel: int
    a: bytes
    beta: bytes = b""


@dataclass(frozen=True)
class Reading:
    seed: bytes
    slot: int
    entries: tuple[Entry, ...]

    def pack(self) -> bytes:
        packed = (_ENTRY.pack(entry.channel, entry.a) + entry.beta for entry in self.entries)
        return READING_HEAD.pack(self.seed, self.slot) + b"".join(packed)

    @classmethod
    def unpack(cls, body: bytes, beta_bytes: int) -> "Reading":
        """A body that is not a whole number of entries gives a reading with none."""
        if len(body) < READING_HEAD.size:
            raise FrameError("malformed")
        seed, slot = READING_HEAD.unpack_from(body)
        step = _ENTRY.size + beta_bytes
        starts = range(READING_HEAD.size, len(body), step)
        if (len(body) - READING_HEAD.size) % step:
            return cls(seed, slot, ())
        entries = []
        for start in starts:
            channel, a = _ENTRY.unpack_from(body, start)
            entries.append(Entry(channel, a, body[start + _ENTRY.size : start + step]))
        return cls(seed, slot, tuple(entries))


def layout_of(body: bytes, beta_bytes: int) -> bytes:
    """The same for all readings of one length that have the same channels."""
    step = _ENTRY.size + beta_bytes
    return body[READING_HEAD.size :: step] + body[READING_HEAD.size + 1 :: step]


@dataclass(frozen=True)
class Welcome:
    challenge: bytes
    utc_ms: int
    confirmed: bool
    seed_state: int
    generation: int
    mark: int

    def pack(self) -> bytes:
        return _WELCOME.pack(
            self.challenge, self.utc_ms, self.confirmed, self.seed_state, self.generation, self.mark
        )

    @classmethod
    def unpack(cls, body: bytes) -> "Welcome":
        if len(body) < _WELCOME.size:
            raise FrameError("malformed")
        challenge, utc_ms, flags, seed_state, generation, mark = _WELCOME.unpack_from(body)
        return cls(challenge, utc_ms, bool(flags & 1), seed_state, generation, mark)


@dataclass(frozen=True)
class Receipt:
    seed: bytes
    slot: int
    digest: bytes
    status: int

    def pack(self) -> bytes:
        return RECEIPT_BODY.pack(self.seed, self.slot, self.digest, self.status)

    @classmethod
    def unpack(cls, body: bytes) -> "Receipt":
        if len(body) < RECEIPT_BODY.size:
            raise FrameError("malformed")
        return cls(*RECEIPT_BODY.unpack_from(body))


def receipt_digest(kind: int, body: bytes) -> bytes:
    return hashlib.shake_128(b"hushmeter/receipt/v1" + bytes([kind]) + body).digest(16)
