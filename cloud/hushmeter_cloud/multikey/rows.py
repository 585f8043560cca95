"""The terms that need the helper. All of a batch's rows go through each step together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import add

from hushmeter_core.multikey.calculator import Calculator
from hushmeter_core.multikey.layout import Layout
from hushmeter_core.multikey.slot_protocols import Sum
from hushmeter_core.multikey.slots import Value
from hushmeter_core.plan import DERIVED, Plan

Factors = tuple[int, ...]  # ascending
Place = tuple[int, int]  # a term's number, and a group


@dataclass(slots=True)
class Row:
    """`values` starts with the channels and series that its `terms` read."""

    group: int
    tag: int
    terms: tuple[int, ...]
    values: dict[Factors, Value]


class Batches:
    def __init__(self, calculator: Calculator, plan: Plan, layout: Layout) -> None:
        self._calculator, self._plan, self._layout = calculator, plan, layout
        self._factors = [tuple(sorted(term.factors)) for term in plan.terms]
        self._needs = cache(self._needed_by)
        self._best: dict[Place, Value] = {}

    def run(self, rows: Sequence[Row]) -> list[tuple[Place, Sum]]:
        """What these rows add to the sums. Their extremes are kept for the next batch."""
        rows = sorted(rows, key=lambda row: row.group)
        self._derive(rows)
        for level in range(1, max(map(_level, self._factors)) + 1):
            self._multiply(rows, level)
        self._compete(rows)
        cells = [
            ((number, row.group), self._factors[number], row.values)
            for row in rows
            for number in row.terms
            if self._plan.terms[number].reduce == "sum"
        ]
        products = self._calculator.sums(
            (place, _pair(values, factors)) for place, factors, values in cells if factors[1:]
        )
        tests = [(place, [values[f].ciphertext]) for place, f, values in cells if not f[1:]]
        return [*products.items(), *tests]

    def extremes(self) -> list[tuple[Place, Sum]]:
        """Each as a minimum, with its tag below it: of the values, or of their negatives."""
        return [(place, [-value.ciphertext]) for place, value in self._best.items()]

    def _needed_by(self, terms: tuple[int, ...]) -> list[Factors]:
        """The values that a row must have. A sum's last product is not worked out row by row."""
        found: set[Factors] = set()
        for number in terms:
            factors, is_sum = self._factors[number], self._plan.terms[number].reduce == "sum"
            found |= _below(factors) | (set() if is_sum and factors[1:] else {factors})
        return sorted(found)

    def _derive(self, rows: Sequence[Row]) -> None:
        cells = [
            (row.values, factors, self._plan.derived[factors[0] - DERIVED])
            for row in rows
            for factors in self._needs(row.terms)
            if len(factors) == 1 and factors[0] >= DERIVED
        ]
        inputs = [[values[v,] for v, _ in derived.weights] for values, _, derived in cells]
        tests = []
        for (values, name, derived), some in zip(
            cells, self._calculator.aligned(inputs), strict=True
        ):
            parts = (x * weight for x, (_, weight) in zip(some, derived.weights, strict=True))
            values[name] = reduce(add, parts) + (derived.offset - (derived.at_least or 0))
            if derived.at_least is not None:
                tests.append((values, name))
        bits = self._calculator.not_negative([values[name] for values, name in tests])
        for (values, name), bit in zip(tests, bits, strict=True):
            values[name] = bit

    def _multiply(self, rows: Sequence[Row], level: int) -> None:
        cells = [(r.values, f) for r in rows for f in self._needs(r.terms) if _level(f) == level]
        products = self._calculator.products([_pair(*cell) for cell in cells])
        for (values, factors), product in zip(cells, products, strict=True):
            values[factors] = product

    def _compete(self, rows: Sequence[Row]) -> None:
        entries = defaultdict[Place, list[Value]](list)
        for row in rows:
            for number in row.terms:
                if (kind := self._plan.terms[number].reduce) != "sum":
                    entry = row.values[self._factors[number]] * (1 if kind.endswith("max") else -1)
                    if kind.startswith("arg"):
                        entry = entry * (1 << self._layout.tag_bits) + -row.tag
                    entries[number, row.group].append(entry)
        for place in entries.keys() & self._best.keys():
            entries[place].append(self._best[place])
        winners = self._calculator.largest(list(entries.values()))
        self._best.update(zip(entries, winners, strict=True))


def _level(factors: Factors) -> int:
    return (len(factors) - 1).bit_length()


def _halves(factors: Factors) -> tuple[Factors, Factors]:
    middle = 1 << _level(factors) - 1
    return factors[:middle], factors[middle:]


def _pair(values: dict[Factors, Value], factors: Factors) -> tuple[Value, Value]:
    left, right = _halves(factors)
    return values[left], values[right]


def _below(factors: Factors) -> set[Factors]:
    return {x for half in _halves(factors) for x in (half, *_below(half))} if factors[1:] else set()
