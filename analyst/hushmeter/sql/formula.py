"""An expression over encrypted columns, as a tree whose public parts are left to DuckDB."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from hushmeter_core.errors import QueryError

MAX_NODES = 5000

Operator = Literal[
    "constant", "null", "public", "variable",
    "+", "*", "1/", "if", "coalesce",
    "null?", ">=0", "not", "and",
]  # fmt: skip
_TESTS = ("null?", ">=0")


@dataclass(frozen=True)
class Formula:
    operator: Operator
    operands: tuple["Formula", ...] = ()
    number: Fraction = Fraction(0)  # a constant, or the unit of a variable's stored integers
    variable: int = 0
    sql: str = ""  # of a public part
    label: str = ""  # the same, as the user wrote it
    degree: int = 0
    size: int = 1

    @property
    def is_condition(self) -> bool:
        return self.operator in (*_TESTS, "not", "and")

    def nodes(self) -> Iterator["Formula"]:
        yield self
        for operand in self.operands:
            yield from operand.nodes()

    def with_public(self, change: Callable[[str], str]) -> "Formula":
        if self.operator == "public":
            return replace(self, sql=change(self.sql))
        return replace(self, operands=tuple(each.with_public(change) for each in self.operands))


NULL = Formula("null")
ZERO = Formula("constant")
ONE = Formula("constant", number=Fraction(1))
_MINUS_ONE = Formula("constant", number=Fraction(-1))


def variable(number: int, decimals: int) -> Formula:
    return Formula("variable", number=Fraction(1, 10**decimals), variable=number, degree=1)


def public(sql: str, label: str | None = None) -> Formula:
    return Formula("public", sql=sql, label=sql if label is None else label)


def combined(operator: Operator, *operands: Formula) -> Formula:
    degrees = [operand.degree for operand in operands]
    degree = sum(degrees) if operator == "*" else 0 if operator in _TESTS else max(degrees)
    size = 1 + sum(operand.size for operand in operands)
    if size > MAX_NODES:
        raise QueryError(f"an aggregate's argument has over {MAX_NODES:,} parts: simplify it")
    return Formula(operator, operands, degree=degree, size=size)


def choice(condition: Formula, then: Formula, otherwise: Formula = NULL) -> Formula:
    """A branch's public parts are worked out only where it is taken: they may fail elsewhere."""
    if condition.operator == "public":
        test = condition.sql
        then = then.with_public(lambda sql: f"CASE WHEN {test} THEN {sql} END")
        otherwise = otherwise.with_public(lambda sql: f"CASE WHEN {test} THEN NULL ELSE {sql} END")
    return combined("if", condition, then, otherwise)


def negative(value: Formula) -> Formula:
    return combined("*", value, _MINUS_ONE)


def at_least(left: Formula, right: Formula) -> Formula:
    return combined(">=0", combined("+", left, negative(right)))


def either(first: Formula, second: Formula) -> Formula:
    return combined("not", combined("and", combined("not", first), combined("not", second)))
