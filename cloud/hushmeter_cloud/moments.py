"""Works out the moments of some days."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from itertools import pairwise

import numpy as np

from hushmeter_cloud.accumulator import Products, accumulators
from hushmeter_cloud.digest_format import Moment, common_terms
from hushmeter_cloud.pieces import Meters, Piece, page_ranges
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.products import add_powers
from hushmeter_cloud.store import Store
from hushmeter_cloud.survey import survey
from hushmeter_cloud.terms import LackingProductError, shares_of
from hushmeter_core.deployment import Deployment
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.runs import SEGMENT

Day = tuple[int, int]  # its first slot, and the next day's


def days_meeting(deployment: Deployment, first: int, end: int) -> list[Day]:
    """The days of the deployment's zone that have any of these slots."""
    edges: list[int] = []
    date = deployment.time_of(first).date()
    while not edges or edges[-1] < end:
        midnight = datetime.combine(date, time(), deployment.zone).timestamp()
        edges.append(max(0, -int(-midnight // deployment.interval)))
        date += timedelta(days=1)
    return [day for day in pairwise(edges) if day[0] < day[1]]


def moments_of(store: Store, policy: Policy, meters: Meters, days: Sequence[Day]) -> list[Moment]:
    """`days` ascend. A product that lean readings lack is left out of one day; several raise."""
    keys, channels = store.deployment.labhe_keys, [channel.id for channel in store.channels()]
    terms = [term for term in common_terms("readings", 2, channels) if len(term.factors) == 2]
    totals = dict(zip(terms, accumulators(keys, len(days), [2] * len(terms)), strict=True))
    segments = np.array([(day[0], day[1] - day[0], n) for n, day in enumerate(days)], SEGMENT)
    stored = np.array(store.pages(meters.cohort), np.int64)
    for pages in page_ranges(stored, [segments], len(meters.names)):
        piece = Piece(meters.window(store, pages, set(channels)), [segments])
        terms, groups, shares = list(totals), piece.groups(), {}
        found = survey(policy, "readings", 2, terms, piece, groups >= 0)
        for number, term in enumerate(terms):
            try:
                shares[term] = shares_of(term, found, number)
            except LackingProductError:
                if len(days) > 1:
                    raise
                del totals[term]
        add_powers(list(shares), list(shares.values()), [totals[t] for t in shares], groups)
    products = {term: total.partial().products for term, total in totals.items()}
    return [
        Moment([(term, _packed(keys, each, day)) for term, each in products.items()])
        for day in range(len(days))
    ]


def _packed(keys: Sequence[PublicKey], products: Products, day: int) -> dict[int, bytes]:
    return {key: keys[key].pack(by_day[day]) for key, by_day in products.items() if day in by_day}
