"""A billing run: a row for every selected meter, billed or not."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from hushmeter.analyst import Analyst
from hushmeter.billing.decryption import bill_reader
from hushmeter.billing.withheld import explain
from hushmeter.result import Result, Withholding
from hushmeter_core.billing import Bill, BillPage, BillRequest, Customers, Obstacle
from hushmeter_core.errors import DegreeError, InconsistentError, InputError, PolicyError
from hushmeter_core.names import checked_name
from hushmeter_core.series import series_name

_COLUMNS = ["meter", "kwh", "amount", "coverage", "tariff", "period", "status", "reason", "cohort"]
_COVERAGE_DECIMALS = 4
# Waiting cures neither, so a run that meets nothing else is refused.
_REFUSALS = {Obstacle.TOTALS_ONLY.value: PolicyError, Obstacle.LEAN.value: DegreeError}


def bill_request(
    period: str,
    tariff: str | None,
    meters: str | Iterable[str] | None,
    cohorts: str | Iterable[str] | None,
    *,
    dry_run: bool,
) -> BillRequest:
    customers = Customers.named(
        *([n] if isinstance(n, str) else n or [] for n in (meters, cohorts))
    )
    if customers == Customers() and (meters, cohorts) != (None, None):
        raise InputError("the selection names no meter and no cohort: leave it out to bill all")
    name = None if tariff is None else series_name(tariff)
    return BillRequest(checked_name("period", period), name, customers, dry_run)


def run_bills(analyst: Analyst, request: BillRequest) -> Result:
    """One that breaks off loses nothing: run again, it gets the issued bills as they were."""
    reader = bill_reader(analyst)
    if opening := analyst.opening:
        request = replace(request, recipient=opening.recipient)
    rows: list[tuple[Any, ...]] = []
    unbilled: list[Bill] = []
    price_decimals = 0
    for page in analyst.billing_cloud.bills(request):
        tariffs = {series.name: series for series in page.tariffs}
        price_decimals = max([price_decimals, *(series.decimals for series in page.tariffs)])
        reader.start_page(page.bills, tariffs)
        for bill in page.bills:
            kwh = amount = None
            if bill.sums and bill.tariff:
                try:
                    kwh, amount = reader.decrypt(bill.sums, page.channel, tariffs[bill.tariff])
                except InconsistentError:
                    bill = replace(bill, sums=None, obstacle=Obstacle.INCONSISTENT)
            if bill.obstacle:
                unbilled.append(bill)
            rows.append((bill.meter, kwh, amount, *_particulars(page, bill)))
    withheld = explain(analyst.deployment, page, unbilled)
    if len(unbilled) == len(rows):
        _refuse_if_hopeless(withheld)
    decimals = (page.channel.decimals, page.channel.decimals + price_decimals, _COVERAGE_DECIMALS)
    types = ["VARCHAR", *(f"DECIMAL(38,{places})" for places in decimals), *["VARCHAR"] * 5]
    return Result(list(_COLUMNS), rows, withheld, types=types)


def _particulars(page: BillPage, bill: Bill) -> tuple[Any, ...]:
    if bill.sums:
        status = "issued" if page.frozen else "provisional"
    else:
        status = "withheld" if bill.obstacle else "ready"
    # Rounded down, so that 1 means that no reading is missing.
    share = bill.readings * 10**_COVERAGE_DECIMALS // page.period.slots
    coverage = Decimal(f"{share}e-{_COVERAGE_DECIMALS}")
    reason = bill.obstacle.value if bill.obstacle else None
    return coverage, bill.tariff, page.period.name, status, reason, bill.cohort


def _refuse_if_hopeless(withheld: list[Withholding]) -> None:
    causes = [entry for entry in withheld if entry.reason != Obstacle.NO_READINGS]
    if len(causes) == 1 and causes[0].reason in _REFUSALS:
        raise _REFUSALS[causes[0].reason](f"no meter can be billed: {causes[0].explanation}")
