"""Which stored readings make a chain, and the rules that keep each chain whole.

Each hop has a label, like any reading. The first one's ciphertext is the chain's sum and the
others' are the neutral element, so together they fold like readings, and apart they mean nothing.
"""

import logging
from collections.abc import Sequence

from hushmeter_core.blocks import Block
from hushmeter_core.pages import first_slot
from hushmeter_gateway.multikey.schema import seed_ids
from hushmeter_gateway.shelf import Shelved
from hushmeter_gateway.store import Store

log = logging.getLogger(__name__)


def record_chain(store: Store, hops: Sequence[Block]) -> None:
    """The blocks of one channel."""
    first, seeds = hops[0], b"".join(block.seed for block in hops)
    store.db.execute(
        "INSERT INTO chains VALUES (?, ?, ?, ?, ?)",
        (first.cohort, first.page, first.channel, first.present, seeds),
    )


def chained_slots(store: Store, meter: str, channel: int, page: int) -> int:
    if store.deployment.engine != "multikey":
        return 0
    query = "SELECT DISTINCT cohort, seed FROM blocks WHERE meter = ? AND page = ? AND channel = ?"
    slots = 0
    for cohort, seed in store.db.execute(query, (meter, page, channel)).fetchall():
        for own_channel, present, seeds in _chains(store, cohort, page):
            if own_channel == channel and seed in seeds:
                slots |= present
    return slots


def set_aside_broken_chains(
    store: Store, cohort: str, page: int, entries: Sequence[Shelved]
) -> None:
    """Once a damaged block is set aside, the rest of its chains must not fold without it."""
    if store.deployment.engine != "multikey":
        return
    waiting: dict[tuple[int, bytes], list[Shelved]] = {}
    for entry in entries:
        if entry.unfolded and not entry.item.revision:
            waiting.setdefault((entry.item.channel, entry.item.seed), []).append(entry)
    for channel, slot, seeds in _chains(store, cohort, page):
        hops = [e for seed in seeds for e in waiting.get((channel, seed), ()) if e.unfolded & slot]
        if 0 < len(hops) < len(seeds):
            detail = f"a chain of cohort {cohort}, slot {first_slot(page, slot)}"
            log.error("%s has lost a block, and all of it is set aside", detail)
            store.count_rejection("damaged record", detail)
            for entry in hops:
                entry.unfolded &= ~slot
                entry.changed = True


def _chains(store: Store, cohort: str, page: int) -> list[tuple[int, int, tuple[bytes, ...]]]:
    query = "SELECT channel, present, seeds FROM chains WHERE cohort = ? AND page = ?"
    rows = store.db.execute(query, (cohort, page))
    return [(channel, slot, seed_ids(seeds)) for channel, slot, seeds in rows]
