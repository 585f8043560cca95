"""The public half of Joye-Libert encryption, with messages mod 2^128.

Enc(m) = y^m x^(2^128) mod N for a fresh uniform x. Multiplying ciphertexts adds their messages.
"""

import hashlib
import operator
from functools import cached_property
from typing import Self, SupportsIndex

import gmpy2
from gmpy2 import mpz

from hushmeter_core import _ladder, envelope, words
from hushmeter_core.cores import thread_count
from hushmeter_core.errors import FormatError
from hushmeter_core.words import Words

PARAMETER_SETS: dict[str, int] = {"jl2048": 2048, "jl3072": 3072}
"""Bits of the modulus, by the name of the parameter set."""

_NAMES = {bits: name for name, bits in PARAMETER_SETS.items()}
_KIND = "public-key"
_LADDER_ENTRIES = 16
# Python sees Ctrl-C only between native calls.
_MESSAGES_PER_THREAD_AND_CALL = 2048


class PublicKey:
    """The master public key (N, y). It encrypts and evaluates, and holds no secret."""

    def __init__(self, n: SupportsIndex, y: SupportsIndex) -> None:
        self.n = mpz(operator.index(n))
        self.y = mpz(operator.index(y))
        if not (
            self.n.bit_length() in _NAMES
            and self.n % words.MODULUS == 1
            and 1 < self.y < self.n - 1
            and gmpy2.jacobi(self.y, self.n) == 1
        ):
            raise FormatError(
                f"these numbers are not a public key of {' or '.join(PARAMETER_SETS)}; "
                "take the key from MasterKey.public"
            )
        self.params: str = _NAMES[self.n.bit_length()]
        self.width: int = self.n.bit_length() // 8
        self.key_id: bytes = hashlib.shake_128(b"hushmeter/key-id/v1" + self._payload()).digest(
            envelope.KEY_ID_BYTES
        )

    def encrypt(self, message: SupportsIndex) -> mpz:
        """Encrypt `message` mod 2^128 with fresh randomness."""
        word = (operator.index(message) % words.MODULUS).to_bytes(words.BYTES, "little")
        return mpz.from_bytes(_ladder.encrypt(self._prepared, word, 1), "little")

    def encrypt_many(self, messages: Words, threads: int | None = None) -> bytes:
        """Encrypt each message with fresh randomness, and `pack` the results end to end.

        The work is spread over `threads` threads, by default one for each core, without the GIL.
        """
        data, threads = words.to_bytes(messages), thread_count(threads)
        step = threads * _MESSAGES_PER_THREAD_AND_CALL * words.BYTES
        return b"".join(
            _ladder.encrypt(self._prepared, data[start : start + step], threads)
            for start in range(0, len(data), step)
        )

    def add_plain(self, ciphertext: mpz, message: SupportsIndex) -> mpz:
        """Add a public `message` to what `ciphertext` encrypts. This adds no randomness."""
        digits = (operator.index(message) % words.MODULUS).to_bytes(words.BYTES, "little")
        n = self.n
        for row, digit in zip(self._powers_of_y, digits, strict=True):
            ciphertext = ciphertext * row[digit] % n
        return ciphertext

    def pack(self, ciphertext: SupportsIndex) -> bytes:
        """Write a ciphertext as `width` little-endian bytes."""
        value = operator.index(ciphertext)
        if not 0 < value < self.n:
            raise FormatError(
                "a ciphertext lies between 0 and N; reduce it mod N under its own key"
            )
        return value.to_bytes(self.width, "little")

    def unpack(self, data: bytes | bytearray | memoryview) -> mpz:
        """Read what `pack` wrote."""
        if len(data) != self.width:
            raise FormatError(
                f"a {self.params} ciphertext has {self.width} bytes, not {len(data)}; "
                "check that it is whole and made under this key"
            )
        value = mpz.from_bytes(bytes(data), "little")
        if not 0 < value < self.n:
            raise FormatError(
                "the ciphertext does not lie between 0 and N; "
                "check that it is undamaged and made under this key"
            )
        return value

    def ladder_table(self) -> bytes:
        """Return y^0 to y^15 in Montgomery form, for the firmware's ladder."""
        return b"".join(
            self.pack((self.y**exponent << 8 * self.width) % self.n)
            for exponent in range(_LADDER_ENTRIES)
        )

    def to_bytes(self) -> bytes:
        """Serialise the key."""
        return envelope.wrap(_KIND, self.key_id, self._payload())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read what `to_bytes` wrote."""
        key_id, payload = envelope.unwrap(_KIND, data)
        width = len(payload) // 2
        key = cls(
            int.from_bytes(payload[:width], "little"), int.from_bytes(payload[width:], "little")
        )
        if key.key_id != key_id:
            raise FormatError("the public key does not match its id; restore it from a copy")
        return key

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PublicKey):
            return NotImplemented
        return bool(self.n == other.n and self.y == other.y)

    def __hash__(self) -> int:
        return hash(self.key_id)

    def __reduce__(self) -> tuple[type[Self], tuple[int, int]]:
        # Leaves out the tables, which are over a megabyte.
        return type(self), (int(self.n), int(self.y))

    def __repr__(self) -> str:
        return f"<PublicKey {self.params} {self.key_id.hex()}>"

    @cached_property
    def _prepared(self) -> object:
        return _ladder.prepare(self.n.to_bytes(self.width, "little"), self.pack(self.y))

    @cached_property
    def _powers_of_y(self) -> list[list[mpz]]:
        return _byte_power_table(self.y, self.n)

    def _payload(self) -> bytes:
        return b"".join(number.to_bytes(self.width, "little") for number in (self.n, self.y))


def _byte_power_table(base: mpz, modulus: mpz) -> list[list[mpz]]:
    """Return table[i][d] = base^(d * 256^i), which makes a 128-bit power 16 products."""
    table = []
    for _ in range(words.BYTES):
        row = [mpz(1)]
        for _ in range(255):
            row.append(row[-1] * base % modulus)
        table.append(row)
        base = row[-1] * base % modulus
    return table
