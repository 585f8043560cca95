"""Finds the cells of a piece that each term may cover, and counts what the policy withholds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hushmeter_cloud.admission import admit, rows_with_all
from hushmeter_cloud.factors import Factor, Overlay
from hushmeter_cloud.pieces import Piece, channels_needed
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.window import Flags, Folded
from hushmeter_core.answer import Reason
from hushmeter_core.plan import PARTNER, SERIES, Source, Term, is_series
from hushmeter_core.runs import Integers

Tally = Counter[tuple[int, Reason]]  # withheld readings, by channel


@dataclass
class Survey:
    """`cells` and `uneven` have an element for each term. Counts are by slot."""

    factors: dict[int, Factor] = field(default_factory=dict)
    folds: dict[int, Folded] = field(default_factory=dict)
    cells: list[Flags] = field(default_factory=list)
    uneven: list[Integers] = field(default_factory=list)
    withheld: list[tuple[int, Reason, Integers]] = field(default_factory=list)


def survey(
    policy: Policy,
    source: Source,
    degree: int,
    terms: Sequence[Term],
    piece: Piece,
    selected: Flags,
) -> Survey:
    declared = [channel.id for channel in piece.window.store.channels()]
    sides = {0: Overlay(piece.window)} | ({PARTNER: piece.partner} if piece.partner else {})
    found, admitted = Survey(dict(enumerate(piece.series, SERIES))), {}
    for side, overlay in sides.items():
        under = np.zeros(overlay.window.shape, np.bool_)
        under[overlay.locate(selected)] = True
        for channel in channels_needed(terms, declared, side):
            admission = admit(policy, source, degree, overlay.window, channel)
            found.factors[side + channel] = Factor(overlay, channel, admission.sheet)
            found.folds[side + channel] = admission.folds
            admitted[side + channel] = overlay.view(admission.cells) & selected
            found.withheld += [(channel, *each) for each in admission.count_withheld(under)]
    for term in terms:
        cells, uneven = selected, np.zeros(selected.shape[1], np.int64)
        for side in sides:
            over = [admitted[v] for v in term.over if side <= v < side + PARTNER]
            if len(over) > 1:
                having, refused = rows_with_all(policy, over)
                uneven += refused.sum(axis=0)
            else:
                having = np.logical_or.reduce(over or [admitted[side + c] for c in declared])
            cells = cells & having
        for variable in filter(is_series, term.factors):
            cells = cells & found.factors[variable].present
        found.cells.append(cells)
        found.uneven.append(uneven)
    return found


def tally(
    withheld: Iterable[tuple[int, Reason, Integers]], uneven: Iterable[tuple[Term, Integers]]
) -> Tally:
    """Several terms may lose the same readings as uneven, so a slot counts its largest loss."""
    counts = Tally()
    for channel, reason, by_slot in withheld:
        counts[channel, reason] += int(by_slot.sum())
    largest: dict[int, Integers] = {}
    for term, by_slot in uneven:
        if by_slot.any():
            largest[term.over[0]] = np.maximum(largest.get(term.over[0], by_slot), by_slot)
    for variable, by_slot in largest.items():
        counts[variable % PARTNER, Reason.UNEVEN] += int(by_slot.sum())
    return counts
