"""What the cloud asks of the helper. Tasks stand alone, so the helper keeps nothing between them.

A key is its h, and each answer is a list of byte strings.
"""

from collections.abc import Sequence
from itertools import accumulate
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


class Pack(msgspec.Struct):
    """Many values under one blind. The blinded message is cut into slots of `widths`, lowest first.

    The answer to its task starts with minus the slots' sum under `weights`, under the pack's key.
    """

    value: Blinded
    widths: list[Annotated[int, Meta(ge=1)]]
    weights: list[Index]


class Polynomial(msgspec.Struct, array_like=True):
    """A sum of single slots and of products of two, wanted under one of its task's keys."""

    key: Index
    terms: list[Annotated[list[Index], Meta(min_length=1, max_length=2)]]


class Combine(msgspec.Struct, tag=True):
    """Answered with each pack's check, and then each output. Slots are numbered through."""

    packs: list[Pack]
    keys: list[bytes]
    outputs: list[Polynomial]


class Bits(msgspec.Struct, tag=True):
    """Answered with the pack's check, and then so many low bits of each slot under DGK."""

    pack: Pack
    counts: list[Annotated[int, Meta(ge=1, le=MAX_BITS + 1)]]


class Decide(msgspec.Struct, tag=True):
    """Each list is answered as by FindZero, under the pack's key.

    With `select`, each outcome is followed by its product with that slot.
    """

    pack: Pack
    tests: list[list[bytes]]
    select: bool


Task = Switch | Multiply | Split | FindZero | Endorse | Combine | Bits | Decide


def slots_of(message: int, widths: Sequence[int]) -> list[int]:
    shifts = accumulate(widths, initial=0)
    return [message >> at & (1 << width) - 1 for at, width in zip(shifts, widths, strict=False)]


class HelperLink(Protocol):
    """The helper as the cloud reaches it. Each call of `answer` is one round trip."""

    @property
    def group(self) -> Group: ...

    @property
    def dgk(self) -> DgkKey: ...

    def answer(self, tasks: Sequence[Task]) -> list[Answer]: ...
