"""Expands a formula into a plan's terms, with exact coefficients for each set of public values.

A term also says which channels a row must have, so NULLs expand too: "has no x" is 1 - "has x".
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from hushmeter.sql.cases import Case, linear_cases
from hushmeter.sql.derived import Derivations, Linear
from hushmeter.sql.formula import Formula
from hushmeter_core.errors import QueryError
from hushmeter_core.plan import MAX_TERMS, Term, is_series

Coefficients = NDArray[Any]  # rationals

_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Polynomial:
    terms: Mapping[Term, Coefficients]
    derivations: Derivations

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return _collected([*self.terms.items(), *other.terms.items()], self.derivations)

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        negated = ((term, -factor) for term, factor in other.terms.items())
        return _collected([*self.terms.items(), *negated], self.derivations)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        product = self.derivations.product
        parts = (
            (Term(product(s.factors + t.factors), tuple(sorted({*s.over, *t.over}))), a * b)
            for s, a in self.terms.items()
            for t, b in other.terms.items()
        )
        return _collected(parts, self.derivations)

    def at(self, number: int) -> dict[Term, mpq]:
        """The terms for one set of public values."""
        return {term: factor[number] for term, factor in self.terms.items() if factor[number]}


def _collected(parts: Iterable[tuple[Term, Coefficients]], derivations: Derivations) -> Polynomial:
    total: dict[Term, Coefficients] = {}
    for term, factor in parts:
        total[term] = total[term] + factor if term in total else factor
        if len(total) > 4 * MAX_TERMS:
            raise QueryError(f"an aggregate needs over {MAX_TERMS} sums a group: simplify it")
    return Polynomial({term: factor for term, factor in total.items() if factor.any()}, derivations)


@dataclass(frozen=True)
class Expansion:
    """`known` is 1 where the formula is not NULL. Elsewhere both are 0. True is 1."""

    value: Polynomial
    known: Polynomial


def weights_sql(parts: Sequence[str]) -> str:
    """One text for a row's values of the public parts, which keeps every digit of a decimal."""
    texts = "".join(f", coalesce('=' || CAST({sql} AS VARCHAR), '')" for sql in parts)
    return f"concat_ws('|', ''{texts})"


