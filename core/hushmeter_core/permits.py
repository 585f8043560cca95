"""The comparisons that the standard policy's operator can allow, each under one spelling.

kwh > 2         a threshold: one cut between two neighbouring values, asked from either side
max(kwh)        an extreme, and the slot that has it; likewise min(kwh). Both: high powers
filtered(kwh)   sums and extremes of the channel over the rows that a threshold picks
rank(kwh)       each home learns its own rank in its cohort, from `hushmeter compare`
"""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError, PolicyError
from hushmeter_core.plan import FREE_DEGREE, PARTNER, Derived, Plan, Term
from hushmeter_core.variables import as_derived, channels_in, cut_of, cut_text, is_test

_CALL = re.compile(r"(max|min|filtered|rank)\s*\(\s*(\w+)\s*\)")
_THRESHOLD = re.compile(r"(\w+)\s*(>=|<=|<>|!=|[<>=])\s*([-+]?(?:\d{1,30}\.?|\.\d)\d{0,30})", re.A)


def permits_needed(plan: Plan, channels: Sequence[Channel]) -> list[str]:
    """For a well-formed plan. Raises if no permit would do."""
    by_id = {side + channel.id: channel for channel in channels for side in (0, PARTNER)}
    return sorted({each for term in plan.terms for each in _needed(term, plan.derived, by_id)})


def _needed(term: Term, derived: Sequence[Derived], channels: dict[int, Channel]) -> Iterator[str]:
    # The analyst may decrypt a secret series, so comparing series alone discloses nothing.
    factors = [each for each in term.factors if channels_in(each, derived)]
    is_filtered = any(is_test(each, derived) for each in factors)
    values = [each for each in factors if not is_test(each, derived)]
    if len(values) > FREE_DEGREE:
        # With an offset, the same powers show the smallest reading in place of the largest.
        names = {channels[c].name for each in values for c in channels_in(each, derived)}
        yield from (f"{extreme}({name})" for name in names for extreme in ("max", "min"))
    for factor in factors:
        form = as_derived(factor, derived)
        if form.at_least is not None:
            yield cut_text(channels[_only_channel(form)[0]], cut_of(form)[0])
            continue
        if is_filtered:
            yield from (f"filtered({channels[c].name})" for c in channels_in(factor, derived))
        if term.reduce != "sum":
            channel, weight = _only_channel(form)
            is_largest = term.reduce.endswith("max") == (weight > 0)
            yield f"{'max' if is_largest else 'min'}({channels[channel].name})"


def _only_channel(form: Derived) -> tuple[int, int]:
    if len(form.weights) > 1:
        raise PolicyError(
            "refused by the standard policy: a threshold or an extreme is of one channel, since "
            "a second channel or a series would move it at will. Compare each on its own; for "
            "data of your own, make a deployment with `hushmeter init --policy open`"
        )
    return form.weights[0]


def permits_meant(text: str, channels: Sequence[Channel]) -> list[str]:
    """What the operator's words stand for. An equality is two cuts."""
    words = text.strip().lower()
    if call := _CALL.fullmatch(words):
        return [f"{call[1]}({_channel(call[2], channels).name})"]
    if not (threshold := _THRESHOLD.fullmatch(words)):
        raise InputError(
            f"{text[:60]!r} is not a comparison: write one like 'kwh > 2', 'max(kwh)', 'min(kwh)', "
            "'filtered(kwh)' or 'rank(kwh)', in quotes"
        )
    channel = _channel(threshold[1], channels)
    value = Fraction(threshold[3]) * 10**channel.decimals
    at, over = math.ceil(value), math.floor(value) + 1
    cuts = {">=": {at}, "<": {at}, ">": {over}, "<=": {over}}.get(threshold[2], {at} ^ {over})
    if not (inside := sorted(cut for cut in cuts if channel.minimum < cut <= channel.maximum)):
        raise InputError(
            f"{words} is the same for every reading, so it needs no allowing: {channel.name} has "
            f"{channel.decimals} decimals, from {channel.unscaled(channel.minimum)} to "
            f"{channel.unscaled(channel.maximum)}"
        )
    return [cut_text(channel, cut) for cut in inside]


def allowing_command(permits: Sequence[str]) -> str:
    return "hushmeter policy allow " + " ".join(f"'{each}'" for each in permits)


def _channel(name: str, channels: Sequence[Channel]) -> Channel:
    if found := next((channel for channel in channels if channel.name == name), None):
        return found
    known = ", ".join(channel.name for channel in channels)
    raise InputError(f"there is no channel {name[:70]!r}: choose one of {known}")
