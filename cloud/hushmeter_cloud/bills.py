"""Answers a billing request, a page of meters at a time.

Under the standard policy a bill is stored before it leaves, and from then on only read: computed
again after a late reading or on a second tariff, the difference would show single readings.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from msgspec.structs import replace

from hushmeter_cloud.bill_engines import BillEngine, OpenHelper, bill_engine
from hushmeter_cloud.bill_guard import revealing_bills
from hushmeter_cloud.bill_inputs import Ciphertexts, Tariff, is_dropped, read_meters, read_tariff
from hushmeter_cloud.bill_records import (
    assign_tariff,
    assigned_tariff,
    count_bills,
    issued_bill,
    store_bill,
    store_period,
)
from hushmeter_cloud.bill_rules import Rules
from hushmeter_cloud.customers import require_known, select
from hushmeter_cloud.periods import find_period
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.series import require_series
from hushmeter_cloud.store import Store
from hushmeter_core import words
from hushmeter_core.billing import (
    BILLED_CHANNEL,
    Bill,
    BillPage,
    BillRequest,
    BillSums,
    Obstacle,
    Period,
)
from hushmeter_core.errors import InputError

_READINGS_PER_PAGE = 1 << 17
_BETA_BYTES_PER_PAGE = 48 << 20


@dataclass(frozen=True)
class _Account:
    meter: str
    cohort: str
    tariff: str | None
    issued: Bill | None


@dataclass(frozen=True)
class _Standing:
    """All that another request could change, and that a page of bills depends on."""

    period: Period
    accounts: list[_Account]
    more: bool
    bills: int  # of the period, where the guard goes by other meters' too


@dataclass(frozen=True)
class _Draft:
    """In `page` only the bills that were issued before have their sums."""

    page: BillPage
    due: dict[str, tuple[Ciphertexts, Tariff]]


def answer_bills(
    store: Store, policy: Policy, request: BillRequest, open_helper: OpenHelper
) -> BillPage:
    """The sums are worked out with no lock held, and again if another request came between.

    Nothing is stored until the whole page is ready to leave, so a helper that fails issues none.
    """
    engine = bill_engine(store.deployment, request, open_helper)
    while True:
        with store.transaction(write=False):
            standing = _standing(store, policy, request)
            draft = _draft(store, policy, request, standing, engine)
        sums = engine.work_out(draft.page.channel, list(draft.due.values()))
        fresh = dict(zip(draft.due, sums, strict=True))
        issued = {bill.meter: bill.sums for bill in draft.page.bills if bill.sums}
        page = _with_sums(draft.page, engine.hand_out(fresh, issued))
        if request.dry_run:
            return page
        with store.transaction(write=True):
            if _standing(store, policy, request) == standing:
                _issue(store, standing, _with_sums(draft.page, fresh))
                return page


def _with_sums(page: BillPage, sums: Mapping[str, BillSums]) -> BillPage:
    return replace(page, bills=[replace(bill, sums=sums.get(bill.meter)) for bill in page.bills])


def _standing(store: Store, policy: Policy, request: BillRequest) -> _Standing:
    period = find_period(store, policy, request.period)
    if not request.after:
        require_known(store, request.customers)
    readings = min(_READINGS_PER_PAGE, _BETA_BYTES_PER_PAGE // store.deployment.public.width)
    size = max(1, readings // max(period.slots, 128))
    accounts = [
        _Account(
            meter,
            cohort,
            assigned_tariff(store, meter),
            None if policy.is_open else issued_bill(store, period, meter),
        )
        for meter, cohort in select(
            store, request.customers, request.after, size + 1, period.end - 1
        ).items()
    ]
    bills = count_bills(store, period) if policy.guard_bills else 0
    return _Standing(period, accounts[:size], len(accounts) > size, bills)


def _draft(
    store: Store, policy: Policy, request: BillRequest, standing: _Standing, engine: BillEngine
) -> _Draft:
    period = standing.period
    channel = next(channel for channel in store.channels() if channel.id == BILLED_CHANNEL)
    rules = Rules(store, policy, period)
    if is_dropped(store, period) and not count_bills(store, period):
        raise InputError(
            f"the cloud's retention has dropped days of {period.name}, so it cannot be billed: "
            "`hushmeter store status` shows the first day that is kept"
        )
    if request.tariff:
        require_series(store, request.tariff)

    @cache
    def tariff_named(name: str) -> Tariff:
        series = require_series(store, name)
        words.require_spare_bits(period.slots * channel.magnitude * series.magnitude)
        return read_tariff(store, series, period)

    bills: dict[str, Bill] = {}
    due: dict[str, tuple[Ciphertexts, Tariff]] = {}
    cohorts = {account.meter: account.cohort for account in standing.accounts if not account.issued}
    inputs = read_meters(store, cohorts, period, with_beta=False)
    for account in standing.accounts:
        meter, cohort = account.meter, account.cohort
        if account.issued and account.issued.sums:
            bills[meter] = account.issued
            continue
        name = (policy.is_open and request.tariff) or account.tariff or request.tariff
        tariff = tariff_named(name) if name else None
        readings = inputs[meter]
        obstacle = rules.obstacle(meter, cohort, readings, tariff)
        bills[meter] = Bill(meter, cohort, name, len(readings.slots), None, *(obstacle or ()))
        if tariff and not obstacle:
            due[meter] = (readings, tariff)
    if policy.guard_bills:
        for meter in revealing_bills(store, policy, period, cohorts, {m: inputs[m] for m in due}):
            bills[meter] = replace(bills[meter], obstacle=Obstacle.REVEALING)
            del due[meter]
    if request.dry_run:
        due.clear()
    whole = {m: cohorts[m] for m, (_, tariff) in due.items() if engine.needs_betas(tariff)}
    for meter, readings in read_meters(store, whole, period, with_beta=True).items():
        due[meter] = (readings, due[meter][1])
    names = sorted({bill.tariff for bill in bills.values() if bill.tariff})
    page = BillPage(
        period,
        rules.min_readings,
        not policy.is_open,
        channel,
        [require_series(store, name) for name in names],
        list(bills.values()),
        standing.accounts[-1].meter if standing.more else None,
    )
    return _Draft(page, due)


def _issue(store: Store, standing: _Standing, page: BillPage) -> None:
    """A tariff is assigned only with a bill, so a run that fails leaves nothing behind."""
    fresh = [
        (account, bill)
        for account, bill in zip(standing.accounts, page.bills, strict=True)
        if bill.sums and not account.issued
    ]
    for account, bill in fresh:
        if bill.tariff and not account.tariff:
            assign_tariff(store, bill.meter, bill.tariff)
        if page.frozen:
            store_bill(store, page.period, bill)
    if fresh and page.frozen:
        store_period(store, page.period)
