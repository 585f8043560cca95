"""A SELECT's FROM and WHERE with the encrypted columns taken out, so that DuckDB can run them.

Each encrypted table gives way to a view of its public columns and a hidden one, which subqueries
pass up. An encrypted column that a subquery passes up becomes a formula.
"""

from dataclasses import dataclass, field

from sqlglot import exp

from hushmeter.sql import formula, syntax
from hushmeter.sql.dialect import parse_expression, to_sql
from hushmeter.sql.formula import Formula
from hushmeter.sql.refusals import depends_on_a_reading
from hushmeter.sql.scope import Scope, Secret
from hushmeter.sql.sources import Flow, is_plain, point_at, sources, table_name
from hushmeter.sql.workspace import Workspace, column_type
from hushmeter_core.abilities import Abilities
from hushmeter_core.errors import QueryError
from hushmeter_core.plan import MAX_SERIES, PARTNER, SERIES, Source


@dataclass
class Relation:
    source: Source
    views: list[str] = field(default_factory=list)  # two in a self-join
    series: list[str] = field(default_factory=list)  # secret ones, in the order of their variables
    required: set[int] = field(default_factory=set)  # the channels that WHERE asks a row to have
    guards: list[Formula] = field(default_factory=list)  # its other conditions on readings
    guard_inputs: list[exp.Expr] = field(default_factory=list)

    @staticmethod
    def cell(side: int) -> str:
        return f"__cell{side}"

    @staticmethod
    def series_slot(index: int) -> str:
        return f"__slot{index}"


class RelationBuilder:
    def __init__(
        self, workspace: Workspace, flow: Flow, source: Source, abilities: Abilities
    ) -> None:
        self._abilities = abilities
        self._workspace = workspace
        self._flow = flow
        self.relation = Relation(source)

    def enter(self, select: exp.Select) -> Scope:
        """Rewrite the SELECT's sources and conditions, and say what its columns then are."""
        secrets: dict[str, dict[str, Secret]] = {}
        hidden: list[str] = []
        for position, source in enumerate(sources(select)):
            name = table_name(source)
            alias = source.alias_or_name.lower() or self._workspace.new_name()
            if name is None and not self._flow.passes_rows(source):
                continue
            if not is_plain(source):
                raise QueryError(
                    f"cannot sample, pivot or rename the columns of {name}: filter it by cohort "
                    "or time, and rename or pivot the aggregates"
                )
            if name is None or name == self.relation.source:
                _check_joins(select, position)
            if name is None:
                secrets[alias] = self._pass_up(source.this, hidden)
            elif name == self.relation.source:
                secrets[alias] = self._add_table(source, hidden)
            else:
                secrets[alias] = self._add_series(source, name, hidden)
        for join in select.args.get("joins") or ():
            if shared := _secrets_in_using(join, secrets):
                raise depends_on_a_reading("join on", shared)
        scope = Scope(self._workspace, select, secrets, hidden, self._abilities)
        self._split_where(select, scope)
        return scope

    def _add_table(self, table: exp.Expr, hidden: list[str]) -> dict[str, Secret]:
        relation, side = self.relation, len(self.relation.views)
        if side == 2:
            raise QueryError(
                "readings can be joined with itself only once: aggregate the others in subqueries"
            )
        relation.views.append(self._workspace.empty_rows(relation.source, relation.cell(side)))
        point_at(table, relation.views[-1])
        hidden.append(relation.cell(side))
        return {
            name: Secret(
                formula.variable(side * PARTNER + channel.id, channel.decimals),
                column_type(relation.source, channel.decimals),
            )
            for name, channel in self._workspace.channels.items()
        }

    def _add_series(self, table: exp.Expr, name: str, hidden: list[str]) -> dict[str, Secret]:
        index, series = len(self.relation.series), self._workspace.series[name]
        if index == MAX_SERIES:
            raise QueryError(f"a SELECT can join at most {MAX_SERIES} secret series: split it")
        self.relation.series.append(series.name)
        slot = self.relation.series_slot(index)
        hidden.append(slot)
        point_at(table, self._workspace.series_slots(series, slot))
        joined = formula.public(f"({slot} IS NOT NULL)", f"whether {name} has a value")
        value = formula.choice(joined, formula.variable(SERIES + index, series.decimals))
        return {"value": Secret(value, column_type(name, series.decimals))}

    def _pass_up(self, select: exp.Select, hidden: list[str]) -> dict[str, Secret]:
        guards, outer = self.relation.guards, len(self.relation.guards)
        scope = self.enter(select)
        passed: dict[str, Secret] = {}
        kept, exported = [], dict[str, str]()
        for item in select.expressions:
            resolved = scope.resolved(item.unalias())
            if item.is_star:
                passed = scope.expand_star(item) | passed
                kept.append(item)
            elif scope.translator.is_secret(resolved):
                secret = Secret(scope.translator.value(resolved), scope.type_of(resolved))
                passed.setdefault(item.alias_or_name.lower(), secret)
            else:
                kept.append(scope.public(item, "pass up"))

        def export(sql: str) -> str:
            return exported.setdefault(sql, self._workspace.new_name())

        passed = {n: Secret(s.formula.with_public(export), s.type) for n, s in passed.items()}
        guards[outer:] = [guard.with_public(export) for guard in guards[outer:]]
        kept += [exp.alias_(parse_expression(sql), name) for sql, name in exported.items()]
        select.set("expressions", [*kept, *map(exp.column, scope.hidden)])
        select.set("order", None)
        hidden += scope.hidden
        if twice := passed.keys() & set(self._workspace.columns_of(select, to_sql(select))):
            raise QueryError(f"a subquery has two columns named {min(twice)}: rename one")
        return passed

    def _split_where(self, select: exp.Select, scope: Scope) -> None:
        """The cloud keeps the rows that have a channel. Other secret conditions become guards."""
        for join in select.args.get("joins") or ():
            if on := join.args.get("on"):
                scope.public(on, "join on")
        public = []
        for condition in syntax.conjuncts(select):
            channel = _required_channel(scope, resolved := scope.resolved(condition))
            if channel is not None and self.relation.source == "readings":
                self.relation.required.add(channel)
            elif (guard := scope.translator.condition(resolved)).operator == "public":
                public.append(scope.public(condition, "filter on"))
            elif self._abilities.compares:
                self.relation.guards.append(guard)
                self.relation.guard_inputs.append(resolved)
            else:
                raise QueryError(
                    f"cannot filter on {to_sql(condition)} in WHERE, which takes only a channel's "
                    "IS NOT NULL: move it to the aggregates, as in count(*) FILTER (kwh IS NULL)"
                )
        select.set("where", exp.Where(this=exp.and_(*public)) if public else None)


