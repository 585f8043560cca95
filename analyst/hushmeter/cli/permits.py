"""`policy allow` and `policy withdraw`: which comparisons the standard policy lets through."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.embedded.home import Home
from hushmeter_core.abilities import USE_MULTIKEY, abilities_of
from hushmeter_core.errors import InputError
from hushmeter_core.permits import permits_meant

if TYPE_CHECKING:
    from hushmeter_cloud.folder import Cloud
    from hushmeter_cloud.policy import Policy

_DISCLOSURES = {
    "max(": "An extreme is one household's reading, and can be asked for every slot.",
    "min(": "An extreme is one household's reading, and can be asked for every slot.",
    "filtered(": "Where one household is alone beyond a threshold, a filtered sum is its reading.",
}


@click.command()
@click.argument("comparisons", nargs=-1, required=True, metavar="COMPARISON...")
@options.home_option()
def allow(comparisons: Sequence[str], home: Path) -> None:
    """Let queries use a threshold or an extreme. The change goes into the audit log.

    A COMPARISON is a threshold such as 'kwh > 2'; 'max(kwh)' or 'min(kwh)'; 'filtered(kwh)' for
    sums over the readings that an allowed threshold picks; or 'rank(kwh)' for `hushmeter compare`.
    Powers above the fourth need both extremes, on either engine.

    \b
    hushmeter policy allow 'kwh > 2' 'max(kwh)' --home town
    """
    from msgspec.structs import replace

    from hushmeter_cloud.policy_file import change_policy

    cloud = operators_cloud(home)
    permits = _meant(cloud, comparisons)
    new = change_policy(
        cloud, lambda old: replace(old, allowed=tuple(sorted({*old.allowed, *permits})))
    )
    say(f"The policy is now: {new.describe()}.")
    warnings = [text for start, text in _DISCLOSURES.items() if start in " ".join(permits)]
    if new.is_open:
        warnings = ["The open policy allows every comparison: the list holds after --standard."]
    elif new.privacy and any(permit.startswith(("max(", "min(")) for permit in permits):
        warnings = ["Extremes stay refused while there is a privacy budget."]
    for warning in dict.fromkeys(warnings):
        say(warning)


@click.command()
@click.argument("comparisons", nargs=-1, required=True, metavar="COMPARISON...")
@options.home_option()
def withdraw(comparisons: Sequence[str], home: Path) -> None:
    """Refuse a threshold or an extreme again. That takes back no answer.

    \b
    hushmeter policy withdraw 'max(kwh)' --home town
    """
    from msgspec.structs import replace

    from hushmeter_cloud.policy_file import change_policy

    cloud = operators_cloud(home)
    listed = [each for each in comparisons if each in cloud.policy.allowed]  # even if misspelt
    permits = {*listed, *_meant(cloud, [each for each in comparisons if each not in listed])}

    def change(old: "Policy") -> "Policy":
        if unknown := permits - set(old.allowed):
            raise InputError(
                f"'{min(unknown)}' is not allowed now, so nothing was changed: the policy allows "
                f"{', '.join(old.allowed) or 'no comparison'}"
            )
        return replace(old, allowed=tuple(each for each in old.allowed if each not in permits))

    say(f"The policy is now: {change_policy(cloud, change).describe()}.")


def operators_cloud(home: Path) -> "Cloud":
    from hushmeter_cloud.folder import Cloud

    return Cloud(Home.find(home).cloud)


def _meant(cloud: "Cloud", comparisons: Sequence[str]) -> list[str]:
    only_extremes = all(re.match(r"\s*(max|min)\s*\(", text.lower()) for text in comparisons)
    # Powers above the fourth need those, and the lattice evaluator has such powers.
    if not (abilities_of(cloud.deployment).compares or only_extremes):
        raise InputError(f"this deployment's engine compares no readings: {USE_MULTIKEY}")
    with cloud.open_store() as store:
        channels = store.channels()
    return [permit for text in comparisons for permit in permits_meant(text, channels)]
