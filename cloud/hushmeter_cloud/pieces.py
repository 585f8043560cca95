"""A piece of a selection is one window. It can be evaluated here or sent to a worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from hushmeter_cloud.factors import Factor, Overlay
from hushmeter_cloud.records import Records as Shelves
from hushmeter_cloud.seed_keys import later_keys
from hushmeter_cloud.series import secret_blocks
from hushmeter_cloud.store import Store
from hushmeter_cloud.window import Readings, Window
from hushmeter_core.channels import product_channel
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS
from hushmeter_core.plan import PARTNER, SERIES, Partner, Plan, Selection, Term
from hushmeter_core.runs import Integers, Records, ends, groups_at, read_segments
from hushmeter_core.series import SERIES_CHANNEL

CELLS_PER_WINDOW = 1 << 16


@dataclass
class Piece:
    """`segments` has one list for all rows, or one for each. Nothing is read until it is used."""

    window: Window
    segments: Sequence[Records]
    partner: Overlay | None = None
    series: list[Factor] = field(default_factory=list)

    @property
    def cells(self) -> int:
        return self.window.shape[0] * self.window.shape[1]

    def groups(self) -> Integers:
        found = np.stack([groups_at(segments, self.window.slots) for segments in self.segments])
        return np.broadcast_to(found, self.window.shape)


class Meters:
    """Some of a cohort's meters, numbered as the rows of its windows."""

    def __init__(self, store: Store, cohort: str, chosen: Sequence[str] | None = None) -> None:
        self._owners = store.seed_owners(cohort)
        self._later_keys = later_keys(store, self._owners)
        self.cohort = cohort
        self.names = sorted(set(self._owners.values() if chosen is None else chosen))
        self.row_of = {meter: row for row, meter in enumerate(self.names)}

    def window(self, shelves: Shelves, pages: range, with_beta: set[int]) -> Window:
        row_of_seed = {
            int.from_bytes(seed, "little"): self.row_of[meter]
            for seed, meter in self._owners.items()
            if meter in self.row_of
        }
        return Window(
            shelves, self.cohort, self.row_of, row_of_seed, pages, with_beta, self._later_keys
        )


def chosen_by(store: Store, plan: Plan, selection: Selection) -> tuple[Meters, list[Records]]:
    """A selection's meters, and segments for them all or for each."""
    by_meter = selection.by_meter
    meters = Meters(store, selection.cohort, None if by_meter is None else list(by_meter))
    packed = [selection.segments] if by_meter is None else [by_meter[m] for m in meters.names]
    return meters, [read_segments(each, plan.groups) for each in packed]


def channels_needed(terms: Sequence[Term], declared: Sequence[int], side: int = 0) -> set[int]:
    """A term that asks for none of a side's channels is over the rows that have any."""
    own = ([v - side for v in term.over if side <= v < side + PARTNER] for term in terms)
    return set().union(*(channels or declared for channels in own))


def cut_into_pieces(
    store: Store,
    plan: Plan,
    selection: Selection,
    meters: Meters,
    segments: Sequence[Records],
    *,
    portable: bool,
) -> Iterator[Piece]:
    if not meters.names or not any(len(each) for each in segments):
        return
    cut = piece_cutter(store, plan, selection, meters, segments)
    stored = np.array(store.pages(selection.cohort), np.int64)
    for pages in page_ranges(stored, segments, len(meters.names)):
        yield cut(pages, portable)


def piece_cutter(
    store: Store, plan: Plan, selection: Selection, meters: Meters, segments: Sequence[Records]
) -> Callable[[range, bool], Piece]:
    """A portable piece holds all that it needs but the stored segments, and can be pickled."""
    # The lattice multiplies the a values alone.
    products = [] if plan.lattice else [t.factors for t in plan.terms if len(t.factors) == 2]
    multiplied = set() if plan.dry else {variable for pair in products for variable in pair}
    declared = [channel.id for channel in store.channels()]
    partner = selection.partner
    partners = partner and Meters(store, partner.cohort, list(partner.meters.values()))

    def window(of: Meters, side: int, pages: range, portable: bool) -> Window:
        with_beta = {v - side for v in multiplied if side <= v < side + PARTNER}
        if not portable:
            return of.window(store, pages, with_beta)
        channels = channels_needed(plan.terms, declared, side) | {
            product_channel(low - side, high - side)
            for low, high in map(sorted, products)
            if side <= low and high < side + PARTNER
        }
        return of.window(store.extract(of.cohort, channels, pages, with_beta), pages, with_beta)

    def cut(pages: range, portable: bool) -> Piece:
        piece = Piece(window(meters, 0, pages, portable), [within(s, pages) for s in segments])
        if partner and partners:
            later = window(partners, PARTNER, partner_pages(partner, pages), portable)
            rows = np.array([partners.row_of[partner.meters[meter]] for meter in meters.names])
            column, columns = partner.lag % PAGE_SLOTS, len(pages) * PAGE_SLOTS
            piece.partner = Overlay(later, rows, column, columns, partner.lag)
        piece.series = [
            series_factor(store, name, piece.window, with_beta=SERIES + index in multiplied)
            for index, name in enumerate(plan.series)
        ]
        return piece

    return cut


def partner_pages(partner: Partner, pages: range) -> range:
    shift, column = divmod(partner.lag, PAGE_SLOTS)
    return range(pages.start + shift, pages.stop + shift + bool(column))


def series_pieces(
    store: Store, plan: Plan, selection: Selection
) -> Iterator[tuple[Factor, Integers]]:
    """A secret series as windows of one row, each with the groups of its cells."""
    name, segments = selection.cohort, read_segments(selection.segments, plan.groups)
    blocks = secret_blocks(store, name, range(PAGE_LIMIT), with_beta=False)
    stored = np.unique(np.array([block.page for block in blocks], np.int64))
    for pages in page_ranges(stored, [segments], 1):
        window = Window(store, name, {name: 0}, {}, pages, set())
        groups = groups_at(segments, window.slots)[np.newaxis]
        yield series_factor(store, name, window, with_beta=False), groups


def series_factor(store: Store, name: str, own: Window, *, with_beta: bool) -> Factor:
    blocks = secret_blocks(store, name, own.pages, with_beta=with_beta)
    keys = later_keys(store, {block.seed for block in blocks})
    window = Window(own.store, name, {name: 0}, {}, own.pages, set(), keys)
    sheet = Readings(window, blocks)
    overlay = Overlay(window, np.zeros(own.shape[0], np.int64), 0, len(own.slots))
    return Factor(overlay, SERIES_CHANNEL, sheet, is_series=True)


def touched_pages(stored: Integers, segments: Sequence[Records]) -> Integers:
    touched = np.zeros(len(stored), np.bool_)
    for each in segments:
        starts = np.searchsorted(each["first"], (stored + 1) * PAGE_SLOTS)
        touched |= starts > np.searchsorted(ends(each), stored * PAGE_SLOTS, "right")
    return stored[touched]


def page_ranges(stored: Integers, segments: Sequence[Records], rows: int) -> Iterator[range]:
    """Ranges that cover the stored pages which the segments touch, and no others."""
    pages = touched_pages(stored, segments)
    longest = max(1, CELLS_PER_WINDOW // (max(rows, 1) * PAGE_SLOTS))
    for stretch in np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1):
        for first in stretch[::longest].tolist():
            yield range(first, min(first + longest, int(stretch[-1]) + 1))


def within(segments: Records, pages: range) -> Records:
    first = np.searchsorted(ends(segments), pages.start * PAGE_SLOTS, "right")
    return segments[first : np.searchsorted(segments["first"], pages.stop * PAGE_SLOTS)]
