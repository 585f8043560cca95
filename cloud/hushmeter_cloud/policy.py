"""The disclosure policy's settings, and which plans it takes."""

from typing import Annotated, Literal

import msgspec

from hushmeter_core.errors import FormatError, PolicyError
from hushmeter_core.plan import NO_PAIRS, Plan

POLICY_FILE = "policy.json"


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
        if not self.is_open and any(selection.partner for selection in plan.selections):
            raise PolicyError(NO_PAIRS)
        if plan.weighting and not (self.is_open or self.trust_analyst):
            raise PolicyError(
                "refused by the standard policy: the cloud cannot check secret coefficients. Use "
                'public ones, or have the operator set "trust_analyst" in the cloud\'s '
                f"{POLICY_FILE}, as `hushmeter init --trust-analyst` does"
            )
        if any(selection.by_meter is not None for selection in plan.selections):
            self.allow_choosing_meters()
