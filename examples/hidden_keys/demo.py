"""All parties in one process, through the same messages, beside the plaintext."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from examples.hidden_keys.templates import Template, distance
from hushmeter.hidden_keys import Comparison, Contributor, ForeignRecordError, Requester, answer

_LISTED = 4


class Outcome(NamedTuple):
    """None stands for "a foreign record went in"."""

    scenario: int
    records: int
    found: list[Comparison] | None
    expected: list[Comparison] | None

    def __str__(self) -> str:
        if self.found is None:
            said = "a foreign record is detected"
        else:
            nearest = [f"{label} at {bits}" for bits, label in self.found[:_LISTED]]
            more = ["..."] * (len(self.found) > _LISTED)
            said = f"{len(self.found)} own: {', '.join(nearest + more)}"
        return f"scenario {self.scenario}, {self.records} records: {said}"


def play(
    templates: Sequence[Template], probe: bytes, keys: int, scenarios: Iterable[int]
) -> Iterator[Outcome]:
    """Templates are dealt to the keys in turn, and the first key asks."""
    requesters = [Requester.generate() for _ in range(min(keys, len(templates)))]
    contributors = [Contributor(requester.public_key) for requester in requesters]
    expected = sorted(Comparison(distance(bits, probe), label) for label, bits in templates[::keys])

    def ask(scenario: int, places: range) -> list[Comparison] | None:
        records = (
            contributors[n % keys].encrypt(
                templates[n].bits, scenario=scenario, label=templates[n].label
            )
            for n in places
        )
        request = requesters[0].request(probe, scenario=scenario)
        try:
            return requesters[0].open(answer(request, records), request)
        except ForeignRecordError:
            return None

    everything = range(len(templates))
    own = everything[::keys]
    for scenario in scenarios:
        if scenario == 0:
            yield Outcome(0, len(own), ask(0, own), expected)
            if len(own) < len(everything):
                yield Outcome(0, len(everything), ask(0, everything), None)
        else:
            yield Outcome(scenario, len(everything), ask(scenario, everything), expected)
