"""Seals many seeds at once."""

from collections.abc import Sequence

from hushmeter_core import words
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.seeds import SealedSeed, Seed


def seal_many(public: PublicKey, seeds: Sequence[Seed]) -> list[SealedSeed]:
    """Do `Seed.seal` for each seed, on all cores."""
    data = public.encrypt_many(words.from_bytes(b"".join(seed.secret for seed in seeds)))
    size = 2 * public.width
    return [SealedSeed(seed.id, data[n * size : (n + 1) * size]) for n, seed in enumerate(seeds)]
