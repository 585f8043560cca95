"""Expands a formula into a plan's terms, with exact coefficients for each set of public values.

A term also says which channels a row must have, so NULLs expand too: "has no x" is 1 - "has x".
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from hushmeter.sql.formula import Formula
from hushmeter_core.errors import QueryError
from hushmeter_core.plan import MAX_TERMS, SERIES, Term

Coefficients = NDArray[Any]  # rationals

_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Polynomial:
    terms: Mapping[Term, Coefficients]

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return _collected([*self.terms.items(), *other.terms.items()])

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + Polynomial({term: -factor for term, factor in other.terms.items()})

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        return _collected(
            (Term(tuple(sorted(s.factors + t.factors)), tuple(sorted({*s.over, *t.over}))), a * b)
            for s, a in self.terms.items()
            for t, b in other.terms.items()
        )


def _collected(parts: Iterable[tuple[Term, Coefficients]]) -> Polynomial:
    total: dict[Term, Coefficients] = {}
    for term, factor in parts:
        total[term] = total[term] + factor if term in total else factor
        if len(total) > 4 * MAX_TERMS:
            raise QueryError(f"an aggregate needs over {MAX_TERMS} sums a group: simplify it")
    return Polynomial({term: factor for term, factor in total.items() if factor.any()})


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

    def __init__(self, parts: Sequence[str], texts: Sequence[str]) -> None:
        self._parts = {sql: position for position, sql in enumerate(parts, 1)}
        self._rows = [text.split("|") for text in texts]
        if any(len(row) != len(parts) + 1 for row in self._rows):
            raise QueryError("an aggregate of readings has text for a value: use a number")
        self._expanded: dict[Formula, Expansion] = {}
        self._one, self._zero = self.single(Term()), Polynomial({})

    def single(self, term: Term, factor: Fraction | int = 1) -> Polynomial:
        return _collected([(term, np.full(len(self._rows), mpq(factor), object))])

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
                over = (formula.variable,) if formula.variable < SERIES else ()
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
            case "not", [a]:
                return Expansion(a.known - a.value, a.known)
            case "and", [a, b]:
                true = a.value * b.value
                false = one - (one - a.known + a.value) * (one - b.known + b.value)
                return Expansion(true, true + false)
        return Expansion(self._zero, self._zero)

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
        return Expansion(_collected([(Term(), values)]), _collected([(Term(), known)]))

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
        return Expansion(_collected([(Term(), inverses)]), divisor.known)
