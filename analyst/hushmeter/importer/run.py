"""An import: check everything, write the ledger, then hand ciphertexts to the gateway."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hushmeter.held import Held
from hushmeter.importer.encryption import masked_blocks, with_betas
from hushmeter.importer.ledger import Ledger, OwnSeed
from hushmeter.importer.survey import Survey, survey
from hushmeter.tables import Column, Table
from hushmeter_core.blocks import Block, Holding
from hushmeter_core.channels import Channel, product_channel, undeclared
from hushmeter_core.deployment import Deployment
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.seeds import SealedSeed, Seed

_FULL_READINGS_PER_COMMIT = 1 << 12
_LEAN_READINGS_PER_COMMIT = 1 << 18


class Gateway(Protocol):
    def channels(self) -> list[Channel]: ...
    def cohort_for(self, meter: str, cohort: str | None) -> str: ...
    def holdings(self, meters: Sequence[str]) -> list[Holding]: ...
    def is_retired(self, seed: bytes) -> bool: ...
    def enrol(
        self, channels: Iterable[Channel], seeds: Iterable[tuple[str, str, SealedSeed]]
    ) -> None: ...
    def store_and_close(self, blocks: Sequence[Block]) -> None: ...
    def hand_off(self) -> None: ...


@dataclass(frozen=True)
class Outcome:
    stored: int
    unchanged: int
    covered: int


@dataclass(frozen=True)
class _Stream:
    meter: str
    seed: Seed
    channel: int
    column: Column


def import_table(
    deployment: Deployment,
    ledger: Ledger,
    gateway: Gateway,
    table: Table,
    *,
    lean: bool,
    progress: Callable[[int, int], None],
) -> Outcome:
    """Nothing is stored unless all checks pass. One that breaks off finishes when run again."""
    cohorts = {h.meter: gateway.cohort_for(h.meter, h.cohort) for h in table.households}
    channels = gateway.channels()
    channels += undeclared(channels, table.channels)
    held = Held(gateway.holdings(list(cohorts)))
    surveys = {
        h.meter: survey(deployment, h, channels, ledger.history(h.meter), held)
        for h in table.households
    }
    seeds = _seeds(deployment, ledger, gateway, {m: s for m, s in surveys.items() if s.fresh})
    gateway.enrol(channels, [(meter, cohorts[meter], own.sealed) for meter, own in seeds.items()])
    streams: dict[str, list[_Stream]] = defaultdict(list)
    for meter, own in seeds.items():
        for channel, column in surveys[meter].fresh.items():
            streams[cohorts[meter]].append(_Stream(meter, own.seed, channel, column))
    done, total = 0, sum(len(s.column.slots) for cohort in streams.values() for s in cohort)
    size = _LEAN_READINGS_PER_COMMIT if lean else _FULL_READINGS_PER_COMMIT
    for cohort, members in streams.items():
        for portion in _portions(members, size):
            gateway.store_and_close(_encrypt(deployment, ledger, cohort, portion, lean=lean))
            gateway.hand_off()
            done += sum(len(stream.column.slots) for stream in portion)
            progress(done, total)
    gateway.hand_off()
    return Outcome(
        total, sum(s.unchanged for s in surveys.values()), sum(s.covered for s in surveys.values())
    )


def _seeds(
    deployment: Deployment, ledger: Ledger, gateway: Gateway, surveys: dict[str, Survey]
) -> dict[str, OwnSeed]:
    kept, made = {}, {}
    for meter, found in surveys.items():
        if found.seed and not gateway.is_retired(found.seed.seed.id):
            kept[meter] = found.seed
        else:
            seed = Seed.generate()
            made[meter] = OwnSeed(seed, seed.seal(deployment.public))
    ledger.add_seeds(made)
    return kept | made


def _portions(streams: Sequence[_Stream], size: int) -> Iterator[list[_Stream]]:
    """Cut a cohort's streams at page edges. A slot's readings stay together, so none is late."""
    slots = np.concatenate([stream.column.slots for stream in streams])
    pages, counts = np.unique(slots // PAGE_SLOTS, return_counts=True)
    portion_of = (np.cumsum(counts) - counts) // size
    for portion in np.split(pages, np.flatnonzero(np.diff(portion_of)) + 1):
        edges = [portion[0] * PAGE_SLOTS, (portion[-1] + 1) * PAGE_SLOTS]
        parts = [(s, slice(*np.searchsorted(s.column.slots, edges))) for s in streams]
        yield [
            _Stream(s.meter, s.seed, s.channel, Column(s.column.slots[part], s.column.values[part]))
            for s, part in parts
            if part.stop > part.start
        ]


def _encrypt(
    deployment: Deployment, ledger: Ledger, cohort: str, streams: Sequence[_Stream], *, lean: bool
) -> list[Block]:
    masked = [
        pair
        for s in streams
        for pair in masked_blocks(s.meter, cohort, s.seed, s.channel, s.column)
    ]
    blocks = [block for block, _ in masked]
    ledger.add_blocks(blocks)
    if not lean:
        return with_betas(deployment.public, masked)
    for s in streams:
        squares = Column(s.column.slots, s.column.values**2)
        channel = product_channel(s.channel, s.channel)
        blocks += [block for block, _ in masked_blocks(s.meter, cohort, s.seed, channel, squares)]
    return blocks
