"""`policy set`: changes the policy, and asks before a loss that cannot be undone."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.cli.permits import operators_cloud
from hushmeter.cli.spending import epsilon_value
from hushmeter_core.abilities import USE_MULTIKEY, abilities_of
from hushmeter_core.errors import InputError
from hushmeter_core.privacy import as_epsilon, to_millionths

if TYPE_CHECKING:
    from decimal import Decimal

    from hushmeter_cloud.folder import Cloud
    from hushmeter_cloud.policy import Policy, Privacy

_QUERIES_IN_A_BUDGET = 10


@click.command("set")
@click.option("--standard", is_flag=True, help="Leave the open policy, for good.")
@click.option(
    "--min-cohort",
    type=click.IntRange(1, 10**6),
    metavar="N",
    help="The fewest meters in a sum. It can only rise.",
)
@click.option(
    "--trust-analyst/--no-trust-analyst",
    default=None,
    help="Allow the lattice evaluator and secret coefficients, which the cloud cannot check.",
)
@click.option(
    "--guard-bills/--no-guard-bills",
    default=None,
    help="Withhold a bill that, beside the statistics, would give away a few readings.",
)
@click.option(
    "--require-consent/--no-require-consent",
    default=None,
    help="Answer only queries that the homes approve or open themselves.",
)
@click.option(
    "--budget",
    type=epsilon_value,
    metavar="EPSILON",
    help="Turn on differential privacy, with this much for all queries, past ones included.",
)
@click.option(
    "--epsilon",
    type=epsilon_value,
    metavar="EPSILON",
    help="What a query costs if it names none.  [default: a tenth of the first budget]",
)
@click.option("--no-privacy", is_flag=True, help="Answer exactly again, which ends the guarantee.")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@options.home_option()
def set_policy(
    standard: bool,
    min_cohort: int | None,
    trust_analyst: bool | None,
    guard_bills: bool | None,
    require_consent: bool | None,
    budget: "Decimal | None",
    epsilon: "Decimal | None",
    no_privacy: bool,
    yes: bool,
    home: Path,
) -> None:
    """Change the policy. The change goes into the audit log.

    \b
    hushmeter policy set --min-cohort 10 --no-trust-analyst --home town
    hushmeter policy set --budget 10 --epsilon 0.5 --home town
    """
    from msgspec.structs import asdict

    from hushmeter_cloud.policy import Policy
    from hushmeter_cloud.policy_file import change_policy

    named = {"min_cohort": min_cohort, "trust_analyst": trust_analyst, "guard_bills": guard_bills}
    named["require_consent"] = require_consent
    changes: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
    if not (changes or standard or budget or epsilon or no_privacy):
        raise click.UsageError("name a setting to change, such as --min-cohort 10.")
    if no_privacy and (budget or epsilon):
        raise click.UsageError("--no-privacy takes no --budget and no --epsilon.")
    cloud = operators_cloud(home)
    if require_consent and not abilities_of(cloud.deployment).has_helper:
        raise InputError(f"homes can consent only where each has its own key: {USE_MULTIKEY}")

    def change(old: Policy) -> Policy:
        settings = asdict(old)
        if standard and old.is_open:
            settings |= {"name": "standard", "min_cohort": max(old.min_cohort, 5)}
        settings["privacy"] = None if no_privacy else _privacy(old.privacy, budget, epsilon)
        new = Policy(**settings | changes)
        if not yes and (loss := _loss(cloud, old, new)):
            click.confirm(f"{loss} Go on?", abort=True, err=True)
        return new

    say(f"The policy is now: {change_policy(cloud, change).describe()}.")
    if budget:
        _say_ranges(cloud)


def _privacy(
    old: "Privacy | None", budget: "Decimal | None", epsilon: "Decimal | None"
) -> "Privacy | None":
    from hushmeter_cloud.policy import Privacy

    if old:
        budget = budget or old.budget
        return Privacy(budget, epsilon or min(old.epsilon, budget))
    if budget:
        share = max(to_millionths(budget) // _QUERIES_IN_A_BUDGET, 1)
        return Privacy(budget, epsilon or as_epsilon(share))
    if epsilon:
        raise InputError("--epsilon is a share of a privacy budget: give --budget too")
    return None


def _loss(cloud: "Cloud", old: "Policy", new: "Policy") -> str:
    """What a change does that cannot be undone."""
    from hushmeter_cloud.policy_file import was_open

    with cloud.open_store() as store:
        betas_gone = store.settings().betas_from > 0
    losses = []
    if old.privacy and not new.privacy:
        losses.append("Exact answers end the privacy guarantee, for the readings so far too.")
    if old.require_consent and not new.require_consent:
        losses.append("Queries will open without the homes' consent, on the readings so far too.")
    if betas_gone and (new.min_cohort > old.min_cohort or new.name != old.name):
        losses.append("Days whose betas were dropped will answer no squares or products again.")
    if not old.is_open and new.min_cohort > old.min_cohort and was_open(cloud):
        losses.append(
            "This cloud was once open, when gateways may have folded single meters: a slot's old "
            "and new answers can then differ by one reading."
        )
    return " ".join(losses)


def _say_ranges(cloud: "Cloud") -> None:
    with cloud.open_store() as store:
        ranges = (
            f"{c.name} from {c.unscaled(c.minimum)} to {c.unscaled(c.maximum)}"
            for c in store.channels()
        )
        say(f"The noise grows with the channels' declared ranges: {', '.join(ranges)}.")
