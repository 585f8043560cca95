"""What goes into a bill: a meter's readings and a tariff's prices, by the slots of a period."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushmeter_cloud.series import secret_blocks, slots_of
from hushmeter_cloud.store import Store
from hushmeter_core import words
from hushmeter_core.billing import BILLED_CHANNEL, Period
from hushmeter_core.blocks import HOLDING_COLUMNS, Block
from hushmeter_core.errors import FormatError
from hushmeter_core.pages import PAGE_SLOTS, slots_before
from hushmeter_core.records import DamagedError
from hushmeter_core.runs import Integers
from hushmeter_core.series import Series
from hushmeter_core.words import Words


@dataclass(frozen=True)
class Ciphertexts:
    """By ascending slot. `beta` has no rows unless every one of them has a beta."""

    slots: Integers
    seed: NDArray[np.uint64]
    revision: NDArray[np.uint16]
    a: Words
    beta: NDArray[np.uint8]

    @property
    def is_full(self) -> bool:
        return len(self.beta) == len(self.slots)

    def at(self, rows: Integers) -> "Ciphertexts":
        beta = self.beta[rows] if self.is_full else self.beta[:0]
        return Ciphertexts(
            self.slots[rows], self.seed[rows], self.revision[rows], self.a[rows], beta
        )


@dataclass(frozen=True)
class Tariff:
    """A public price is its own a, with no mask."""

    series: Series
    prices: Ciphertexts

    @cached_property
    def public_prices(self) -> Integers:
        return self.prices.a[:, 0].astype(np.int64)

    def rows_for(self, slots: Integers) -> Integers:
        """Each slot must have a price."""
        return np.searchsorted(self.prices.slots, slots)


def pages_of(period: Period) -> range:
    return range(period.first // PAGE_SLOTS, -(-period.end // PAGE_SLOTS))


def read_tariff(store: Store, series: Series, period: Period) -> Tariff:
    blocks = secret_blocks(store, series.name, pages_of(period), with_beta=True)
    return Tariff(series, _newest(store, blocks, period))


def read_meter(store: Store, meter: str, period: Period, *, with_beta: bool) -> Ciphertexts:
    """Read by meter, so that a page of bills costs the same however large its cohort is."""
    pages = pages_of(period)
    beta = "beta" if with_beta else "CASE WHEN betas.id IS NOT NULL THEN x'' END"
    rows = store.db.execute(
        f"""SELECT {HOLDING_COLUMNS}, a, {beta} FROM blocks LEFT JOIN betas USING (id)
            WHERE meter = ? AND channel = ? AND page >= ? AND page < ?""",
        (meter, BILLED_CHANNEL, pages.start, pages.stop),
    )
    try:
        return _newest(store, [Block.from_row(store.key_id, row) for row in rows], period)
    except DamagedError:
        raise FormatError(
            f"the cloud's record of meter {meter} in {period.name} fails its checksum: run "
            "`hushmeter gateway resend` to replace it, or restore the cloud from a backup"
        ) from None


def _newest(store: Store, blocks: Sequence[Block], period: Period) -> Ciphertexts:
    """For each of the period's slots, the highest revision."""
    taken: dict[int, int] = defaultdict(int)
    kept = []
    for block in sorted(blocks, key=lambda block: -block.revision):
        inside = slots_before(block.page, period.end) & ~slots_before(block.page, period.first)
        if slots := block.present & inside & ~taken[block.page]:
            taken[block.page] |= slots
            kept.append(block.only(slots))
    every, counts = slots_of(kept), [block.present.bit_count() for block in kept]
    betas = np.frombuffer(b"".join(block.beta for block in kept), np.uint8)
    return Ciphertexts(
        every,
        np.frombuffer(b"".join(block.seed for block in kept), "<u8").repeat(counts),
        np.array([block.revision for block in kept], np.uint16).repeat(counts),
        words.from_bytes(b"".join(block.a for block in kept)),
        betas.reshape(-1, store.deployment.public.width),
    ).at(np.argsort(every))
