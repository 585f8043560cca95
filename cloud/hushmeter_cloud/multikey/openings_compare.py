"""Gives each home of a cohort its own total, the cohort's and its rank, under its own key."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import reduce
from itertools import islice, permutations
from operator import add

import numpy as np

from hushmeter_cloud import audit_summaries
from hushmeter_cloud.multikey.evaluation import Evaluation
from hushmeter_cloud.multikey.home_keys import home_keys
from hushmeter_cloud.multikey.openings import gather
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_core.channels import Channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import InputError, PolicyError, QueryError
from hushmeter_core.multikey.bcp import Ciphertext
from hushmeter_core.multikey.calculator import Calculator
from hushmeter_core.multikey.comparison import MAX_RANKED_HOMES, ComparisonRequest, Standings
from hushmeter_core.multikey.opening import Delivery
from hushmeter_core.multikey.packing import pack
from hushmeter_core.multikey.protocols import key_prod, run_together
from hushmeter_core.multikey.slots import Value
from hushmeter_core.multikey.tasks import HelperLink
from hushmeter_core.permits import allowing_command
from hushmeter_core.plan import Plan, Selection, Term
from hushmeter_core.runs import SEGMENT

_YEARS = range(1971, 9999)


def compare(
    store: Store, policy: Policy, request: ComparisonRequest, helper: HelperLink
) -> Standings:
    """It covers the very readings that a sum of the whole cohort would."""
    group = store.deployment.parameters.group
    with store.transaction(write=False):
        channel = _channel(store, request.channel)
        ranked = _check(policy, request, channel)
        meters = sorted(set(store.seed_owners(request.cohort).values()))
        evaluation = Evaluation(store, policy, _plan(store, request, channel, meters), helper)
        (part,) = evaluation.parts()
        counts = evaluation.census.counts[0].tolist()
        readings = {meter: count for meter, count in zip(meters, counts, strict=True) if count}
        _check_size(policy, request, len(readings), ranked=ranked)
        sums = evaluation.sums()
        homes, keyless = home_keys(store, readings)
    delivery = Delivery({}, {meter: home.seed for meter, home in homes.items()})
    standings = Standings(
        request, channel, readings, ranked, part.withheld, policy.min_cohort, keyless, delivery
    )
    totals = gather(helper, [sums[place] for place in sorted(sums)], group.unowned)
    columns = [totals, [reduce(add, totals)] * len(totals)]
    if ranked:
        columns.append(_homes_below(helper, totals, standings.bounds[0]))
    packs = {
        meter: pack(group, [[value] for value in row], standings.bounds)
        for meter, row in zip(readings, zip(*columns, strict=True), strict=True)
        if meter in homes
    }
    exchanges = (key_prod(x, homes[meter].key) for meter, own in packs.items() for (x,) in own)
    switched = iter(run_together(helper, exchanges))
    for meter, own in packs.items():
        delivery.packs[meter] = [each.pack() for each in islice(switched, len(own))]
    return standings


def outcome_of(standings: Standings) -> str:
    """For the audit log."""
    withheld = {(each.channel, each.reason): each.readings for each in standings.withheld}
    words = [f"delivered to each home's key, {len(standings.delivery.packs):,} in all"]
    words += ["with ranks"] * standings.ranked
    words.append(audit_summaries.of_withheld([standings.channel], withheld))
    return "; ".join(filter(None, words))


def _homes_below(helper: HelperLink, totals: Sequence[Ciphertext], bound: int) -> list[Ciphertext]:
    """If a total is garbage, so is every count."""
    calculator, values = Calculator(helper), [Value.within(total, bound) for total in totals]
    leads = [own + other * -1 + -1 for own, other in permutations(values, 2)]
    wins = (bit.ciphertext for bit in calculator.not_negative(leads))
    faults = reduce(add, calculator.faults(), totals[0].key.plain(0))
    return [reduce(add, islice(wins, len(totals) - 1), faults) for _ in totals]


def _check(policy: Policy, request: ComparisonRequest, channel: Channel) -> bool:
    """Return whether the homes are ranked."""
    if policy.require_consent:
        raise PolicyError(
            "refused by the policy: nothing opens without the homes' consent, and a comparison "
            "asks for none. Give them the mean with `hushmeter query --joint`"
        )
    if policy.privacy:
        raise PolicyError(
            "refused under differential privacy: a comparison's mean and ranks are exact. Give "
            "the homes a noisy mean with `hushmeter query --to homes`"
        )
    permit = f"rank({channel.name})"
    allowed = policy.is_open or permit in policy.allowed
    if request.rank and not allowed:
        raise PolicyError(
            "refused by the standard policy: a rank compares a home with each neighbour. Leave "
            f"out --rank, or have the cloud's operator run `{allowing_command([permit])}`"
        )
    return allowed and request.rank is not False


def _check_size(policy: Policy, request: ComparisonRequest, homes: int, *, ranked: bool) -> None:
    if not homes:
        rule = f", in closed slots of {policy.min_cohort} meters or more" * (not policy.is_open)
        raise QueryError(
            f"the cloud has no single readings of {request}{rule}: choose another period or cohort"
        )
    if ranked and homes > MAX_RANKED_HOMES:
        raise QueryError(
            f"ranking compares every pair of homes, so it takes at most {MAX_RANKED_HOMES}, and "
            f"cohort {request.cohort} has {homes:,}: add --no-rank"
        )


def _channel(store: Store, name: str) -> Channel:
    channels = {channel.name: channel for channel in store.channels()}
    if name not in channels:
        raise InputError(f"there is no channel {name!r}: choose from {', '.join(channels)}")
    return channels[name]


def _plan(
    store: Store, request: ComparisonRequest, channel: Channel, meters: Sequence[str]
) -> Plan:
    """A group for each meter. No analyst may ask for that: these sums go to their homes alone."""
    if not meters:
        known = ", ".join(cohort.name for cohort in store.cohorts(with_meters=False)[:20])
        raise InputError(f"there is no cohort {request.cohort!r}: give --cohort one of {known}")
    first, last = request.first_day, request.last_day
    if not (first.year in _YEARS and last.year in _YEARS and first <= last):
        raise InputError(
            f"a period cannot run from {first} to {last}: give its first day, after 1970, and then "
            "its last"
        )
    start, end = (_first_slot(store.deployment, day) for day in (first, last + timedelta(1)))
    by_meter = {
        meter: np.array([(start, end - start, group)], SEGMENT).tobytes()
        for group, meter in enumerate(meters)
    }
    term = Term((channel.id,), (channel.id,))
    return Plan("readings", len(meters), [term], [Selection(request.cohort, by_meter=by_meter)])


def _first_slot(deployment: Deployment, day: date) -> int:
    midnight = datetime.combine(day, time(), deployment.zone)
    return -(-int(midnight.timestamp()) // deployment.interval)
