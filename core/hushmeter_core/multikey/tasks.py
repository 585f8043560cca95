"""What the cloud asks of the helper. Tasks stand alone, so the helper keeps nothing between them.

A key is its h, and each answer is a list of byte strings.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Protocol

import msgspec
from msgspec import Meta

from hushmeter_core.multikey.bcp import Group
from hushmeter_core.multikey.dgk import MAX_BITS, DgkKey

Index = Annotated[int, Meta(ge=0)]
Answer = list[bytes]
Opening = Literal["disclose", "joint"]


class Blinded(msgspec.Struct):
    """A fresh ciphertext of a value plus a uniform blind."""

    key: bytes
    ciphertext: bytes


class Switch(msgspec.Struct, tag=True):
    """KeyProd and TransDec. Answered with the value under each of `keys`."""

    value: Blinded
    keys: list[bytes]


class Multiply(msgspec.Struct, tag=True):
    """Answered with the sum of the pairs' products, under `key`."""

    values: list[Blinded]
    pairs: list[tuple[Index, Index]]
    key: bytes


class Split(msgspec.Struct, tag=True):
    """Answered with the value over 2^bits under `key`, and then its low bits under DGK."""

    value: Blinded
    bits: Annotated[int, Meta(ge=1, le=MAX_BITS)]
    key: bytes


class FindZero(msgspec.Struct, tag=True):
    """Answered with 1 under `key` if one of these DGK ciphertexts is of 0, and else with 0."""

    values: list[bytes]
    key: bytes


class Endorse(msgspec.Struct, tag=True):
    """Answered with the value under the homes' `key`, and a signature on the request to them.

    For a joint opening the value has a uniform mask added, and minus that mask follows under each
    key of `homes`: so the shares open nothing to anyone else.
    """

    value: Blinded
    key: bytes
    opening: Opening
    question: Annotated[str, Meta(max_length=1000)]
    homes: list[bytes] = []


Task = Switch | Multiply | Split | FindZero | Endorse


class HelperLink(Protocol):
    """The helper as the cloud reaches it. Each call of `answer` is one round trip."""

    @property
    def group(self) -> Group: ...

    @property
    def dgk(self) -> DgkKey: ...

    def answer(self, tasks: Sequence[Task]) -> list[Answer]: ...
