"""Splits an expression into cases in which it is linear, as only such a one can be compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, product

from gmpy2 import mpq

from hushmeter.sql.derived import Derivations, Linear
from hushmeter_core.errors import QueryError
from hushmeter_core.plan import DERIVED, Term

MAX_CASES = 512

Terms = Mapping[Term, mpq]


@dataclass(frozen=True)
class Case:
    """The rows that have some channels and lack others, and pass some tests and fail others."""

    present: frozenset[int]
    absent: frozenset[int]
    passed: frozenset[int]
    failed: frozenset[int]

    def includes(self, other: "Case") -> bool:
        """To the cloud, which can ask that a row has a channel, and not that it lacks one."""
        return (
            self.present <= other.present
            and self.passed <= other.passed
            and self.failed <= other.failed
        )


def linear_cases(value: Terms, known: Terms, derivations: Derivations) -> dict[Case, Linear | None]:
    """Every row at which the expression is not NULL is in exactly one. None stands for NULL."""
    found: dict[Case, Linear | None] = {}
    for case in _cases([*value, *known], derivations):
        found[case] = _linear(_within(case, value)) if _within(case, known) else None
        if len(found) > MAX_CASES:
            raise QueryError(f"what is compared has over {MAX_CASES} cases: simplify it")
    return found


def _cases(terms: Sequence[Term], derivations: Derivations) -> Iterator[Case]:
    if not terms:
        return
    channels = frozenset(channel for term in terms for channel in term.over)
    needed = channels.intersection(*(term.over for term in terms))
    tests = {factor for term in terms for factor in term.factors if factor >= DERIVED}
    for present in map(needed.union, _subsets(sorted(channels - needed))):
        testable = frozenset(t for t in tests if present.issuperset(derivations.term(t).over))
        ladders = derivations.ladders(testable)
        for heights in product(*(range(len(ladder) + 1) for ladder in ladders)):
            climbed = (ladder[:height] for ladder, height in zip(ladders, heights, strict=True))
            passed = frozenset(chain(*climbed))
            yield Case(present, channels - present, passed, testable - passed)


def _subsets(items: Sequence[int]) -> Iterable[tuple[int, ...]]:
    """The smaller first."""
    return chain.from_iterable(combinations(items, size) for size in range(len(items) + 1))


def _within(case: Case, terms: Terms) -> dict[tuple[int, ...], mpq]:
    """The coefficient of each product that is left once the case is known."""
    total: dict[tuple[int, ...], mpq] = defaultdict(mpq)
    for term, coefficient in terms.items():
        tests = (factor for factor in term.factors if factor >= DERIVED)
        if case.present.issuperset(term.over) and case.passed.issuperset(tests):
            total[tuple(factor for factor in term.factors if factor < DERIVED)] += coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}


def _linear(products: dict[tuple[int, ...], mpq]) -> Linear:
    constant = products.pop((), mpq(0))
    if any(len(factors) > 1 for factors in products):
        raise QueryError(
            "cannot compare a product of encrypted values, or take its extreme: compare a channel, "
            "or a sum of channels with public coefficients. A secret series counts as encrypted"
        )
    return Linear.of({factors[0]: number for factors, number in products.items()}, constant)
