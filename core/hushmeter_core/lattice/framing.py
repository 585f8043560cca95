"""The exact bytes around the coefficients in what SEAL 4 saves.

SEAL loads any header that is valid. But another correction factor, level or size would void the
noise bounds, and a compressed or seeded object would let the sender choose the work.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

_HEADER = struct.Struct("<HBBBBHQ")  # magic, its size, major, minor, compression, 0, whole size
_MAGIC, _MAJOR = 0xA15E, 4
_MINOR_AT = 4
_WORD = 8


@dataclass(frozen=True)
class Frame:
    """`pieces` are bytes that must be there, or counts of bytes that are free."""

    pieces: tuple[bytes | int, ...]

    @property
    def size(self) -> int:
        return sum(piece if isinstance(piece, int) else len(piece) for piece in self.pieces)

    def fits(self, data: bytes) -> bool:
        at = 0
        for piece in self.pieces:
            if isinstance(piece, bytes) and data[at : at + len(piece)] != piece:
                return False
            at += piece if isinstance(piece, int) else len(piece)
        return at == len(data)

    def coefficients(self, data: bytes) -> bytes:
        """Of what SEAL saved, without the bytes around them."""
        at, found = 0, []
        for piece in self.pieces:
            if isinstance(piece, int) and piece >= _WORD:
                found.append(data[at : at + piece])
            at += piece if isinstance(piece, int) else len(piece)
        return b"".join(found)

    def around(self, coefficients: bytes, like: bytes) -> bytes:
        """What SEAL would save, in the minor version of `like`, which it did save."""
        at, found = 0, []
        for piece in self.pieces:
            if isinstance(piece, bytes):
                found.append(piece)
            elif piece < _WORD:
                found.append(like[_MINOR_AT : _MINOR_AT + piece])
            else:
                found.append(coefficients[at : (at := at + piece)])
        return b"".join(found)


def ciphertext(level: Sequence[int], parts: int, slots: int, primes: int, factor: int = 1) -> Frame:
    """Transformed, with a scale of 1. A public key is the same, at the keys' level."""
    members = struct.pack("<4Q?3QdQ", *level, True, parts, slots, primes, 1, factor)
    return saved(members, *_array(parts * slots * primes).pieces)


def bfv_ciphertext(level: Sequence[int], slots: int, primes: int) -> Frame:
    """Of two parts. BFV keeps them untransformed."""
    members = struct.pack("<4Q?3QdQ", *level, False, 2, slots, primes, 1, 1)
    return saved(members, *_array(2 * slots * primes).pieces)


def relinearising_key(level: Sequence[int], slots: int, primes: int) -> Frame:
    """For the third part only. It has a ciphertext for each prime but the last."""
    each = ciphertext(level, 2, slots, primes).pieces
    return saved(struct.pack("<6Q", *level, 1, primes - 1), *each * (primes - 1))


def secret_key(level: Sequence[int], slots: int, primes: int) -> Frame:
    return saved(struct.pack("<5Qd", *level, slots * primes, 1), *_array(slots * primes).pieces)


def _array(words: int) -> Frame:
    return saved(struct.pack("<Q", words), _WORD * words)


def saved(*pieces: bytes | int) -> Frame:
    """The minor version is left to SEAL, which knows those that it can read."""
    header = _HEADER.pack(_MAGIC, _HEADER.size, _MAJOR, 0, 0, 0, _HEADER.size + Frame(pieces).size)
    return Frame((header[:_MINOR_AT], 1, header[_MINOR_AT + 1 :], *pieces))
