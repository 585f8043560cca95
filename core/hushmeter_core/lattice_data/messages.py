"""What owner, contributors and server send each other. Each is an envelope of MessagePack."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hushmeter_core.lattice.messages import Message, malformed, pack, unpack
from hushmeter_core.lattice_data.parameters import Parameters

__all__ = ["Message", "malformed", "pack", "unpack"]

Positive = Annotated[int, Meta(ge=1)]
Encrypted = list[bytes]
"""One polynomial: a ciphertext for each plain modulus."""


class SecretKey(Message):
    kind = "dataset-secret-key"
    parameters: Parameters
    secrets: list[bytes]


class PublicKey(Message):
    kind = "dataset-public-key"
    parameters: Parameters
    encrypting: list[bytes]
    relinearising: list[bytes]  # none at degree 1


class Batch(msgspec.Struct):
    """As many rows as a ciphertext has lanes, or fewer, column by column."""

    rows: Positive
    columns: list[Encrypted]
    mirrors: list[Encrypted]  # none at degree 1, or for one row, which is its own mirror


class Contribution(Message):
    kind = "dataset-rows"
    batches: Annotated[list[Batch], Meta(min_length=1)]


class Model(Message):
    kind = "dataset-model"
    coefficients: list[Encrypted]  # the intercept is last


class Pack(msgspec.Struct):
    """So many results, in lanes 0, step, 2 step and so on."""

    results: Positive
    step: Positive
    encrypted: Encrypted


class Sums(Message):
    """For each column its sum and, at degree 2, then its sum of squares."""

    kind = "dataset-sums"
    rows: Positive
    degree: Annotated[int, Meta(ge=1, le=2)]
    columns: list[str]
    packs: list[Pack]


class Scores(Message):
    kind = "dataset-scores"
    rows: Positive
    packs: list[Pack]
