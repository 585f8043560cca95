from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hushmeter.cli import options
from hushmeter.cli.output import print_json, print_result
from hushmeter.cli.permits import allow, operators_cloud, withdraw
from hushmeter.cli.policy_set import set_policy
from hushmeter.result import Result
from hushmeter_core.abilities import abilities_of
from hushmeter_core.channels import smallest_cohort
from hushmeter_core.privacy import Budget, as_epsilon

if TYPE_CHECKING:
    from hushmeter_cloud.folder import Cloud


@click.group()
def policy() -> None:
    """Show and change the disclosure policy, as the cloud's operator.

    These work on the cloud's folder. A running cloud follows from its next request.

    \b
    hushmeter policy show --home town
    hushmeter policy set --budget 10 --home town
    hushmeter policy allow 'kwh > 2' --home town
    """


policy.add_command(set_policy)
policy.add_command(allow)
policy.add_command(withdraw)


@policy.command()
@options.home_option()
@options.format_option
def show(home: Path, form: str) -> None:
    """Show the policy, the comparisons that it allows, and what is left of the privacy budget.

    \b
    hushmeter policy show --format json --home town
    """
    facts = _facts(operators_cloud(home))
    if form == "json":
        print_json([facts])
    else:
        if "allowed" in facts:
            unlisted = "everything" if facts["policy"] == "open" else "no comparison"
            facts["allowed"] = ", ".join(facts["allowed"]) or unlisted
        print_result(Result(["setting", "value"], list(facts.items())), form)


def _facts(cloud: "Cloud") -> dict[str, Any]:
    from hushmeter_cloud.policy_file import open_log

    rules = cloud.policy
    facts: dict[str, Any] = {
        "policy": rules.name,
        "min_cohort": rules.min_cohort,
        "min_cohort_for_squares": smallest_cohort(rules.min_cohort, 1 if rules.is_open else 2),
        "trust_analyst": rules.trust_analyst,
        "guard_bills": rules.guard_bills,
        "privacy": rules.privacy is not None,
    }
    if abilities_of(cloud.deployment).compares:
        facts |= {"require_consent": rules.require_consent, "allowed": list(rules.allowed)}
    elif rules.allowed:
        facts["allowed"] = list(rules.allowed)
    if rules.privacy:
        with open_log(cloud) as log:
            budget = Budget(rules.privacy.total, log.spent(), rules.privacy.default)
        amounts = (budget.total, budget.spent, budget.left, budget.default)
        facts |= zip(("budget", "spent", "left", "epsilon"), map(as_epsilon, amounts), strict=True)
    return facts
