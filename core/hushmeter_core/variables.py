"""A plan's variables: the values that each can take, what it is made of, and its name."""

from collections.abc import Iterable, Mapping, Sequence

from hushmeter_core.channels import Channel, channel_name
from hushmeter_core.plan import DERIVED, PARTNER, SERIES, Derived, Plan, Term, is_series
from hushmeter_core.series import Series

Range = tuple[int, int]  # the lowest and the highest, in stored units


def ranges_of(
    channels: Iterable[Channel], series: Iterable[Series], derived: Iterable[Derived] = ()
) -> dict[int, Range]:
    """`series` are in the plan's order."""
    ranges = {side + c.id: (c.minimum, c.maximum) for c in channels for side in (0, PARTNER)}
    ranges |= {n: (-each.magnitude, each.magnitude) for n, each in enumerate(series, SERIES)}
    for number, each in enumerate(derived, DERIVED):
        ranges[number] = sum_range(each, ranges) if each.at_least is None else (0, 1)
    return ranges


def sum_range(derived: Derived, ranges: Mapping[int, Range]) -> Range:
    """Of the weighted sum, before any test."""
    ends = [[weight * end for end in ranges[variable]] for variable, weight in derived.weights]
    return derived.offset + sum(map(min, ends)), derived.offset + sum(map(max, ends))


def is_test(variable: int, derived: Sequence[Derived]) -> bool:
    return variable >= DERIVED and derived[variable - DERIVED].at_least is not None


def as_derived(variable: int, derived: Sequence[Derived]) -> Derived:
    return derived[variable - DERIVED] if variable >= DERIVED else Derived(((variable, 1),))


def channels_in(variable: int, derived: Sequence[Derived]) -> list[int]:
    return [each for each, _ in as_derived(variable, derived).weights if not is_series(each)]


def cut_of(test: Derived) -> tuple[int, bool]:
    """For a test of one variable: the least value above its cut, and whether those above pass."""
    ((_, weight),), least = test.weights, (test.at_least or 0) - test.offset
    return (-(-least // weight), True) if weight > 0 else (least // weight + 1, False)


def cut_text(channel: Channel, cut: int, above: bool = True) -> str:
    """Between 2 and 2.001 lies `kwh > 2`, and between 1.999 and 2 `kwh >= 2`."""
    over, at = (f"{channel.unscaled(value).normalize():f}" for value in (cut - 1, cut))
    if len(over.partition(".")[2]) < len(at.partition(".")[2]):
        return f"{channel.name} {'>' if above else '<='} {over}"
    return f"{channel.name} {'>=' if above else '<'} {at}"


class Names:
    """The plan may be one that is about to be refused as malformed."""

    def __init__(self, plan: Plan, channels: Sequence[Channel]) -> None:
        self._plan, self._channels = plan, channels

    def variable(self, number: int, series_suffix: str = "") -> str:
        if number >= DERIVED:
            found = self._plan.derived[number - DERIVED :][:1]
            return self._derived(found[0], series_suffix) if found else "?"
        if number >= SERIES:
            return ("".join(self._plan.series[number - SERIES :][:1]) or "?") + series_suffix
        return "partner." * (number >= PARTNER) + channel_name(number % PARTNER, self._channels)

    def others(self, term: Term) -> list[str]:
        """The channels that a row must have, though the term does not compute on them."""
        known = (v for v in term.factors if v < DERIVED + len(self._plan.derived))
        used = {channel for v in known for channel in channels_in(v, self._plan.derived)}
        return [self.variable(v) for v in term.over if v not in used]

    def _derived(self, derived: Derived, series_suffix: str) -> str:
        (first, weight), *more = derived.weights
        channel = next((c for c in self._channels if c.id == first), None)
        if derived.at_least is not None and channel and weight and not more:
            return f"[{cut_text(channel, *cut_of(derived))}]"
        parts = [
            {1: "", -1: "-"}.get(weight, f"{weight} ") + self.variable(variable, series_suffix)
            for variable, weight in derived.weights
        ]
        text = " + ".join(parts + [str(derived.offset)] * bool(derived.offset)).replace("+ -", "- ")
        return f"({text})" if derived.at_least is None else f"[{text} >= {derived.at_least}]"
