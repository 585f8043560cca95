"""Adds a piece's cells to a plan's terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.factors import Factor, Share
from hushmeter_cloud.labels import labels_of
from hushmeter_cloud.pieces import Piece
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.products import add_powers
from hushmeter_cloud.survey import Survey, Tally, survey, tally
from hushmeter_cloud.window import Flags, Folded
from hushmeter_core import words
from hushmeter_core.answer import Labels
from hushmeter_core.channels import channel_name
from hushmeter_core.errors import DegreeError
from hushmeter_core.plan import Plan, Term
from hushmeter_core.runs import Integers


class LackingProductError(DegreeError):
    slots: Flags


@dataclass
class Found:
    """For each term the labels that went in, and what was withheld."""

    labels: list[list[Labels]]
    withheld: Tally


def add_piece(policy: Policy, plan: Plan, piece: Piece, totals: Sequence[Accumulator]) -> Found:
    groups = piece.groups()
    found = survey(policy, plan.source, plan.degree, plan.terms, piece, groups >= 0)
    shares = [shares_of(term, found, n) for n, term in enumerate(plan.terms)]
    if not plan.dry:
        for term_shares, total in zip(shares, totals, strict=True):
            for share in term_shares:
                add_plain(total, share, groups)
        add_powers(plan.terms, shares, totals, groups)
    return Found(
        [[labels_of(*share, piece.window.slots) for share in each] for each in shares],
        tally(found.withheld, zip(plan.terms, found.uneven, strict=True)),
    )


def shares_of(term: Term, found: Survey, number: int) -> list[Share]:
    """A product is of two ciphertexts where both are full, and elsewhere a lean meter's own."""
    factors, cells = [found.factors[v] for v in sorted(term.factors)], found.cells[number]
    shares = [(factors, cells)]
    if len(factors) == 2:
        left, right = factors
        if (lean := cells & ~(left.has_beta & right.has_beta)).any():
            shares = [(factors, cells & ~lean), ([_declared_product(left, right, lean)], lean)]
    return [share for share in shares if share[1].any()]


def add_plain(total: Accumulator, share: Share, groups: Integers) -> None:
    """All of a linear sum. Of m m' - b b' = a a' + a' b + a b', the first part."""
    factors, cells = share
    if len(factors) == 2:
        total.add(groups[cells], words.multiply(factors[0].a(cells), factors[1].a(cells)))
    elif factors and isinstance(folded := factors[0].sheet, Folded):
        columns = cells.any(axis=0)
        total.add(groups[0, columns], folded.sums(cells)[columns])
    elif factors:
        total.add(groups[cells], factors[0].a(cells))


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
        error = LackingProductError(
            f"cohort {window.cohort} has lean readings that were sent without the product {name}: "
            "ask for sums and squares of single channels, or over totals; or collect in the full "
            f"profile, or import with --product '{name}'"
        )
        error.slots = np.logical_or.reduce(lean & ~product.present)
        raise error
    return product
