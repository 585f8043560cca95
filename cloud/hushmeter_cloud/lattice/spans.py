"""Cuts a selection into spans of pages, and names each by all that its survey depends on."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from hushmeter_cloud.lattice.jobs import Layout
from hushmeter_cloud.pieces import (
    Meters,
    Piece,
    partner_pages,
    piece_cutter,
    touched_pages,
    within,
)
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.plan import Plan, Selection
from hushmeter_core.runs import Records, groups_at

LINES_PER_SPAN = 1 << 13  # a span's last block is part empty, so it should have many
_FORMAT = 1  # of a tiling


@dataclass
class Span:
    name: str  # of its tiling in the cache
    rows: int
    groups: Layout  # one row for all meters, or one for each
    pages: range
    _cut: Callable[[range, bool], Piece]

    @property
    def cells(self) -> int:
        return self.rows * len(self.pages) * PAGE_SLOTS

    def piece(self, *, portable: bool) -> Piece:
        return self._cut(self.pages, portable)


def spans_of(
    store: Store,
    policy: Policy,
    plan: Plan,
    selection: Selection,
    meters: Meters,
    segments: Sequence[Records],
    slots: int,
) -> Iterator[Span]:
    """Spans start at multiples of a power of two, so other days and most new meters move none."""
    if not meters.names:
        return
    touched = touched_pages(np.array(store.pages(meters.cohort), np.int64), segments)
    if not len(touched):
        return
    cut = piece_cutter(store, plan, selection, meters, segments)
    length = 1 << (max(LINES_PER_SPAN // len(meters.names), 1).bit_length() - 1)
    rules = (_FORMAT, policy.name, policy.min_cohort, store.channel_ids(), slots, plan.terms)
    whose = hashlib.sha256(msgspec.msgpack.encode((rules, meters.cohort, meters.names)))
    whose.update(msgspec.msgpack.encode(selection.partner))
    for some in np.split(touched, np.flatnonzero(np.diff(touched // length)) + 1):
        pages = range(int(some[0]), int(some[-1]) + 1)
        own_slots = np.arange(pages.start * PAGE_SLOTS, pages.stop * PAGE_SLOTS)
        groups = np.array([groups_at(within(s, pages), own_slots) for s in segments], np.int32)
        name = whose.copy()
        name.update(msgspec.msgpack.encode((pages.start, _state(store, plan, selection, pages))))
        name.update((groups >= 0 if len(groups) == 1 else groups).tobytes())
        yield Span(f"tiling-{name.hexdigest()[:32]}", len(meters.names), groups, pages, cut)


def _state(store: Store, plan: Plan, selection: Selection, pages: range) -> list[object]:
    """A page's version rises with every change that could alter an answer. Series only grow."""
    inside = "page >= ? AND page < ? ORDER BY page"
    versions = f"SELECT page, version, changed FROM pages WHERE cohort = ? AND {inside}"
    additions = f"SELECT page, seed, present FROM series_blocks WHERE name = ? AND {inside}"
    asked = [(versions, selection.cohort, pages), *((additions, n, pages) for n in plan.series)]
    if partner := selection.partner:
        asked.append((versions, partner.cohort, partner_pages(partner, pages)))
    return [store.db.execute(sql, (name, at.start, at.stop)).fetchall() for sql, name, at in asked]
