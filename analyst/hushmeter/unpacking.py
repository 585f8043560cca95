"""Turns a multi-key answer's packs into checked numbers."""

from collections.abc import Mapping, Sequence

from hushmeter.analyst import Analyst
from hushmeter_core.answer import Results
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.layout import Layout
from hushmeter_core.multikey.packing import inconsistent, unpack
from hushmeter_core.plan import Plan, Term

ByTerm = Mapping[Term, Sequence[int]]  # with an element for each group


def unpack_terms(
    analyst: Analyst, plan: Plan, results: Results, counts: ByTerm, bounds: ByTerm
) -> dict[Term, list[int]]:
    """For the terms that have factors. A group with no rows gets 0."""
    layout = _layout(results, len(plan.terms))
    places = [
        (term, group, bits)
        for term, bits in zip(plan.terms, layout.bits, strict=True)
        for group, count in enumerate(counts.get(term, ()))
        if count
    ]
    sums = {term: [0] * plan.groups for term in counts}
    values = _opened(analyst, results, [bits for *_, bits in places])
    for (term, group, _), value in zip(places, values, strict=True):
        sums[term][group] = _checked(term, layout, value, bounds[term][group])
    return sums


def unpack_outputs(analyst: Analyst, results: Results, bounds: Sequence[int]) -> list[int]:
    """Those of a weighted plan."""
    values = _opened(analyst, results, _layout(results, 1).bits * len(bounds))
    if any(abs(value) > bound for value, bound in zip(values, bounds, strict=True)):
        raise inconsistent()
    return values


def _layout(results: Results, terms: int) -> Layout:
    if results.layout is None or len(results.layout.bits) != terms:
        raise FormatError("the answer's layout does not fit its plan: check the cloud's version")
    return results.layout


def _opened(analyst: Analyst, results: Results, bits: Sequence[int]) -> list[int]:
    messages = analyst.open(results.delivery) if results.delivery else []
    bounds = [(1 << each) - 1 for each in bits]
    return unpack(analyst.deployment.parameters.group, messages, bounds)


def _checked(term: Term, layout: Layout, value: int, bound: int) -> int:
    """An extreme comes as a minimum: of the values, or for a maximum of their negatives."""
    value, slot, meter = layout.untag(value) if term.reduce.startswith("arg") else (value, 0, 0)
    if abs(value) > bound:
        raise inconsistent()
    value = -value if term.reduce.endswith("max") else value
    return (value << 64) + (slot << 32) + meter if term.reduce.startswith("arg") else value
