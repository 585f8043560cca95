"""Encrypts the masks of a block that the cloud wants."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from hushmeter_core.errors import FormatError
from hushmeter_core.lattice.rings import Ring
from hushmeter_core.lattice.secret import LatticeKey
from hushmeter_core.lattice.wire import PLACED_RUN, Masks, WantedBlock, block_id
from hushmeter_core.runs import Integers, Records, expand, read_records
from hushmeter_core.seeds import Seed, masks_of_many
from hushmeter_core.words import Words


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


def encrypt(
    keys: Sequence[LatticeKey], seeds: Mapping[bytes, Seed], block: WantedBlock
) -> list[Masks]:
    """Under each key that it is wanted for."""
    name, (places, masks) = block_id(block.channel, block.runs), _placed_masks(block, seeds)
    return [Masks(name, keys[n].id, keys[n].encrypt_masks(places, masks)) for n in block.numbers]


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
