"""The bodies of the multi-key engine's frames. docs/protocol.md has the layouts.

Numbers stay bytes here. `width` is that of N^2.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum

from hushmeter_core.errors import InputError
from hushmeter_core.frames import READING_HEAD, FrameError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey

MAX_MEMBERS = 0xFFFF
MAX_QUESTION_BYTES = 400
OPENINGS = ("disclose", "joint")

_MASK_MODULUS = 1 << 128
_ENTRY = struct.Struct("<H16s")
_PLACE = struct.Struct("<IH")  # a version, and a count or an index
_MEMBER = struct.Struct("<IH8s")
_REQUEST = struct.Struct("<16s8sB64s")
_ANSWER = struct.Struct("<16s8sB")


@dataclass(frozen=True)
class KeyedEntry:
    channel: int
    a: bytes  # the reading less the mask, mod 2^128
    mask: bytes  # encrypted: A | B

    def ciphertext(self, key: PublicKey) -> Ciphertext:
        """Of the reading itself. The subtraction wrapped, unless the mask was below the reading."""
        return key.unpack(self.mask) + (int.from_bytes(self.a, "little") - _MASK_MODULUS)


@dataclass(frozen=True)
class KeyedReading:
    seed: bytes
    slot: int
    key: bytes
    entries: tuple[KeyedEntry, ...]

    def pack(self) -> bytes:
        packed = (_ENTRY.pack(entry.channel, entry.a) + entry.mask for entry in self.entries)
        return READING_HEAD.pack(self.seed, self.slot) + self.key + b"".join(packed)

    @classmethod
    def unpack(cls, body: bytes, width: int) -> "KeyedReading":
        """A body that is not a key and a whole number of entries gives a reading with none."""
        if len(body) < READING_HEAD.size:
            raise FrameError("malformed")
        seed, slot = READING_HEAD.unpack_from(body)
        first, step = READING_HEAD.size + width, _ENTRY.size + 2 * width
        entries = []
        if not (len(body) - first) % step:
            for start in range(first, len(body), step):
                channel, a = _ENTRY.unpack_from(body, start)
                entries.append(KeyedEntry(channel, a, body[start + _ENTRY.size : start + step]))
        return cls(seed, slot, body[READING_HEAD.size : first], tuple(entries))


@dataclass(frozen=True)
class Product:
    version: int
    count: int
    key: bytes

    def pack(self) -> bytes:
        return _PLACE.pack(self.version, self.count) + self.key

    @classmethod
    def unpack(cls, body: bytes, width: int) -> "Product":
        _require(len(body) >= _PLACE.size + width)
        version, count = _PLACE.unpack_from(body)
        return cls(version, count, body[_PLACE.size : _PLACE.size + width])


@dataclass(frozen=True)
class MemberRequest:
    version: int
    index: int

    def pack(self) -> bytes:
        return _PLACE.pack(self.version, self.index)

    @classmethod
    def unpack(cls, body: bytes) -> "MemberRequest":
        _require(len(body) >= _PLACE.size)
        return cls(*_PLACE.unpack_from(body))


@dataclass(frozen=True)
class MemberReply:
    version: int
    index: int
    seed: bytes
    member: bytes  # its key and proof

    def pack(self) -> bytes:
        return _MEMBER.pack(self.version, self.index, self.seed) + self.member

    @classmethod
    def unpack(cls, body: bytes) -> "MemberReply":
        _require(len(body) >= _MEMBER.size)
        version, index, seed = _MEMBER.unpack_from(body)
        return cls(version, index, seed, body[_MEMBER.size :])


@dataclass(frozen=True)
class ConsentRequest:
    id: bytes
    seed: bytes
    opening: str  # one of OPENINGS
    signature: bytes
    key: bytes
    a: bytes
    question: str

    def pack(self) -> bytes:
        question = self.question.encode()
        if len(question) > MAX_QUESTION_BYTES:
            raise InputError(
                f"a meter takes a question of at most {MAX_QUESTION_BYTES} bytes, not "
                f"{len(question)}: shorten it"
            )
        head = _REQUEST.pack(self.id, self.seed, OPENINGS.index(self.opening), self.signature)
        return head + self.key + self.a + len(question).to_bytes(2, "little") + question

    @classmethod
    def unpack(cls, body: bytes, width: int) -> "ConsentRequest":
        middle, end = _REQUEST.size + width, _REQUEST.size + 2 * width
        length = int.from_bytes(body[end : end + 2], "little")
        _require(length <= MAX_QUESTION_BYTES and len(body) >= end + 2 + length)
        request, seed, opening, signature = _REQUEST.unpack_from(body)
        _require(opening < len(OPENINGS))
        try:
            question = body[end + 2 : end + 2 + length].decode()
        except UnicodeDecodeError:
            raise FrameError("malformed") from None
        key, a = body[_REQUEST.size : middle], body[middle:end]
        return cls(request, seed, OPENINGS[opening], signature, key, a, question)


class ConsentStatus(IntEnum):
    APPROVED = 0
    REFUSED = 1
    NOT_SIGNED = 2
    OTHER_SEED = 3


@dataclass(frozen=True)
class ConsentAnswer:
    id: bytes
    seed: bytes
    status: int
    share: bytes = b""  # only with an approval

    def pack(self) -> bytes:
        return _ANSWER.pack(self.id, self.seed, self.status) + self.share

    @classmethod
    def unpack(cls, body: bytes, width: int) -> "ConsentAnswer":
        _require(len(body) >= _ANSWER.size)
        request, seed, status = _ANSWER.unpack_from(body)
        end = _ANSWER.size + (width if status == ConsentStatus.APPROVED else 0)
        _require(len(body) >= end)
        return cls(request, seed, status, body[_ANSWER.size : end])


def _require(well_formed: bool) -> None:
    if not well_formed:
        raise FrameError("malformed")
