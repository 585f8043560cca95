"""Encrypts the masks of blocks. Run as a module, it is a worker process that does so."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hushmeter.worker_process import serve
from hushmeter_core.errors import FormatError
from hushmeter_core.lattice.context import context_for
from hushmeter_core.lattice.rings import Ring, ring_for
from hushmeter_core.lattice.secret import LatticeKey
from hushmeter_core.lattice.wire import PLACED_RUN, WantedBlock
from hushmeter_core.runs import Integers, Records, expand, read_records
from hushmeter_core.seeds import Seed, masks_of_many
from hushmeter_core.words import Words


class Job(NamedTuple):
    seeds: Mapping[bytes, bytes]  # secrets, by id
    blocks: Sequence[WantedBlock]


def checked_runs(block: WantedBlock, ring: Ring) -> Records:
    runs = read_records(block.runs, PLACED_RUN)
    starts = np.sort(runs["place"].astype(np.int64))
    stops = np.sort(runs["place"].astype(np.int64) + runs["count"])
    if not len(runs) or stops[-1] > ring.slots or np.any(starts[1:] < stops[:-1]):
        raise FormatError(
            "the cloud wants a lattice block whose runs do not fit its slots: check that analyst "
            "and cloud run the same hushmeter"
        )
    return runs


def encrypt(keys: Sequence[LatticeKey], job: Job) -> list[bytes]:
    """A ciphertext for each block and each of its numbers."""
    seeds = {name: Seed(secret) for name, secret in job.seeds.items()}
    ciphertexts = []
    for block in job.blocks:
        places, masks = _placed_masks(block, seeds)
        ciphertexts += [keys[number].encrypt_masks(places, masks) for number in block.numbers]
    return ciphertexts


def _placed_masks(block: WantedBlock, seeds: Mapping[bytes, Seed]) -> tuple[Integers, Words]:
    """Each sender's runs are taken together and in order, so that neighbours share their hashes."""
    runs = np.frombuffer(block.runs, PLACED_RUN)
    runs = runs[np.lexsort((runs["first"], runs["revision"], runs["seed"]))]
    counts = runs["count"].astype(np.int64)
    places, slots = (expand(runs[name].astype(np.int64), counts)[1] for name in ("place", "first"))
    seed, revision = runs["seed"], runs["revision"]
    (lasts,) = np.append((seed[1:] != seed[:-1]) | (revision[1:] != revision[:-1]), True).nonzero()
    labels = zip(seed[lasts].view("V8").tolist(), revision[lasts].tolist(), strict=True)
    senders = [(seeds[name], block.channel, number) for name, number in labels]
    edges = pairwise([0, *counts.cumsum()[lasts].tolist()])
    return places, masks_of_many(senders, [slots[start:stop] for start, stop in edges])


class _Worker:
    """It is first sent the degree and the secret keys, and then jobs."""

    def __init__(self) -> None:
        self._keys: list[LatticeKey] = []

    def __call__(self, message: tuple[Any, ...]) -> list[bytes]:
        if self._keys:
            return encrypt(self._keys, Job(*message))
        degree, secrets = message
        ring = ring_for(degree)
        self._keys = [LatticeKey(context_for(ring, n), secret) for n, secret in enumerate(secrets)]
        return []


if __name__ == "__main__":
    serve(_Worker())
