"""Carries tokens from meter to meter, as the link between neighbours would."""

from collections import defaultdict
from collections.abc import Mapping

from hushmeter.embedded.consoles import Consoles
from hushmeter.embedded.pipeline import Pipeline
from hushmeter_core.errors import UnavailableError

Rows = Mapping[str, Mapping[int, list[str]]]  # by meter and slot: a value, or "-", for each channel


def relay_rows(pipeline: Pipeline, rows: Rows, length: int) -> None:
    """A chain's meters share a cohort, and have values in the same channels."""
    pipeline.greet()
    for slot in sorted({slot for own in rows.values() for slot in own}):
        values = {meter: own[slot] for meter, own in rows.items() if slot in own}
        alike: dict[tuple[object, ...], list[str]] = defaultdict(list)
        for meter, own in values.items():
            alike[pipeline.cohort_of(meter, slot), *(value == "-" for value in own)].append(meter)
        chains = [m[at : at + length] for m in alike.values() for at in range(0, len(m), length)]
        _relay(pipeline.consoles, slot, chains, values)


def _relay(
    consoles: Consoles, slot: int, chains: list[list[str]], values: Mapping[str, list[str]]
) -> None:
    tokens = ["-"] * len(chains)
    for place in range(max(map(len, chains))):
        hops = {chain[place]: number for number, chain in enumerate(chains) if place < len(chain)}
        lines = {m: f"relay {slot} {tokens[n]} {' '.join(values[m])}\n" for m, n in hops.items()}
        for meter, word in _ask(consoles, lines, "token", "unrelayed", "skipped").items():
            if word != "token":
                raise UnavailableError(
                    f"meter {meter} did not relay ({word} {' '.join(consoles.latest[meter, word])})"
                    ": run the replay again to finish"
                )
            (tokens[hops[meter]],) = consoles.latest[meter, word]
    ends = {chain[-1]: f"hand-in {token}\n" for chain, token in zip(chains, tokens, strict=True)}
    _ask(consoles, ends, "stored", "refused")


def _ask(consoles: Consoles, lines: Mapping[str, str], *words: str) -> dict[str, str]:
    return consoles.exchange({meter: line.encode() for meter, line in lines.items()}, *words)
