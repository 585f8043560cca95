"""Compares a file with ledger, gateway and cloud before anything is encrypted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hushmeter.held import Held, slots_of
from hushmeter.importer.ledger import History, OwnSeed
from hushmeter.tables import Column, Household
from hushmeter_core import words
from hushmeter_core.blocks import Block
from hushmeter_core.channels import Channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import LabelReuseError


@dataclass
class Survey:
    """One meter's share of an import."""

    seed: OwnSeed | None  # None if it needs a new one
    fresh: dict[int, Column] = field(default_factory=dict)
    unchanged: int = 0
    covered: int = 0  # held under a seed that is not the importer's, so not comparable


def survey(
    deployment: Deployment,
    household: Household,
    channels: Sequence[Channel],
    history: History,
    held: Held,
) -> Survey:
    recorded: dict[tuple[bytes, int], list[Block]] = defaultdict(list)
    for block in history.blocks:
        recorded[block.seed, block.channel].append(block)
    result = Survey(history.seeds[-1] if history.seeds and not history.doubtful else None)
    for channel in channels:
        # A ledger that is behind is an old copy; one that is ahead saw an import break off.
        if result.seed and not np.array_equal(
            np.sort(slots_of(recorded[result.seed.seed.id, channel.id])),
            held.slots(household.meter, channel.id, result.seed.seed.id),
        ):
            result.seed = None
        if (column := household.columns.get(channel.name)) is None:
            continue
        known = np.isin(column.slots, held.slots(household.meter, channel.id))
        unchanged = sum(
            _compare(deployment, household, channel, own, recorded[own.seed.id, channel.id], held)
            for own in history.seeds
        )
        result.unchanged += unchanged
        result.covered += int(known.sum()) - unchanged
        if not known.all():
            result.fresh[channel.id] = Column(column.slots[~known], column.values[~known])
    return result


def _compare(
    deployment: Deployment,
    household: Household,
    channel: Channel,
    own: OwnSeed,
    blocks: Sequence[Block],
    held: Held,
) -> int:
    """Count the file's values that are stored under this seed, and refuse one that changed."""
    column = household.columns[channel.name]
    slots, in_file, in_ledger = np.intersect1d(column.slots, slots_of(blocks), return_indices=True)
    stored = np.isin(slots, held.slots(household.meter, channel.id, own.seed.id))
    slots, in_file, in_ledger = slots[stored], in_file[stored], in_ledger[stored]
    a = words.from_bytes(b"".join(block.a for block in blocks))[in_ledger]
    before = words.add(a, own.seed.masks(channel.id, 0, slots))
    changed = slots[(before != words.from_int64(column.values[in_file])).any(axis=1)]
    if len(changed):
        raise LabelReuseError(
            f"meter {household.meter} has {len(changed):,} {channel.name} values that differ from "
            f"those imported before, the first at {deployment.time_of(int(changed[0])).isoformat()}"
            ". A label encrypts one value, ever, so nothing was stored: remove the changed rows, "
            "or import into a new deployment"
        )
    return len(slots)
