"""An expression over encrypted columns, as a tree whose public parts are left to DuckDB."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import Literal

from sqlglot import exp

from hushmeter.sql import syntax
from hushmeter.sql.dialect import to_sql
from hushmeter_core.errors import DegreeError, QueryError

HIGHEST_DEGREE = 2
MAX_NODES = 5000

Operator = Literal[
    "constant", "null", "public", "variable",
    "+", "*", "1/", "if", "coalesce",
    "null?", "not", "and",
]  # fmt: skip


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

    def nodes(self) -> Iterator["Formula"]:
        yield self
        for operand in self.operands:
            yield from operand.nodes()

    def with_public(self, change: Callable[[str], str]) -> "Formula":
        if self.operator == "public":
            return replace(self, sql=change(self.sql))
        return replace(self, operands=tuple(each.with_public(change) for each in self.operands))


NULL = Formula("null")
ONE = Formula("constant", number=Fraction(1))
_MINUS_ONE = Formula("constant", number=Fraction(-1))


def variable(number: int, decimals: int) -> Formula:
    return Formula("variable", number=Fraction(1, 10**decimals), variable=number, degree=1)


def public(sql: str, label: str | None = None) -> Formula:
    return Formula("public", sql=sql, label=sql if label is None else label)


def combined(operator: Operator, *operands: Formula) -> Formula:
    degrees = [operand.degree for operand in operands]
    degree = sum(degrees) if operator == "*" else 0 if operator == "null?" else max(degrees)
    size = 1 + sum(operand.size for operand in operands)
    require_degree(degree)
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


def require_degree(degree: int) -> None:
    if degree > HIGHEST_DEGREE:
        raise DegreeError(
            "the query multiplies more than two encrypted values, and the scheme stops at degree "
            "2: sum or average at most a product of two, and take variances and correlations of "
            "linear expressions; or ask over totals. A secret series counts, a public one does not"
        )


class Translator:
    """`column` gives an encrypted column's formula, and None for a public one.

    For a count, `only_nulls` lets public values be of any type.
    """

    def __init__(
        self, column: Callable[[exp.Column], Formula | None], *, only_nulls: bool = False
    ) -> None:
        self._column = column
        self._only_nulls = only_nulls

    def is_secret(self, root: exp.Expr) -> bool:
        columns = (node for node in syntax.own_nodes(root) if isinstance(node, exp.Column))
        return any(self._column(column) for column in columns)

    def value(self, node: exp.Expr) -> Formula:
        if isinstance(node, exp.Literal) and node.is_number:
            return Formula("constant", number=Fraction(node.name))
        if isinstance(node, exp.Paren):
            return self.value(node.this)
        if not self.is_secret(node):
            sql = f"({to_sql(node)})"
            if self._only_nulls:
                sql = f"CASE WHEN {sql} IS NOT NULL THEN 1 END"
            return public(sql, to_sql(node))
        name, of = syntax.function_name(node), self.value
        match node:
            case exp.Column() if formula := self._column(node):
                return formula
            case exp.Cast() if node.to.is_type("double"):
                return of(node.this)
            case exp.Cast() if node.to.is_type("decimal") and _fits(of(node.this), node.to):
                return of(node.this)
            case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES) and isinstance(
                node.this.unnest(), exp.Is | exp.Not | exp.And | exp.Or
            ):
                return self.condition(node.this)
            case exp.Neg():
                return combined("*", of(node.this), _MINUS_ONE)
            case exp.Add():
                return combined("+", of(node.this), of(node.expression))
            case exp.Sub():
                return combined("+", of(node.this), combined("*", of(node.expression), _MINUS_ONE))
            case exp.Mul():
                return combined("*", of(node.this), of(node.expression))
            case exp.Div() if not self.is_secret(node.expression):
                return combined("*", of(node.this), combined("1/", of(node.expression)))
            case exp.Pow():
                return self._power(node, node.this, node.expression)
            case exp.Anonymous() if name in ("pow", "power"):
                return self._power(node, *node.expressions)
            case exp.Anonymous() if name in ("coalesce", "ifnull"):
                return reduce(lambda a, b: combined("coalesce", a, b), map(of, node.expressions))
            case exp.If():
                return self._case(None, [node], node.args.get("false"))
            case exp.Case():
                return self._case(node.this, node.args["ifs"], node.args.get("default"))
        raise _not_polynomial(node)

    def condition(self, node: exp.Expr) -> Formula:
        """Who reported is known, so a condition may ask whether a reading is NULL."""
        if not self.is_secret(node):
            return public(f"CAST(({to_sql(node)}) AS BOOLEAN)", to_sql(node.unnest()))
        match node:
            case exp.Paren():
                return self.condition(node.this)
            case exp.Not():
                return combined("not", self.condition(node.this))
            case exp.And():
                return combined("and", self.condition(node.this), self.condition(node.expression))
            case exp.Or():
                neither = (combined("not", self.condition(n)) for n in (node.this, node.expression))
                return combined("not", combined("and", *neither))
            case exp.Is() if isinstance(node.expression, exp.Null):
                return combined("null?", self.value(node.this))
        raise depends_on_a_reading("filter on", node)

    def _case(self, subject: exp.Expr | None, ifs: list[exp.If], last: exp.Expr | None) -> Formula:
        result = self.value(last) if last else NULL
        for branch in reversed(ifs):
            test = branch.this
            if subject:
                test = exp.EQ(this=exp.paren(subject), expression=exp.paren(test))
            result = choice(self.condition(test), self.value(branch.args["true"]), result)
        return result

    def _power(self, node: exp.Expr, base: exp.Expr, exponent: exp.Expr) -> Formula:
        power = self.value(exponent)
        if power.operator != "constant" or power.number.denominator != 1 or power.number < 1:
            raise _not_polynomial(node)
        result = factor = self.value(base)
        for _ in range(int(power.number) - 1):
            result = combined("*", result, factor)
        return result


def _fits(formula: Formula, decimal: exp.DataType) -> bool:
    """Whether a cast keeps every digit of a channel."""
    sizes = [int(size.name) for size in decimal.expressions] or [18, 3]
    scale = sizes[1] if len(sizes) > 1 else 0
    keeps_decimals = (formula.number * 10**scale).denominator == 1
    return formula.operator == "variable" and keeps_decimals and sizes[0] - scale >= 4


def depends_on_a_reading(verb: str, node: exp.Expr) -> QueryError:
    return QueryError(
        f"cannot {verb} a reading or a secret value, as in {to_sql(node.unnest())}, since the "
        "cloud never sees one: use cohort, ts and public series, or put a condition on a sum in "
        "HAVING, or ask the same of totals, which take any SQL"
    )


def _not_polynomial(node: exp.Expr) -> QueryError:
    return QueryError(
        f"cannot compute {to_sql(node)} on encrypted readings: they can be added and multiplied, "
        "and divided by something public. Apply the rest to the aggregate, as in "
        "sqrt(avg(kwh * kwh)) or sum(a) / sum(b), or ask the same of totals, which take any SQL"
    )
