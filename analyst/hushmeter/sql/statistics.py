"""One aggregate call: the terms that it needs, and its value over some of the groups."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from gmpy2 import mpq
from sqlglot import exp

from hushmeter.sql.aggregates import Aggregate, Extremum, Number
from hushmeter.sql.formula import Formula
from hushmeter.sql.polynomial import Expander, Polynomial
from hushmeter_core.errors import InconsistentError, RangeError
from hushmeter_core.plan import Term

Sums = Mapping[Term, Sequence[int]]  # by group
Member = tuple[int, int]  # a group, and the number of its public values


@dataclass
class Call:
    """An aggregate that the cloud's sums answer. `node` includes its FILTER."""

    node: exp.Expr
    aggregate: Aggregate | Extremum
    arguments: list[Formula]
    type: str  # for arg_max and arg_min, of what they compare
    inputs: list[exp.Expr]  # what `arguments` were translated from, with aliases written out

    def parts(self) -> list[Formula]:
        return [node for argument in self.arguments for node in argument.nodes()]


class Statistic:
    def __init__(self, call: Call, aggregate: Aggregate, expander: Expander, rows: Term) -> None:
        self._aggregate, self._type = aggregate, call.type
        expansions = [expander.expand(argument) for argument in call.arguments]
        counted = expander.single(rows)
        for expansion in expansions:
            counted *= expansion.known
        moments = [counted]
        for powers in aggregate.moments:
            moments.append(counted)
            for expansion, power in zip(expansions, powers, strict=True):
                for _ in range(power):
                    moments[-1] *= expansion.value
        self._moments = [_listed(moment) for moment in moments]
        self.terms = {term for moment in moments for term in moment.terms}
        self.mixes_rows = mixes_rows(call, self.terms)

    def text(self, sums: Sums, members: Sequence[Member], *, noisy: bool = False) -> str | None:
        moments = []
        for moment in self._moments:
            total = mpq(0)
            for term, factors in moment:
                values = sums[term]
                for group, weights in members:
                    total += factors[weights] * values[group]
            moments.append(total)
        # Noise can take a count of the readings beyond a threshold to 0 or below: no divisor.
        has_rows = moments[0] > 0 if self._aggregate.type == "DOUBLE" else moments[0] != 0
        try:
            value = self._aggregate.finish(*moments) if has_rows else self._aggregate.empty
        except InconsistentError:
            if not noisy:
                raise
            value = None  # the noise has made a variance negative
        return as_text(value, self._type)


def mixes_rows(call: Call, terms: Set[Term]) -> bool:
    """Whether sums over different rows are subtracted, so that none may be withheld in part."""
    branches = any(part.operator in ("null?", "coalesce", ">=0") for part in call.parts())
    return branches and len({term.over for term in terms}) > 1


def as_text(value: Number | mpq, sql_type: str) -> str | None:
    if value is None:
        return None
    if sql_type in ("DOUBLE", "FLOAT"):
        try:
            return repr(float(value))
        except OverflowError:
            raise RangeError("a result overflows a DOUBLE: use a lower power") from None
    scale = _scale(sql_type)
    return f"{Decimal(f'{round(value * 10**scale)}e-{scale}'):f}"


@cache
def _scale(sql_type: str) -> int:
    decimal = re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", sql_type)
    return int(decimal[1]) if decimal else 0


def _listed(polynomial: Polynomial) -> list[tuple[Term, list[mpq]]]:
    return [(term, factors.tolist()) for term, factors in polynomial.terms.items()]