class Expander:
    """A coefficient is an array, with an element for each of `texts`, which `weights_sql` made."""

    def __init__(
        self, parts: Sequence[str], texts: Sequence[str], derivations: Derivations
    ) -> None:
        self.derivations = derivations
        self._parts = {sql: position for position, sql in enumerate(parts, 1)}
        self._rows = [text.split("|") for text in texts]
        if any(len(row) != len(parts) + 1 for row in self._rows):
            raise QueryError("an aggregate of readings has text for a value: use a number")
        self._expanded: dict[Formula, Expansion] = {}
        self._one, self._zero = self.single(Term()), Polynomial({}, derivations)

    def single(self, term: Term, factor: Fraction | int = 1) -> Polynomial:
        return self._times(term, np.full(len(self._rows), mpq(factor), object))

    def cases(self, of: Expansion) -> Iterator[tuple[list[int], dict[Case, Linear | None]]]:
        """The numbers of the public values that give the same cases, and those cases."""
        alike, factors = defaultdict(list), [*of.value.terms.values(), *of.known.terms.values()]
        for number in range(len(self._rows)):
            alike[tuple(factor[number] for factor in factors)].append(number)
        for numbers in alike.values():
            value, known = of.value.at(numbers[0]), of.known.at(numbers[0])
            yield numbers, linear_cases(value, known, self.derivations)

    def count_of(self, case: Case) -> dict[Term, mpq]:
        return self._indicator(case).at(0)

    def expand(self, formula: Formula) -> Expansion:
        if formula not in self._expanded:
            self._expanded[formula] = self._expand(formula)
        return self._expanded[formula]

    def _expand(self, formula: Formula) -> Expansion:
        one = self._one
        match formula.operator, [self.expand(operand) for operand in formula.operands]:
            case "constant", _:
                return Expansion(self.single(Term(), formula.number), one)
            case "public", _:
                return self._public(formula)
            case "variable", _:
                over = () if is_series(formula.variable) else (formula.variable,)
                value = self.single(Term((formula.variable,), over), formula.number)
                return Expansion(value, self.single(Term((), over)))
            case "+", [a, b]:
                return Expansion(a.value * b.known + b.value * a.known, a.known * b.known)
            case "*", [a, b]:
                return Expansion(a.value * b.value, a.known * b.known)
            case "1/", [a]:
                return self._reciprocal(a, formula.operands[0])
            case "if", [test, a, b]:
                rest = one - test.value
                return Expansion(
                    test.value * a.value + rest * b.value, test.value * a.known + rest * b.known
                )
            case "coalesce", [a, b]:
                rest = one - a.known
                return Expansion(a.value + rest * b.value, a.known + rest * b.known)
            case "null?", [a]:
                return Expansion(one - a.known, one)
            case ">=0", [a]:
                return Expansion(self._sign_test(a), a.known)
            case "not", [a]:
                return Expansion(a.known - a.value, a.known)
            case "and", [a, b]:
                true = a.value * b.value
                false = one - (one - a.known + a.value) * (one - b.known + b.value)
                return Expansion(true, true + false)
        return Expansion(self._zero, self._zero)

    def _times(self, term: Term, factors: Coefficients) -> Polynomial:
        return _collected([(term, factors)], self.derivations)

    def _sign_test(self, of: Expansion) -> Polynomial:
        where = defaultdict[Case, Coefficients](lambda: np.full(len(self._rows), mpq(0), object))
        for numbers, cases in self.cases(of):
            for case, form in cases.items():
                test, outcome = self.derivations.sign_test(form) if form else (None, False)
                if test is not None and outcome:
                    where[replace(case, passed=case.passed | {test})][numbers] += 1
                elif test is not None:
                    where[replace(case, failed=case.failed | {test})][numbers] += 1
                elif outcome:
                    where[case][numbers] += 1
        parts = (self._times(Term(), mask) * self._indicator(case) for case, mask in where.items())
        return sum(parts, self._zero)

    def _indicator(self, case: Case) -> Polynomial:
        result, test = self.single(Term((), tuple(sorted(case.present)))), self.derivations.term
        for term in map(test, case.passed):
            result *= self.single(term)
        for term in [*map(test, case.failed), *(Term((), (each,)) for each in case.absent)]:
            result *= self._one - self.single(term)
        return result

    def _public(self, formula: Formula) -> Expansion:
        @cache
        def number(text: str) -> object:
            try:
                return mpq(Fraction(_TRUTHS.get(text[1:], text[1:])) if text else 0)
            except ValueError:
                raise QueryError(
                    f"{formula.label} gives {text[1:40]!r}, which cannot weigh a reading: make it "
                    "a finite number, or NULL to leave the row out, as nullif(x, 0) does"
                ) from None

        texts = [row[self._parts[formula.sql]] for row in self._rows]
        values = np.array([number(text) for text in texts], object)
        known = np.array([mpq(bool(text)) for text in texts], object)
        return Expansion(self._times(Term(), values), self._times(Term(), known))

    def _reciprocal(self, divisor: Expansion, formula: Formula) -> Expansion:
        zeros = np.zeros(len(self._rows), object)
        values, known = (part.terms.get(Term(), zeros) for part in (divisor.value, divisor.known))
        if np.any((values == 0) & (known != 0)):
            written = formula.label or "0"
            raise QueryError(
                f"cannot divide readings by {written} where that is 0: write nullif({written}, 0) "
                "to leave those rows out"
            )
        inverses = np.array([1 / value if value else value for value in values], object)
        return Expansion(self._times(Term(), inverses), divisor.known)
