"""Adds a window's cells to one term of a plan, and notes which labels went in."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.factors import Factor
from hushmeter_cloud.window import Flags, Folded
from hushmeter_core import words
from hushmeter_core.channels import channel_name
from hushmeter_core.errors import DegreeError
from hushmeter_core.plan import Labels
from hushmeter_core.runs import Integers, Records, coalesce, run_type
from hushmeter_core.words import Words

_RUN_KEYS = ("meter", "seed", "revision")


class TermSum:
    """One selection's share of a term. Without a `total` it only notes labels."""

    def __init__(self, total: Accumulator | None) -> None:
        self._total = total
        self._runs: dict[tuple[tuple[int, ...], ...], list[Records]] = defaultdict(list)

    def add(
        self, factors: Sequence[Factor], cells: Flags, groups: Integers, slots: Integers
    ) -> None:
        if len(factors) == 2:
            left, right = factors
            lean = cells & ~(left.has_beta & right.has_beta)
            if lean.any():
                self.add([_declared_product(left, right, lean)], lean, groups, slots)
                cells = cells & ~lean
        if not cells.any():
            return
        self._note(factors, cells, slots)
        if self._total is None or not factors:
            return
        if len(factors) == 2:
            _add_products(self._total, factors[0], factors[1], cells, groups)
        elif isinstance(folded := factors[0].sheet, Folded):
            columns = cells.any(axis=0)
            self._total.add(groups[0, columns], folded.sums(cells)[columns])
        else:
            self._total.add(groups[cells], factors[0].a(cells))

    def labels(self) -> list[Labels]:
        found = []
        for (channels, lags), parts in self._runs.items():
            runs = np.concatenate(parts)
            ordered = runs[np.argsort(runs["meter"], kind="stable")]
            found.append(Labels(channels, lags, coalesce(ordered, _RUN_KEYS).tobytes()))
        return found

    def _note(self, factors: Sequence[Factor], cells: Flags, slots: Integers) -> None:
        labels = [
            (factor.overlay.view(factor.sheet.seed), factor.overlay.view(factor.sheet.revision))
            for factor in factors
        ]
        continues = np.zeros((cells.shape[0], cells.shape[1] + 1), np.bool_)
        continues[:, 1:-1] = cells[:, 1:] & cells[:, :-1]
        for array in (array for label in labels for array in label):
            continues[:, 1:-1] &= array[:, 1:] == array[:, :-1]
        starts = rows, firsts = np.nonzero(cells & ~continues[:, :-1])
        lasts = np.nonzero(cells & ~continues[:, 1:])[1]
        runs = np.zeros(len(rows), run_type(len(factors)))
        runs["meter"], runs["first"], runs["count"] = rows, slots[firsts], lasts - firsts + 1
        for position, (seeds, revisions) in enumerate(labels):
            runs["seed"][:, position] = seeds[starts]
            runs["revision"][:, position] = revisions[starts]
        channels = tuple(factor.channel for factor in factors)
        self._runs[channels, tuple(factor.overlay.lag for factor in factors)].append(runs)


def _add_products(
    total: Accumulator, left: Factor, right: Factor, cells: Flags, groups: Integers
) -> None:
    """m m' - b b' = a a' + a' b + a b', and beta^a' encrypts a' b."""
    left_a, right_a = left.a(cells), right.a(cells)
    total.add(groups[cells], words.multiply(left_a, right_a))
    if left is right:
        _add_powers(total, left, cells, groups, words.add(left_a, left_a))
    else:
        _add_powers(total, left, cells, groups, right_a)
        _add_powers(total, right, cells, groups, left_a)


def _add_powers(
    total: Accumulator, base: Factor, cells: Flags, groups: Integers, exponents: Words
) -> None:
    if base.is_series:
        # A slot's beta serves every meter, so one power does for all those of a group.
        rows, columns = np.nonzero(cells)
        places = groups[cells] * cells.shape[1] + columns
        _, firsts, ranks = np.unique(places, return_index=True, return_inverse=True)
        cells = np.zeros_like(cells)
        cells[rows[firsts], columns[firsts]] = True
        exponents = words.group_totals(exponents, ranks, len(firsts))[np.argsort(firsts)]
    total.add_powers(groups[cells], base.beta(cells), exponents)


def _declared_product(left: Factor, right: Factor, lean: Flags) -> Factor:
    window = left.overlay.window
    if left.overlay is not right.overlay:
        what, instead = (
            ("a secret series", "join it with totals, or use a public series")
            if right.is_series
            else ("other readings", "join totals with itself")
        )
        raise DegreeError(
            f"the query multiplies lean readings by {what}, which takes the full profile: {instead}"
        )
    product = left.declared_product(right)
    if (lean & ~product.present).any():
        name = channel_name(product.channel, window.store.channels())
        raise DegreeError(
            f"cohort {window.cohort} has lean readings that were sent without the product {name}: "
            "ask for sums and squares of single channels, or over totals; or collect in the full "
            f"profile, or import with --product '{name}'"
        )
    return product
