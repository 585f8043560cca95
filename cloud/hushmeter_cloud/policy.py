"""The disclosure policy: which plans are taken, and which readings a sum may cover."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np

from hushmeter_cloud.window import Flags, Folded, Window
from hushmeter_core.channels import smallest_cohort
from hushmeter_core.errors import FormatError, PolicyError
from hushmeter_core.plan import Plan, Reason
from hushmeter_core.runs import Integers

POLICY_FILE = "policy.json"


@dataclass
class Admission:
    """One channel's cells that a sum may cover, and those that it may not, by reason."""

    cells: Flags
    withheld: dict[Reason, Flags]
    kept_at_gateway: dict[Reason, Integers]  # counts by slot: the cloud knows no more of them

    def count_withheld(self, selected: Flags) -> Counter[Reason]:
        counts = Counter({r: int((cells & selected).sum()) for r, cells in self.withheld.items()})
        for reason, by_slot in self.kept_at_gateway.items():
            counts[reason] += int(by_slot[selected.any(axis=0)].sum())
        return counts


class Policy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Literal["standard", "open"]
    min_cohort: Annotated[int, msgspec.Meta(ge=1)]
    trust_analyst: bool = False
    format: Literal[1] = 1

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @classmethod
    def from_json(cls, data: bytes) -> "Policy":
        try:
            return msgspec.json.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise FormatError(
                f"cannot read the cloud's {POLICY_FILE} ({error}): correct it, or upgrade "
                "hushmeter if a newer one wrote it"
            ) from None

    @property
    def is_open(self) -> bool:
        return self.name == "open"

    def allow_choosing_meters(self) -> None:
        if not self.is_open:
            raise PolicyError(
                "refused by the standard policy: a statistic covers whole cohorts, never chosen "
                "meters. Filter and group by cohort and ts instead; for data of your own, make a "
                "deployment with `hushmeter init --policy open`"
            )

    def check(self, plan: Plan) -> None:
        if any(selection.by_meter is not None for selection in plan.selections):
            self.allow_choosing_meters()

    def admit(self, plan: Plan, window: Window, channel: int) -> Admission:
        """The same for every plan of a degree, so that no two sums differ by a few meters."""
        minimum = 1 if self.is_open else smallest_cohort(self.min_cohort, plan.degree)
        folded, stored = window.folded(channel), window.readings(channel)
        kept = window.kept_at_gateway(channel)
        if self.is_open and plan.source == "readings":
            absent = folded.present & ~stored.present
            return Admission(stored.present, {Reason.ABSENT: absent}, {Reason.ABSENT: kept})
        members = _joined(folded, minimum)
        reported = stored.present | folded.present
        # The gateway folds no fewer than `min_cohort`, whatever the policy.
        thin = reported.sum(axis=0) + kept < max(minimum, self.min_cohort)
        closed = folded.present.any(axis=0)
        reasons = {Reason.THIN: thin, Reason.LATE: ~thin & closed, Reason.OPEN: ~thin & ~closed}
        admission = Admission(
            members,
            {reason: reported & ~members & slots for reason, slots in reasons.items()},
            {reason: kept * slots for reason, slots in reasons.items()},
        )
        if plan.source == "readings":
            incomplete = (members & ~stored.same_label(folded)).any(axis=0)
            admission.cells = members & ~incomplete
            admission.withheld[Reason.ABSENT] = members & incomplete
        return admission

    def rows_with_all(self, channels: list[Flags]) -> tuple[Flags, Flags]:
        """The rows that have a value in every channel: those that may count, and those withheld.

        Where the channels' members differ, a second channel would act as a filter on the first.
        """
        common: Flags = np.logical_and.reduce(channels)
        if self.is_open:
            return common, np.zeros_like(common)
        uneven = (np.logical_or.reduce(channels) != common).any(axis=0)
        return common & ~uneven, common & uneven


def _joined(folded: Folded, minimum: int) -> Flags:
    """A slot's folds join in order, each time that those in waiting cover `minimum` meters."""
    waiting = np.zeros(folded.present.shape[1], np.int64)
    last_joined = np.full(len(waiting), -1)
    for number, (fold, columns) in enumerate(zip(folded.folds, folded.columns, strict=True)):
        sizes = fold.sizes()
        waiting[columns] += sizes[sizes > 0]
        joining = columns[waiting[columns] >= minimum]
        last_joined[joining] = number
        waiting[joining] = 0
    joined: Flags = folded.present & (folded.fold <= last_joined)
    return joined
