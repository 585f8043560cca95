"""An aggregate's argument as a polynomial in the channels' stored integers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from sqlglot import exp

from hushmeter.sql.workspace import to_sql
from hushmeter_core.channels import Channel
from hushmeter_core.errors import DegreeError, QueryError

Monomial = tuple[int, ...]

_HIGHEST_DEGREE = 2


@dataclass(frozen=True)
class Polynomial:
    """`channels` are all that it mentions: where one is NULL, so is the expression."""

    coefficients: Mapping[Monomial, Fraction]
    channels: frozenset[int] = frozenset()

    @classmethod
    def constant(cls, value: Fraction | int) -> "Polynomial":
        return cls({(): Fraction(value)})

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return self._combined(other, [*self.coefficients.items(), *other.coefficients.items()])

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        products = [
            (tuple(sorted(left + right)), a * b)
            for left, a in self.coefficients.items()
            for right, b in other.coefficients.items()
        ]
        if any(len(monomial) > _HIGHEST_DEGREE for monomial, _ in products):
            raise DegreeError(
                "the query multiplies more than two readings, and the scheme stops at degree 2: "
                "sum or average at most a product of two, and take variances of linear expressions"
            )
        return self._combined(other, products)

    def _combined(
        self, other: "Polynomial", terms: list[tuple[Monomial, Fraction]]
    ) -> "Polynomial":
        total: dict[Monomial, Fraction] = defaultdict(Fraction)
        for monomial, coefficient in terms:
            total[monomial] += coefficient
        return Polynomial({m: c for m, c in total.items() if c}, self.channels | other.channels)


def polynomial(node: exp.Expr, channels: Mapping[str, Channel]) -> Polynomial:
    def of(child: exp.Expr) -> Polynomial:
        return polynomial(child, channels)

    match node:
        case exp.Column() if node.name.lower() in channels:
            channel = channels[node.name.lower()]
            unit = Fraction(1, 10**channel.decimals)
            return Polynomial({(channel.id,): unit}, frozenset([channel.id]))
        case exp.Literal() if node.is_number:
            return Polynomial.constant(Fraction(node.name))
        case exp.Paren():
            return of(node.this)
        case exp.Cast() if node.to.is_type("double"):
            return of(node.this)
        case exp.Neg():
            return of(node.this) * Polynomial.constant(-1)
        case exp.Add():
            return of(node.this) + of(node.expression)
        case exp.Sub():
            return of(node.this) + of(node.expression) * Polynomial.constant(-1)
        case exp.Mul():
            return of(node.this) * of(node.expression)
        case exp.Div() if divisor := _constant(of(node.expression)):
            return of(node.this) * Polynomial.constant(1 / divisor)
        case exp.Anonymous() if node.name.lower() in ("pow", "power"):
            return of(
                exp.Pow(this=node.expressions[0].copy(), expression=node.expressions[1].copy())
            )
        case exp.Pow() if (power := _constant(of(node.expression))) in (1, 2, 3, 4):
            result = base = of(node.this)
            for _ in range(int(power or 1) - 1):
                result *= base
            return result
    raise QueryError(
        f"cannot compute {to_sql(node)} inside an aggregate of encrypted readings: use channels "
        "and constants with +, -, * and division by a constant; to choose rows by cohort or time, "
        "add FILTER (WHERE ...) to the aggregate"
    )


def _constant(value: Polynomial) -> Fraction | None:
    return None if value.channels else value.coefficients.get((), Fraction(0))
