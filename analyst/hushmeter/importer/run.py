"""An import: check everything, write the ledger, then hand ciphertexts to the gateway."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Protocol

import numpy as np

from hushmeter.held import Held
from hushmeter.importer.encryption import Stream
from hushmeter.importer.engines import Encryptor, open_encryptor, require_profile
from hushmeter.importer.ledger import Ledger, OwnSeed
from hushmeter.importer.survey import Outcome, Survey, Surveyor
from hushmeter.tables import Column, Table
from hushmeter_core.blocks import Block, Holding
from hushmeter_core.channels import PRODUCT_BASE, Channel, product_channel, undeclared
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import InputError
from hushmeter_core.moves import Placement
from hushmeter_core.multikey.bcp import PublicKey
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.runs import Integers
from hushmeter_core.seeds import SealedSeed, Seed

_FULL_READINGS_PER_COMMIT = 1 << 12
_LEAN_READINGS_PER_COMMIT = 1 << 17


class Gateway(Protocol):
    def channels(self) -> list[Channel]: ...
    def placement_for(self, meter: str, cohort: str | None) -> Placement: ...
    def holdings(self, meters: Sequence[str]) -> list[Holding]: ...
    def check_correctable(
        self, meter: str, channel: int, revision: int, slots: Integers
    ) -> None: ...
    def is_retired(self, seed: bytes) -> bool: ...
    def enrol(
        self,
        channels: Iterable[Channel],
        seeds: Iterable[tuple[str, str, SealedSeed]],
        key_id: bytes,
    ) -> None: ...
    def product_key(self, cohort: str) -> PublicKey: ...
    def store_and_close(self, blocks: Sequence[Block]) -> None: ...
    def hand_off(self) -> None: ...


def import_table(
    deployment: Deployment,
    ledger: Ledger,
    gateway: Gateway,
    table: Table,
    *,
    lean: bool,
    correct: bool = False,
    vouched: bool = False,
    products: Sequence[tuple[str, str]] = (),
    progress: Callable[[int, int], None],
    background: AbstractContextManager[Callable[[], None]] | None = None,
) -> Outcome:
    """Nothing is stored unless all checks pass. One that breaks off finishes when run again.

    Unless `vouched` for, a correction must be known to differ from all of its earlier values.
    A long import enters `background`, for a hand-off that returns at once.
    """
    require_profile(deployment, lean=lean, products=bool(products))
    places = {h.meter: gateway.placement_for(h.meter, h.cohort) for h in table.households}
    channels = gateway.channels()
    channels += undeclared(channels, table.channels)
    surveyor = Surveyor(
        deployment,
        channels,
        Held(gateway.holdings(list(places))),
        correct=correct,
        vouched=vouched,
        products={_product(names, table.channels) for names in products},
    )
    surveys = {h.meter: surveyor.survey(h, ledger.history(h.meter)) for h in table.households}
    for meter, found in surveys.items():
        for (channel, revision), column in found.pending.items():
            if revision and channel < PRODUCT_BASE:
                gateway.check_correctable(meter, channel, revision, column.slots)
    due = {meter: found for meter, found in surveys.items() if found.pending}
    with open_encryptor(deployment, gateway.product_key, lean=lean) as encryptor:
        seeds = _seeds(deployment, ledger, gateway, encryptor, due)
        roster = [(meter, places[meter].first, own.sealed) for meter, own in seeds.items()]
        gateway.enrol(channels, roster, deployment.public.key_id)
        streams: dict[str, list[Stream]] = defaultdict(list)
        for meter, own in seeds.items():
            for (channel, revision), column in surveys[meter].pending.items():
                for cohort, part in _by_cohort(places[meter], column):
                    streams[cohort].append(Stream(meter, cohort, own.seed, channel, revision, part))
        done, total = 0, sum(map(_count, streams.values()))
        size = _LEAN_READINGS_PER_COMMIT if lean else _FULL_READINGS_PER_COMMIT
        if background is None or total <= size:
            background = nullcontext(gateway.hand_off)
        with background as hand_off:
            for portion in (p for members in streams.values() for p in _portions(members, size)):
                blocks = encryptor.encrypt(portion[0].cohort, portion)
                ledger.add_blocks(blocks.recorded)
                gateway.store_and_close(blocks.sent)
                hand_off()
                done += _count(portion)
                progress(done, total)
    gateway.hand_off()
    return surveyor.outcome


def _product(names: tuple[str, str], channels: Sequence[Channel]) -> int:
    ids = {channel.name: channel.id for channel in channels}
    for name in names:
        if name not in ids:
            raise InputError(
                f"--product names {name}, which the files have no values of: "
                f"choose from {', '.join(ids)}"
            )
    return product_channel(ids[names[0]], ids[names[1]])


def _by_cohort(place: Placement, column: Column) -> Iterator[tuple[str, Column]]:
    if not place.moves:
        yield place.first, column
        return
    for cohort, pages in place.stays():
        part = column.between(pages.start * PAGE_SLOTS, pages.stop * PAGE_SLOTS - 1)
        if part.size:
            yield cohort, part


def _count(streams: Sequence[Stream]) -> int:
    return sum(stream.column.size for stream in streams)


def _seeds(
    deployment: Deployment,
    ledger: Ledger,
    gateway: Gateway,
    encryptor: Encryptor,
    surveys: dict[str, Survey],
) -> dict[str, OwnSeed]:
    kept, fresh = {}, {}
    for meter, found in surveys.items():
        if found.seed and not gateway.is_retired(found.seed.seed.id):
            kept[meter] = found.seed
        else:
            fresh[meter] = Seed.generate()
    sealed = encryptor.seal(list(fresh.values()))
    made = {
        meter: OwnSeed(seed, own, deployment.public.key_id)
        for (meter, seed), own in zip(fresh.items(), sealed, strict=True)
    }
    ledger.add_seeds(made)
    return kept | made


def _portions(streams: Sequence[Stream], size: int) -> Iterator[list[Stream]]:
    """Cut a cohort's streams at page edges. A slot's readings stay together, so none is late."""
    sizes: Counter[int] = Counter()
    for some in _some_at_a_time(streams, size):
        slots = np.concatenate([stream.column.slots for stream in some])
        pages, counts = np.unique(slots // PAGE_SLOTS, return_counts=True)
        sizes.update(dict(zip(pages.tolist(), counts.tolist(), strict=True)))
    pages, counts = np.array(sorted(sizes.items())).T
    portion_of = (np.cumsum(counts) - counts) // size
    for portion in np.split(pages, np.flatnonzero(np.diff(portion_of)) + 1):
        first, last = int(portion[0]) * PAGE_SLOTS, (int(portion[-1]) + 1) * PAGE_SLOTS - 1
        parts = (replace(s, column=s.column.between(first, last)) for s in streams)
        yield [part for part in parts if part.column.size]


def _some_at_a_time(streams: Sequence[Stream], size: int) -> Iterator[Sequence[Stream]]:
    step = max(1, size * len(streams) // _count(streams))
    return (streams[start : start + step] for start in range(0, len(streams), step))
