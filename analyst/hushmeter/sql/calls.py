"""Reads one aggregate over encrypted rows into formulas."""

from functools import partial, reduce

from sqlglot import exp

from hushmeter.sql import formula, refusals, syntax
from hushmeter.sql.aggregates import AGGREGATES, EXTREMES, Extremum
from hushmeter.sql.dialect import parse_expression, to_sql
from hushmeter.sql.formula import Formula
from hushmeter.sql.relation import Relation
from hushmeter.sql.scope import Scope
from hushmeter.sql.statistics import Call
from hushmeter.sql.translator import Translator
from hushmeter_core.errors import QueryError


class CallReader:
    def __init__(self, scope: Scope, relation: Relation) -> None:
        self._scope, self._relation = scope, relation
        self._translator, self._abilities = scope.translator, scope.translator.abilities

    def guard_count(self) -> Call | None:
        if not self._relation.guards:
            return None
        arguments, inputs = [self._guarded(formula.ONE)], self._relation.guard_inputs
        return Call(parse_expression("count(*)"), AGGREGATES["count"], arguments, "BIGINT", inputs)

    def read(self, node: exp.Expr) -> Call:
        resolved = self._scope.resolved(node)
        call = resolved.this if isinstance(resolved, exp.Filter) else resolved
        name = syntax.function_name(call)
        self._require_supported(call, name)
        inputs = [a.this if isinstance(a, exp.Order) else a for a in call.expressions]
        if name in EXTREMES:
            found = self._extreme(node, call, EXTREMES[name], inputs)
        else:
            found = self._of_sums(node, call, name, inputs)
        if isinstance(resolved, exp.Filter):
            found.inputs.append(resolved.expression.this)
            condition = self._translator.condition(resolved.expression.this)
            found.arguments = [formula.choice(condition, each) for each in found.arguments]
        found.arguments = [self._guarded(each) for each in found.arguments]
        return found

    def _guarded(self, argument: Formula) -> Formula:
        if guards := self._relation.guards:
            return formula.choice(reduce(partial(formula.combined, "and"), guards), argument)
        return argument

    def _require_supported(self, call: exp.Expr, name: str) -> None:
        is_distinct = any(isinstance(argument, exp.Distinct) for argument in call.expressions)
        if (name not in AGGREGATES or is_distinct) and not self._translator.is_secret(call):
            if self._abilities.compares:
                raise refusals.needs_single_rows(to_sql(call))
            raise QueryError(
                f"cannot filter {to_sql(call)} by which channels a row has: put the channel's "
                "IS NOT NULL into the WHERE clause"
            )
        if is_distinct:
            raise QueryError(
                f"cannot compute {to_sql(call)}, since the cloud cannot tell which readings are "
                "equal: leave out DISTINCT, or ask the same of totals"
            )
        if not (name in AGGREGATES or (name in EXTREMES and self._abilities.compares)):
            raise refusals.not_an_aggregate(name, self._abilities, would_compare=name in EXTREMES)

    def _of_sums(self, node: exp.Expr, call: exp.Expr, name: str, inputs: list[exp.Expr]) -> Call:
        if syntax.counts_rows(call):
            arguments = [formula.ONE]
        elif name == "count":
            translator = Translator(self._scope.formula, self._abilities, only_nulls=True)
            arguments = [translator.value(inputs[0])]
        elif name in ("count_if", "countif"):
            arguments = [self._translator.condition(inputs[0])]
        else:
            arguments = [self._translator.value(each) for each in inputs]
        aggregate = AGGREGATES[name]
        for powers in aggregate.moments:
            degree = sum(power * each.degree for power, each in zip(powers, arguments, strict=True))
            refusals.require_degree(self._abilities, degree)
        return Call(node, aggregate, arguments, aggregate.type or self._scope.type_of(call), inputs)

    def _extreme(
        self, node: exp.Expr, call: exp.Expr, extremum: Extremum, inputs: list[exp.Expr]
    ) -> Call:
        if len(inputs) != 1 + extremum.locates or (extremum.locates and call.find(exp.Order)):
            raise QueryError(
                f"cannot compute {to_sql(call)}: the cloud finds one extreme a group, and breaks "
                "ties by itself. Leave out the count and ORDER BY"
            )
        *shown, compared = inputs
        is_truth = syntax.function_name(call).startswith("bool_")
        argument = (self._translator.condition if is_truth else self._translator.value)(compared)
        for each in shown:
            if self._translator.is_secret(each):
                raise QueryError(
                    f"cannot compute {to_sql(call)}: its first argument must be public, such as "
                    "ts. Ask for the reading itself with max or min"
                )
            # DuckDB skips a NULL. Asking for its length has the grid see which columns it needs.
            sql = to_sql(self._scope.public(each, "return"))
            is_known = formula.public(
                f"(length(CAST(({sql}) AS VARCHAR)) >= 0)", f"whether {sql} has a value"
            )
            argument = formula.choice(is_known, argument)
        compared_type = self._scope.type_of(compared if shown else call)
        if compared_type == "VARCHAR":  # DuckDB puts '10' before '9'
            raise QueryError(f"cannot compute {to_sql(call)}, which compares text: use numbers")
        return Call(node, extremum, [argument], compared_type, inputs)
