"""How an import seals its seeds and encrypts its values, on each engine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace

from hushmeter.bulk_encryption import BulkEncryption
from hushmeter.importer.encryption import Stream, encrypt, lean_blocks, with_betas
from hushmeter_core import joye_libert
from hushmeter_core.blocks import Block
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import InputError
from hushmeter_core.multikey import bcp
from hushmeter_core.sealing import seal_many
from hushmeter_core.seeds import SealedSeed, Seed

ProductKey = Callable[[str], bcp.PublicKey]  # of a cohort


class Encrypted(NamedTuple):
    recorded: list[Block]  # for the ledger, which gets the values back from their a
    sent: list[Block]


class Encryptor(Protocol):
    def seal(self, seeds: Sequence[Seed]) -> list[SealedSeed]: ...
    def encrypt(self, cohort: str, streams: Sequence[Stream]) -> Encrypted: ...


def require_profile(deployment: Deployment, *, lean: bool, products: bool) -> None:
    if deployment.engine == "multikey" and (lean or products):
        raise InputError(
            "the multi-key engine has no lean profile, since no party holds the seeds that would "
            "take a lean reading's mask off. It answers any product as it is: leave out --lean "
            "and --product"
        )


@contextmanager
def open_encryptor(
    deployment: Deployment, product_key: ProductKey, *, lean: bool
) -> Iterator[Encryptor]:
    if isinstance(deployment.public, joye_libert.PublicKey):
        yield _Labhe(deployment.public, lean)
    else:
        with BulkEncryption(deployment.public) as bulk:
            yield _Multikey(bulk, product_key)


@dataclass(frozen=True)
class _Labhe:
    public: joye_libert.PublicKey
    lean: bool

    def seal(self, seeds: Sequence[Seed]) -> list[SealedSeed]:
        return seal_many(self.public, seeds)

    def encrypt(self, cohort: str, streams: Sequence[Stream]) -> Encrypted:
        blocks = encrypt(self.public, streams, lean=self.lean)
        return Encrypted(blocks, blocks)


@dataclass(frozen=True)
class _Multikey:
    bulk: BulkEncryption
    product_key: ProductKey

    def seal(self, seeds: Sequence[Seed]) -> list[SealedSeed]:
        return self.bulk.enrolments(seeds)

    def encrypt(self, cohort: str, streams: Sequence[Stream]) -> Encrypted:
        recorded, _ = lean_blocks(streams)
        values = np.concatenate([stream.column.values for stream in streams]).tolist()
        sent = with_betas(recorded, self.bulk.encrypt(self.product_key(cohort), values))
        return Encrypted(recorded, [replace(block, a=bytes(len(block.a))) for block in sent])
