"""Says what an answer leaves out, and why."""

from collections.abc import Collection

from hushmeter.answers import Answer
from hushmeter.result import Withholding
from hushmeter_core.answer import Reason
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.channels import channel_name, smallest_cohort

ABSENT = (
    "the cloud has their totals and not the single readings. A gateway with `--forward totals` "
    "sends none, nor does a chain of relaying meters, and an erased meter's are gone, so select "
    "from totals; otherwise run `hushmeter gateway resend`"
)


def withholdings(
    answer: Answer,
    catalogue: Catalogue,
    degree: int,
    channels: Collection[int],
    *,
    compares: bool = False,
) -> list[Withholding]:
    minimum = smallest_cohort(catalogue.min_cohort, degree)
    thin = f"fewer than {minimum} meters of the cohort reported in those slots"
    if degree > 1:
        terms = "Squares" if degree == 2 else f"Terms of degree {degree}"
        terms = "These extremes or filtered sums" if compares else terms
        thin += f". {terms} need that many; a query without them needs {catalogue.min_cohort}"
    explanations = {
        Reason.THIN: thin,
        Reason.OPEN: "their slots have not closed yet. Ask again later",
        Reason.LATE: f"they came after their slot had closed, and join in batches of {minimum}",
        Reason.CORRECTED: (
            f"they are corrections, which join in batches of {minimum} for a cohort and slot. "
            "Until then the earlier values count"
        ),
        Reason.UNEVEN: (
            "in those slots the channels were reported by different meters. Sum each on its own"
        ),
        Reason.ABSENT: ABSENT,
    }
    return [
        Withholding(
            channel_name(channel, catalogue.channels),
            reason.value,
            sum(by_cohort.values()),
            tuple(sorted(by_cohort)),
            explanations[reason],
        )
        for (channel, reason), by_cohort in sorted(answer.withheld.items())
        if channel in channels
    ]
