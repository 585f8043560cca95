"""The disclosure policy's settings, and which plans it takes."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Literal

import msgspec

from hushmeter_core.channels import Channel
from hushmeter_core.documents import decode_document
from hushmeter_core.errors import FormatError, InputError, PolicyError
from hushmeter_core.permits import allowing_command, permits_needed
from hushmeter_core.plan import NO_PAIRS, Plan
from hushmeter_core.privacy import NO_PRIVACY, as_epsilon, to_millionths

POLICY_FILE = "policy.json"


class Privacy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Differential privacy: epsilon for all queries together, and for one that names none."""

    budget: Decimal
    epsilon: Decimal

    def __post_init__(self) -> None:
        if self.default > self.total:
            raise InputError(
                f"a query's epsilon of {self.epsilon} is over the budget of {self.budget}: give "
                "a smaller --epsilon"
            )

    @property
    def total(self) -> int:
        return to_millionths(self.budget)

    @property
    def default(self) -> int:
        return to_millionths(self.epsilon)


class Policy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Literal["standard", "open"]
    min_cohort: Annotated[int, msgspec.Meta(ge=1)]
    trust_analyst: bool = False
    guard_bills: bool = False
    privacy: Privacy | None = None
    format: Literal[1] = 1
    require_consent: bool = False
    allowed: tuple[str, ...] = ()  # as `hushmeter_core.permits` spells them

    def __post_init__(self) -> None:
        if self.is_open and (self.privacy or self.guard_bills):
            raise InputError(
                "the open policy lifts every rule, so it has no privacy budget and guards no "
                "bills: add --standard"
            )

    def to_json(self) -> bytes:
        """Settings that the first format lacked are written only when they are in use."""
        settings = msgspec.to_builtins(self)
        unused = {name for name in ("require_consent", "allowed") if not settings[name]}
        kept = {name: value for name, value in settings.items() if name not in unused}
        return msgspec.json.format(msgspec.json.encode(kept)) + b"\n"

    @classmethod
    def from_json(cls, data: bytes) -> "Policy":
        try:
            return decode_document(POLICY_FILE, data, cls)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, InputError) as error:
            raise FormatError(
                f"cannot read the cloud's {POLICY_FILE} ({error}): correct it, or restore it"
            ) from None

    @property
    def is_open(self) -> bool:
        return self.name == "open"

    def describe(self) -> str:
        words = [self.name, f"min-cohort {self.min_cohort}"]
        words += ["trust-analyst"] * self.trust_analyst + ["guard-bills"] * self.guard_bills
        words += ["require-consent"] * self.require_consent
        words += [f"allows {permit}" for permit in self.allowed]
        if self.privacy:
            budget, default = map(as_epsilon, (self.privacy.total, self.privacy.default))
            words.append(f"privacy budget {budget}, epsilon {default} a query")
        return ", ".join(words)

    def allow_choosing_meters(self) -> None:
        if not self.is_open:
            raise PolicyError(
                "refused by the standard policy: a statistic covers whole cohorts, never chosen "
                "meters. Filter and group by cohort and ts instead; for data of your own, make a "
                "deployment with `hushmeter init --policy open`"
            )

    def against_lattice(self) -> str:
        """Why lattice plans and uploads are refused, or nothing."""
        if self.privacy:
            return (
                "refused under differential privacy: the cloud cannot bound what the analyst's "
                "lattice masks make of a household. Keep to sums, and to products of two "
                "full-profile readings or declared ones"
            )
        if not (self.is_open or self.trust_analyst):
            return (
                "refused by the standard policy: this takes the lattice evaluator, and the cloud "
                "cannot check the analyst's masks for it. Have the operator run "
                "`hushmeter policy set --trust-analyst`"
            )
        return ""

    def check(self, plan: Plan) -> None:
        if not self.is_open and any(selection.partner for selection in plan.selections):
            raise PolicyError(NO_PAIRS)
        if self.require_consent and not (plan.opening and plan.opening.needs_approval):
            raise PolicyError(
                "refused by the policy: nothing opens without the homes' consent. Ask with "
                "`hushmeter query --consent` or `--joint`, or have the operator run "
                "`hushmeter policy set --no-require-consent`"
            )
        self._check_spending(plan)
        if plan.weighting and not (self.is_open or self.trust_analyst):
            raise PolicyError(
                "refused by the standard policy: the cloud cannot check secret coefficients. Use "
                "public ones, or have the operator run `hushmeter policy set --trust-analyst`"
            )
        if any(selection.by_meter is not None for selection in plan.selections):
            self.allow_choosing_meters()

    def check_comparisons(self, plan: Plan, channels: Sequence[Channel]) -> None:
        """For a plan that has passed `check`, and whose terms are well-formed."""
        if self.is_open:
            return
        if missing := [each for each in permits_needed(plan, channels) if each not in self.allowed]:
            raise PolicyError(
                "refused by the standard policy: free thresholds find a reading by bisection, and "
                "an extreme, a sum beyond a threshold or one of powers above the fourth can be "
                "someone's reading. The cloud's operator can allow this query's with "
                f"`{allowing_command(missing)}`"
            )

    def _check_spending(self, plan: Plan) -> None:
        if self.privacy is None:
            if plan.spending:
                raise PolicyError(NO_PRIVACY)
        elif plan.weighting:
            raise PolicyError(
                "refused under differential privacy: the cloud cannot bound what secret "
                "coefficients make of a household. Use public ones"
            )
        elif any(term.reduce != "sum" for term in plan.terms):
            raise PolicyError(
                "refused under differential privacy: one household decides an extreme, so noise "
                "that hid it would leave nothing. Count the readings above a threshold instead, "
                "or take the extreme of totals"
            )
        elif plan.discloses_readings and not plan.spending:
            raise PolicyError(
                "refused under differential privacy: the plan names no epsilon. If the policy "
                "has just changed, ask again"
            )