def _required_channel(scope: Scope, condition: exp.Expr) -> int | None:
    """The variable x of a condition `x IS NOT NULL`."""
    negation = condition.unnest()
    test = negation.this.unnest() if isinstance(negation, exp.Not) else None
    if not (isinstance(test, exp.Is) and isinstance(test.expression, exp.Null)):
        return None
    column = test.this.unnest()
    found: Formula | None = scope.formula(column) if isinstance(column, exp.Column) else None
    return found.variable if found and found.operator == "variable" else None


def _secrets_in_using(join: exp.Join, secrets: dict[str, dict[str, Secret]]) -> exp.Expr | None:
    names = set().union(*secrets.values())
    return next((n for n in join.args.get("using") or () if n.name.lower() in names), None)


def _check_joins(select: exp.Select, position: int) -> None:
    """A row's fate must not depend on which other readings exist: one row stands for many."""
    for index, join in enumerate(select.args.get("joins") or (), 1):
        pads_it = (index == position and join.side in ("LEFT", "FULL")) or (
            index > position and join.side in ("RIGHT", "FULL")
        )
        searches_it = index == position and (join.kind in ("SEMI", "ANTI") or join.method == "ASOF")
        if pads_it or searches_it or join.method in ("NATURAL", "POSITIONAL"):
            kind = " ".join(filter(None, (join.method, join.side, join.kind)))
            raise QueryError(
                f"cannot use this {kind} JOIN on readings: start FROM readings and JOIN or LEFT "
                "JOIN the rest with USING or ON, or aggregate readings in a subquery and join that"
            )
