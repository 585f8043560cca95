"""Which readings the disclosure policy lets a sum cover."""

from dataclasses import dataclass

import numpy as np

from hushmeter_cloud.policy import Policy
from hushmeter_cloud.window import Flags, Folded, Readings, Window
from hushmeter_core.answer import Reason
from hushmeter_core.channels import smallest_cohort
from hushmeter_core.plan import Source
from hushmeter_core.runs import Integers


@dataclass
class Admission:
    """One channel's cells that a sum may cover, and those that it may not, by reason."""

    sheet: Readings | Folded  # by the source; it holds the labels that count
    folds: Folded  # those that may stand in for the cells
    cells: Flags
    withheld: dict[Reason, Flags]
    kept_at_gateway: dict[Reason, Integers]  # counts by slot: the cloud knows no more of them

    def count_withheld(self, selected: Flags) -> list[tuple[Reason, Integers]]:
        """By slot, for each reason that has any."""
        counts = [(r, (cells & selected).sum(axis=0)) for r, cells in self.withheld.items()]
        counts += [(r, kept * selected.any(axis=0)) for r, kept in self.kept_at_gateway.items()]
        return [(reason, by_slot) for reason, by_slot in counts if by_slot.any()]


def admit(policy: Policy, source: Source, degree: int, window: Window, channel: int) -> Admission:
    """The same for every plan of a degree, so that no two sums differ by a few meters."""
    minimum = 1 if policy.is_open else smallest_cohort(policy.min_cohort, degree)
    folded, stored = window.folded(channel), window.readings(channel)
    kept, kept_corrections = window.kept_at_gateway(channel)
    if policy.is_open and source == "readings":
        absent = folded.present & (~stored.present | (folded.revision > stored.revision))
        return Admission(
            stored,
            folded,
            stored.present & ~absent,
            {Reason.ABSENT: absent},
            {Reason.ABSENT: kept, Reason.CORRECTED: kept_corrections},
        )
    # The folds decide the revisions for both sources, so that they cannot be set off.
    # A square can be asked for beside a cube too, so each degree's batches hold whole lower ones.
    lower = range(1, 1 if policy.is_open else degree)
    joined = folded.joined([*(smallest_cohort(policy.min_cohort, d) for d in lower), minimum])
    members = joined.present
    reported = stored.present | folded.present
    # The gateway folds no fewer than `min_cohort`, whatever the policy.
    thin = reported.sum(axis=0) + kept < max(minimum, policy.min_cohort)
    closed = folded.present.any(axis=0)
    reasons = {Reason.THIN: thin, Reason.LATE: ~thin & closed, Reason.OPEN: ~thin & ~closed}
    admission = Admission(
        joined,
        joined,
        members,
        {reason: reported & ~members & slots for reason, slots in reasons.items()},
        {reason: kept * slots for reason, slots in reasons.items()},
    )
    if source == "readings":
        admission.sheet = stored.like(joined)
        incomplete = (members & ~admission.sheet.present).any(axis=0)
        admission.cells = members & ~incomplete
        admission.withheld[Reason.ABSENT] = members & incomplete
    newest = np.maximum(stored.revision, folded.revision)
    admission.withheld[Reason.CORRECTED] = admission.cells & (newest > joined.revision)
    admission.kept_at_gateway[Reason.CORRECTED] = kept_corrections * admission.cells.any(axis=0)
    return admission


def rows_with_all(policy: Policy, channels: list[Flags]) -> tuple[Flags, Flags]:
    """The rows that have a value in every channel: those that may count, and those withheld.

    Where the channels' members differ, a second channel would act as a filter on the first.
    """
    common: Flags = np.logical_and.reduce(channels)
    if policy.is_open:
        return common, np.zeros_like(common)
    uneven = (np.logical_or.reduce(channels) != common).any(axis=0)
    return common & ~uneven, common & uneven
