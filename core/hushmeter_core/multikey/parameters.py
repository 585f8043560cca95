"""What every party of a multi-key deployment knows: the helper's public numbers."""

import hashlib
import os
from functools import cached_property, lru_cache
from typing import Self

import gmpy2
import msgspec
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from gmpy2 import mpz

from hushmeter_core import envelope
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.multikey.bcp import Ciphertext, Group, PublicKey
from hushmeter_core.multikey.dgk import DgkKey

PARAMETER_SETS = {"bcp3072": 3072, "bcp2048": 2048}
KIND = "multikey-parameters"

# The test suite's modulus, which can be factored, and the paper's, for benchmarks. They load only
# where this variable is 1.
INSECURE_VARIABLE = "HUSHMETER_INSECURE_KEYS"
INSECURE_BITS = 768
_INSECURE_SETS = {f"insecure{bits}": bits for bits in (INSECURE_BITS, 1024)}

_KEYS_WITH_TABLES = 64
_Numbers = tuple[bytes, bytes, bytes, bytes, bytes, bytes]


def bits_of(params: str) -> int:
    if params not in (sets := _usable_sets()):
        raise InputError(f"there is no parameter set {params!r}; use {' or '.join(sets)}")
    return sets[params]


def _usable_sets() -> dict[str, int]:
    return PARAMETER_SETS | (_INSECURE_SETS if os.environ.get(INSECURE_VARIABLE) == "1" else {})


class Parameters:
    """A stored ciphertext is h | A | B: it names its key in full, so nothing can orphan it."""

    def __init__(self, group: Group, dgk: DgkKey, verifier: ec.EllipticCurvePublicKey) -> None:
        bits = group.n.bit_length()
        names = {size: name for name, size in _usable_sets().items()}
        if not (
            bits in names
            and dgk.n.bit_length() == bits
            and group.n % 2 == dgk.n % 2 == 1
            and 1 < group.g < group.square - 1
            and all(1 < x < dgk.n for x in (dgk.g, dgk.h))
            and gmpy2.gcd(group.g, group.n) == gmpy2.gcd(dgk.g * dgk.h, dgk.n) == 1
        ):
            raise FormatError(
                f"these numbers are not parameters of {' or '.join(PARAMETER_SETS)}: take the "
                "helper's own"
            )
        self.group, self.dgk, self.verifier, self.params = group, dgk, verifier, names[bits]
        self.width = 3 * group.width
        self.key_id = hashlib.shake_128(b"hushmeter/bcp-id/v1" + self._payload()).digest(
            envelope.KEY_ID_BYTES
        )
        self._key = lru_cache(_KEYS_WITH_TABLES)(lambda h: PublicKey(group, group.unpack(h)))

    @cached_property
    def verifier_point(self) -> bytes:
        """x | y, each of 32 bytes and big-endian."""
        return self.verifier.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)[1:]

    def key(self, h: bytes) -> PublicKey:
        """The same object for a recent key, so that its table of powers is built once."""
        return self._key(bytes(h))

    def pack(self, ciphertext: Ciphertext) -> bytes:
        return self.group.pack(ciphertext.key.h) + ciphertext.pack()

    def unpack(self, data: bytes) -> Ciphertext:
        return self.key(data[: self.group.width]).unpack(data[self.group.width :])

    def to_bytes(self) -> bytes:
        return envelope.wrap(KIND, self.key_id, self._payload())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        key_id, payload = envelope.unwrap(KIND, data)
        try:
            *packed, point = msgspec.msgpack.decode(payload, type=_Numbers)
            verifier = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), b"\4" + point)
        except (msgspec.DecodeError, ValueError):
            raise FormatError("the helper's parameters are damaged: copy another party's") from None
        n, g, *dgk = (mpz.from_bytes(number, "little") for number in packed)
        found = cls(Group(n, g), DgkKey(*dgk), verifier)
        if found.key_id != key_id:
            raise FormatError("the helper's parameters do not match their id: copy another party's")
        return found

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameters) and self.key_id == other.key_id

    def __hash__(self) -> int:
        return hash(self.key_id)

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Parameters {self.params} {self.key_id.hex()}>"

    def _payload(self) -> bytes:
        numbers = (self.group.n, self.group.g, self.dgk.n, self.dgk.g, self.dgk.h)
        return msgspec.msgpack.encode([*map(self.group.pack, numbers), self.verifier_point])
