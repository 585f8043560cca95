"""Puts requests, and what their answers withheld, into words for the audit log."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hushmeter_core.answer import Reason
from hushmeter_core.billing import (
    Assignment,
    BillPage,
    BillRequest,
    ClosePeriod,
    Customers,
    DefinePeriod,
    PeriodChange,
)
from hushmeter_core.channels import Channel, channel_name
from hushmeter_core.deployment import Deployment
from hushmeter_core.lattice.wire import Lifted, Upload, Wanted
from hushmeter_core.plan import DERIVED, Plan, Term
from hushmeter_core.privacy import as_epsilon
from hushmeter_core.runs import SEGMENT
from hushmeter_core.series import SeriesAddition
from hushmeter_core.variables import Names

_NAMED = 8
_YEAR_9999 = 253_370_764_800


def of_plan(deployment: Deployment, channels: Sequence[Channel], plan: Plan) -> str:
    """The plan may be one that is about to be refused as malformed."""
    names = Names(plan, channels)

    def term(each: Term) -> str:
        others = names.others(each)[:_NAMED]
        where = f" where {' and '.join(others)}" if others else ""
        powers = [
            f"{names.variable(v)}^{power}" if power > 2 else "*".join([names.variable(v)] * power)
            for v, power in Counter(each.factors).items()
        ]
        more = "*..." * (len(powers) > _NAMED)
        return f"{each.reduce}({'*'.join(powers[:_NAMED])}{more}{where})"

    # Extremes come first, and every threshold is listed, so that no crowd of sums hides one.
    terms = sorted((each for each in plan.terms if each.factors), key=lambda t: t.reduce == "sum")
    extremes = len({term(each) for each in terms if each.reduce != "sum"})
    sums = _some(list(dict.fromkeys(map(term, terms))), max(_NAMED, extremes))
    tests = [n for n, each in enumerate(plan.derived, DERIVED) if each.at_least is not None]
    cohorts = _some(list(dict.fromkeys(selection.cohort for selection in plan.selections)))
    words = [f"{sums or 'counts'} of {plan.source} in {cohorts or 'no cohort'}"]
    if tests:
        words.append(f"thresholds {', '.join(names.variable(n).strip('[]') for n in tests)}")
    if meters := [meter for each in plan.selections for meter in each.by_meter or ()]:
        words.append(f"meters {_some(meters)}")
    words += [_span(deployment, plan), _counted(plan.groups, "group")]
    words += ["paired readings"] * any(selection.partner for selection in plan.selections)
    words += ["secret weights"] * bool(plan.weighting) + ["dry run"] * plan.dry
    if plan.lattice:
        words.append(f"lattice of degree {plan.lattice.degree}")
    if opening := plan.opening:
        recipient = f", recipient {opening.recipient.name}" if opening.recipient else ""
        words.append(f"opening {opening.way}{recipient}")
    if plan.spending:
        words.append(f"epsilon {as_epsilon(plan.spending.epsilon)}")
    return "; ".join(filter(None, words))


def of_withheld(channels: Sequence[Channel], counts: Mapping[tuple[int, Reason], int]) -> str:
    return _withheld(
        f"{count:,} {channel_name(channel, channels)} {reason}"
        for (channel, reason), count in sorted(counts.items())
    )


class WantedCount:
    """Of all an answer's portions, which are not kept."""

    def __init__(self) -> None:
        self._keys = self._blocks = 0

    def add(self, wanted: Wanted) -> None:
        self._keys += len(wanted.keys)
        self._blocks += sum(len(block.numbers) for block in wanted.blocks)

    def summary(self) -> str:
        return f"put off for {_counted(self._keys, 'key')} and {_counted(self._blocks, 'block')}"


def of_upload(upload: Upload) -> str:
    keys = sorted({each.key.hex() for each in upload.keys} | {m.key.hex() for m in upload.masks})
    sent = f"{_counted(len(upload.keys), 'key')}, masks of {_counted(len(upload.masks), 'block')}"
    return f"{sent}; under {_some(keys) or 'no key'}"


def of_lifted(lifted: Lifted) -> str:
    return f"lifted {_counted(lifted.blocks, 'block')}"


def of_seeds(seeds: Sequence[bytes]) -> str:
    return f"{_counted(len(seeds), 'sealed seed')}: {_some([seed.hex() for seed in seeds])}"


def of_bill_request(request: BillRequest) -> str:
    words = [f"{request.period} for {_customers(request.customers)}"]
    words += [f"tariff {request.tariff}"] * bool(request.tariff)
    words += [f"after {request.after}"] * bool(request.after) + ["dry run"] * request.dry_run
    return "; ".join(words)


def of_bills(page: BillPage) -> str:
    given = [bill.meter for bill in page.bills if bill.sums]
    obstacles = Counter(bill.obstacle for bill in page.bills if bill.obstacle)
    words = [_counted(len(given), "bill") + (f" ({given[0]} to {given[-1]})" if given else "")]
    words.append(_withheld(f"{count:,} {cause}" for cause, count in obstacles.items()))
    return "; ".join(filter(None, words))


def of_addition(addition: SeriesAddition) -> str:
    values = _counted(len(addition.content.slots) // 4, "value")
    return f"add {values} to {addition.series.name}, {addition.series.describe()}"


def of_period_change(request: PeriodChange) -> str:
    change = request.change
    if isinstance(change, DefinePeriod):
        return f"define {change.name}, {change.first_day} to {change.last_day}"
    if isinstance(change, ClosePeriod):
        coverage = f" at {change.min_coverage}% coverage" if change.min_coverage else ""
        return f"close {change.name}{coverage}"
    return f"remove {change.name}"


def of_assignment(assignment: Assignment) -> str:
    return f"{assignment.tariff} to {_customers(assignment.customers)}"


def _span(deployment: Deployment, plan: Plan) -> str:
    packed = b"".join(
        data[: len(data) - len(data) % SEGMENT.itemsize]
        for each in plan.selections
        for data in (each.segments, *(each.by_meter or {}).values())
    )
    if not packed:
        return ""
    segments = np.frombuffer(packed, SEGMENT)
    firsts, latest = segments["first"].astype(np.int64), _YEAR_9999 // deployment.interval
    first, last = int(firsts.min()), int((firsts + segments["count"]).max()) - 1
    times = (deployment.time_of(max(min(slot, latest), 0)) for slot in (first, last))
    return " to ".join(map(str, times))


def _customers(customers: Customers) -> str:
    kinds = (("meters", customers.meters), ("cohorts", customers.cohorts))
    return " and ".join(f"{kind} {_some(names)}" for kind, names in kinds if names) or "all meters"


def _withheld(items: Iterable[str]) -> str:
    text = ", ".join(items)
    return text and f"withheld {text}"


def _some(names: Sequence[str], most: int = _NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
