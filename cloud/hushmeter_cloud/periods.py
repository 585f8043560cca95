"""Billing periods: calendar months, and those that the operator defines.

Under the standard policy they never overlap. Two bills that shared slots would differ by the rest.
"""

import calendar
import re
from datetime import date, datetime, time, timedelta

from msgspec.structs import replace

from hushmeter_cloud.bill_records import count_bills, store_period, stored_periods
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_core.billing import (
    MAX_PERIOD_DAYS,
    MIN_PERIOD_DAYS,
    ClosePeriod,
    DefinePeriod,
    Period,
    PeriodChange,
    PeriodList,
)
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import InputError, PolicyError
from hushmeter_core.names import checked_name

_MONTH = re.compile(r"([0-9]{4})-(0[1-9]|1[0-2])")
_YEARS = range(1971, 9999)


def find_period(store: Store, policy: Policy, name: str) -> Period:
    """A month is stored when it is first billed, so that new rules for the zone cannot move it."""
    period = stored_periods(store).get(name) or _month(store.deployment, name)
    _check(store, policy, period)
    return period


def list_periods(store: Store) -> PeriodList:
    periods = sorted(stored_periods(store).values(), key=lambda period: period.first)
    return PeriodList([(period, count_bills(store, period)) for period in periods])


def change_period(store: Store, policy: Policy, request: PeriodChange) -> PeriodList:
    change = request.change
    with store.transaction(write=True):
        if isinstance(change, DefinePeriod):
            _define(store, policy, change)
        elif isinstance(change, ClosePeriod):
            period = find_period(store, policy, change.name)
            coverage = change.min_coverage or period.min_coverage
            store_period(store, replace(period, closed=True, min_coverage=coverage))
        else:
            _remove(store, change.name)
        return list_periods(store)


def _define(store: Store, policy: Policy, wanted: DefinePeriod) -> None:
    name = checked_name("period", wanted.name)
    if _MONTH.fullmatch(name):
        raise InputError(
            f"{name} names a calendar month, which needs no defining: use another name"
        )
    period = _from_days(store.deployment, name, wanted.first_day, wanted.last_day)
    known = stored_periods(store).get(name)
    if known is None:
        _check(store, policy, period)
        store_period(store, period)
    elif (known.first_day, known.last_day) != (period.first_day, period.last_day):
        raise InputError(f"there is a period {_described(known)} already: use another name")


def _remove(store: Store, name: str) -> None:
    period = stored_periods(store).get(name)
    if period is None:
        raise InputError(f"no period {name} is stored: `hushmeter period list` shows which are")
    if count_bills(store, period):
        raise PolicyError(f"period {name} stays for good, since bills were issued for it")
    store.db.execute("DELETE FROM periods WHERE name = ?", (name,))


def _check(store: Store, policy: Policy, period: Period) -> None:
    if policy.is_open:
        return
    if period.days < MIN_PERIOD_DAYS:
        raise PolicyError(
            f"refused by the standard policy: period {_described(period)} is so short that its "
            f"bills would show a load curve. Use {MIN_PERIOD_DAYS} days or more"
        )
    for other in stored_periods(store).values():
        if other.name != period.name and other.first < period.end and period.first < other.end:
            raise PolicyError(
                f"refused by the standard policy: period {_described(period)} overlaps "
                f"{_described(other)}, and no reading is billed twice. Bill that period, and let "
                "the operator define one for the other days with `hushmeter period add`"
            )


def _month(deployment: Deployment, name: str) -> Period:
    match = _MONTH.fullmatch(name)
    if not match or int(match[1]) not in _YEARS:
        raise InputError(
            f"there is no period {name!r}: write a month like 2013-03, or name one that "
            "`hushmeter period list` shows"
        )
    first_day = date(int(match[1]), int(match[2]), 1)
    days = calendar.monthrange(first_day.year, first_day.month)[1]
    return _from_days(deployment, name, first_day, first_day.replace(day=days))


def _from_days(deployment: Deployment, name: str, first_day: date, last_day: date) -> Period:
    if not (
        first_day.year in _YEARS
        and last_day.year in _YEARS
        and 0 <= (last_day - first_day).days < MAX_PERIOD_DAYS
    ):
        raise InputError(
            f"a period cannot run from {first_day} to {last_day}: give its first day and its "
            f"last, for 1 to {MAX_PERIOD_DAYS} days after 1970"
        )
    first, end = (_first_slot(deployment, day) for day in (first_day, last_day + timedelta(1)))
    return Period(name, first_day, last_day, first, end)


def _first_slot(deployment: Deployment, day: date) -> int:
    """A slot belongs to the day on which it starts, as in SQL."""
    midnight = int(datetime.combine(day, time(), deployment.zone).timestamp())
    return -(-midnight // deployment.interval)


def _described(period: Period) -> str:
    return f"{period.name} ({period.first_day} to {period.last_day})"
