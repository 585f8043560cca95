"""Turns an expression over encrypted columns into a formula, if the engine can compute it."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce

from sqlglot import exp

from hushmeter.sql import formula, refusals, syntax
from hushmeter.sql.dialect import to_sql
from hushmeter.sql.formula import NULL, Formula, at_least, choice, combined, either, negative
from hushmeter_core.abilities import Abilities
from hushmeter_core.errors import QueryError

_CONDITIONS = exp.Predicate | exp.Not | exp.And | exp.Or
_COMPARISONS = exp.GT | exp.GTE | exp.LT | exp.LTE | exp.EQ | exp.NEQ | exp.Between | exp.In
_COMPARING_FUNCTIONS = ("abs", "greatest", "least", "nullif")


class Translator:
    """`column` gives an encrypted column's formula, and None for a public one.

    For a count, `only_nulls` lets public values be of any type.
    """

    def __init__(
        self,
        column: Callable[[exp.Column], Formula | None],
        abilities: Abilities,
        *,
        only_nulls: bool = False,
    ) -> None:
        self._column = column
        self.abilities = abilities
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
            return formula.public(sql, to_sql(node))
        name, of = syntax.function_name(node), self.value
        match node:
            case exp.Column() if found := self._column(node):
                return found
            case exp.Cast() if node.to.is_type("double"):
                return of(node.this)
            case exp.Cast() if node.to.is_type("decimal") and _fits(of(node.this), node.to):
                return of(node.this)
            case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES) and isinstance(
                node.this.unnest(), _CONDITIONS
            ):
                return self.condition(node.this)
            case exp.Neg():
                return negative(of(node.this))
            case exp.Add():
                return combined("+", of(node.this), of(node.expression))
            case exp.Sub():
                return combined("+", of(node.this), negative(of(node.expression)))
            case exp.Mul():
                product = combined("*", of(node.this), of(node.expression))
                refusals.require_degree(self.abilities, product.degree)
                return product
            case exp.Div() if not self.is_secret(node.expression):
                return combined("*", of(node.this), combined("1/", of(node.expression)))
            case exp.Pow():
                return self._power(node, node.this, node.expression)
            case exp.Anonymous() if name in ("pow", "power"):
                return self._power(node, *node.expressions)
            case exp.Anonymous() if name in ("coalesce", "ifnull"):
                return reduce(partial(combined, "coalesce"), map(of, node.expressions))
            case exp.Anonymous() if name in _COMPARING_FUNCTIONS and self.abilities.compares:
                return self._comparing_function(name, node.expressions)
            case exp.If():
                return self._case(None, [node], node.args.get("false"))
            case exp.Case():
                return self._case(node.this, node.args["ifs"], node.args.get("default"))
        if isinstance(node, _CONDITIONS):
            return self.condition(node)
        raise refusals.not_polynomial(node, would_compare=name in _COMPARING_FUNCTIONS)

    def condition(self, node: exp.Expr) -> Formula:
        """Who reported is known, so on any engine a condition may ask whether a reading is NULL."""
        if not self.is_secret(node):
            return formula.public(f"CAST(({to_sql(node)}) AS BOOLEAN)", to_sql(node.unnest()))
        match node:
            case exp.Paren():
                return self.condition(node.this)
            case exp.Not():
                return combined("not", self.condition(node.this))
            case exp.And():
                return combined("and", self.condition(node.this), self.condition(node.expression))
            case exp.Or():
                return either(self.condition(node.this), self.condition(node.expression))
            case exp.Is() if isinstance(node.expression, exp.Null):
                return combined("null?", self.value(node.this))
        if not self.abilities.compares:
            raise refusals.depends_on_a_reading("filter on", node, refusals.TO_COMPARE)
        if isinstance(node, exp.Column) and (found := self._column(node)):  # from a subquery
            return found if found.is_condition else combined("not", _equal(found, formula.ZERO))
        if not isinstance(node, _COMPARISONS):
            raise refusals.not_a_comparison(node)
        return self._comparison(node)

    def _comparison(self, node: exp.Expr) -> Formula:
        left = self._operand(node.this)
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            low, high = self._operand(node.args["low"]), self._operand(node.args["high"])
            return combined("and", at_least(left, low), at_least(high, left))
        if isinstance(node, exp.In) and node.expressions:
            return reduce(either, (_equal(left, self._operand(n)) for n in node.expressions))
        if isinstance(node, exp.Between | exp.In):
            raise refusals.not_a_comparison(node)
        right = self._operand(node.expression)
        if isinstance(node, exp.EQ | exp.NEQ):
            holds = _equal(left, right)
        elif isinstance(node, exp.GTE | exp.LT):
            holds = at_least(left, right)
        else:
            holds = at_least(right, left)
        return combined("not", holds) if isinstance(node, exp.NEQ | exp.LT | exp.GT) else holds

    def _operand(self, node: exp.Expr) -> Formula:
        """What is compared counts by its value, even inside a count."""
        if isinstance(node, exp.Any | exp.All) or node.unnest().is_string:
            raise QueryError(f"cannot compare a reading with {to_sql(node)[:60]}: give one number")
        return Translator(self._column, self.abilities).value(node)

    def _comparing_function(self, name: str, arguments: list[exp.Expr]) -> Formula:
        first, *rest = map(self._operand, arguments)
        if name == "abs":
            return choice(at_least(first, formula.ZERO), first, negative(first))
        if name == "nullif":
            return choice(_equal(first, rest[0]), NULL, first)
        for other in rest:  # both skip a NULL
            keeps = at_least(first, other) if name == "greatest" else at_least(other, first)
            first = choice(keeps, first, combined("coalesce", other, first))
        return first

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
            raise refusals.not_polynomial(node)
        result = factor = self.value(base)
        refusals.require_degree(self.abilities, factor.degree * int(power.number))
        for _ in range(int(power.number) - 1):
            result = combined("*", result, factor)
        return result


def _equal(left: Formula, right: Formula) -> Formula:
    return combined("and", at_least(left, right), at_least(right, left))


def _fits(found: Formula, decimal: exp.DataType) -> bool:
    """Whether a cast keeps every digit of a channel."""
    sizes = [int(size.name) for size in decimal.expressions] or [18, 3]
    scale = sizes[1] if len(sizes) > 1 else 0
    keeps_decimals = (found.number * 10**scale).denominator == 1
    return found.operator == "variable" and keeps_decimals and sizes[0] - scale >= 4
