"""Says why meters have no bill, and what to do about it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hushmeter.result import Withholding
from hushmeter_core.billing import MIN_PERIOD_DAYS, Bill, BillPage, Obstacle
from hushmeter_core.deployment import Deployment

_EXPLANATIONS = {
    Obstacle.NO_TARIFF: "no tariff is assigned. Name one with --tariff",
    Obstacle.NO_READINGS: "the cloud has no kwh reading in {period}. Check the period, or import "
    "its readings. Those that were erased, or came in a relaying chain, cannot be billed",
    Obstacle.TOTALS_ONLY: "a bill needs single readings, and under `--forward totals` they never "
    "leave the gateway. Query `totals` for a cohort's cost; for bills, collect with "
    "`--forward all`",
    Obstacle.LEAN: "the secret tariff {tariff} needs a product of ciphertexts, and readings in "
    "{period} are lean. Register the prices as a public series and bill on that (`hushmeter "
    "series assign` moves a meter), or collect in the full profile",
    Obstacle.UNFINISHED: "{period} has not ended: nothing has come for its last slot, {last}, or "
    "later. Wait or import the rest; if no more will come, the operator runs `hushmeter period "
    "close {period}`",
    Obstacle.TOO_FEW: "a bill needs {needed:,} of the {slots:,} readings of {period}. Import the "
    "missing ones, or let the operator accept fewer, down to about {days} days' worth, with "
    "`hushmeter period close {period} --min-coverage PERCENT`",
    Obstacle.UNPRICED: "tariff {tariff} has no price for some readings, the first at {when}. Add "
    "the prices with `hushmeter series add {tariff} FILE`",
    Obstacle.SPIKED: "on tariff {tariff} the price at {when} stands out more than all others "
    "together, so the bill would give away that reading. Use a tariff whose special prices last "
    "two slots or more",
    Obstacle.REVEALING: "with this bill, the cohort's bills less its total for {period} would be "
    "a few readings, such as a late one. If different people hold the billing and the statistics "
    "role, the operator can run `hushmeter policy set --no-guard-bills`",
    Obstacle.INCONSISTENT: "the bill decrypts to more than the ranges allow, so a ciphertext, "
    "label or seed in it is wrong. Check the meter, and provision it again",
}


@dataclass(frozen=True, kw_only=True)
class WithheldBills(Withholding):
    meters: tuple[str, ...]

    def __str__(self) -> str:
        named = ", ".join(self.meters[:5]) + (", ..." if len(self.meters) > 5 else "")
        count = f"{len(self.meters):,} bill{'s' if len(self.meters) > 1 else ''}"
        return f"withheld {count} ({named}): {self.explanation}"


def explain(deployment: Deployment, page: BillPage, bills: Sequence[Bill]) -> list[Withholding]:
    """One entry for each obstacle, and for each tariff where that is the cause."""
    groups: dict[tuple[Obstacle, str | None], list[Bill]] = defaultdict(list)
    for bill in bills:
        if bill.obstacle:
            by_tariff = "{tariff}" in _EXPLANATIONS[bill.obstacle]
            groups[bill.obstacle, bill.tariff if by_tariff else None].append(bill)
    entries: list[Withholding] = []
    for (obstacle, tariff), own in groups.items():
        explanation = _EXPLANATIONS[obstacle].format(
            period=page.period.name,
            tariff=tariff,
            slots=page.period.slots,
            needed=page.min_readings,
            days=MIN_PERIOD_DAYS,
            last=deployment.time_of(page.period.end - 1),
            when=deployment.time_of(min(bill.slot or 0 for bill in own)),
        )
        entries.append(
            WithheldBills(
                page.channel.name,
                obstacle.value,
                sum(bill.readings for bill in own),
                tuple(sorted({bill.cohort for bill in own})),
                explanation,
                meters=tuple(bill.meter for bill in own),
            )
        )
    return entries
