"""Seals many seeds at once, and knows a sealed seed's size on either engine."""

from collections.abc import Sequence

from hushmeter_core import words
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.multikey.enrolment import is_enrolment, member_bytes
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.seeds import SealedSeed, Seed


def sealed_bytes(public: MasterPublic) -> int:
    return member_bytes(public.group) if isinstance(public, Parameters) else 2 * public.width


def is_well_sealed(public: MasterPublic, seed: bytes, data: bytes) -> bool:
    """As far as one can tell without a secret. Checking a multi-key proof costs a power."""
    return len(data) == sealed_bytes(public) and (
        not isinstance(public, Parameters) or is_enrolment(public, SealedSeed(seed, data))
    )


def seal_many(public: PublicKey, seeds: Sequence[Seed]) -> list[SealedSeed]:
    """Do `Seed.seal` for each seed, on all cores."""
    data = public.encrypt_many(words.from_bytes(b"".join(seed.secret for seed in seeds)))
    size = 2 * public.width
    return [SealedSeed(seed.id, data[n * size : (n + 1) * size]) for n, seed in enumerate(seeds)]
