"""The names that one SELECT can use: which are encrypted, which public, and which its aliases."""

from dataclasses import dataclass

from sqlglot import exp

from hushmeter.sql import syntax
from hushmeter.sql.dialect import parse_expression, to_sql
from hushmeter.sql.formula import MAX_NODES, Formula
from hushmeter.sql.refusals import depends_on_a_reading
from hushmeter.sql.translator import Translator
from hushmeter.sql.workspace import Workspace
from hushmeter_core.abilities import Abilities
from hushmeter_core.errors import QueryError


@dataclass(frozen=True)
class Secret:
    formula: Formula
    type: str


class Scope:
    """`secrets` has the encrypted columns by table. `hidden` ones say which cells a row is from."""

    def __init__(
        self,
        workspace: Workspace,
        select: exp.Select,
        secrets: dict[str, dict[str, Secret]],
        hidden: list[str],
        abilities: Abilities,
    ) -> None:
        self._workspace = workspace
        self._select = select
        self._secrets = secrets
        self.hidden = hidden
        self.translator = Translator(self.formula, abilities)
        self.aliases = {
            item.alias.lower(): item.this
            for item in select.expressions
            if isinstance(item, exp.Alias)
        }
        for join in select.args.get("joins") or ():
            if (on := join.args.get("on")) and self.translator.is_secret(on):
                raise depends_on_a_reading("join on", on)
        public = workspace.columns_of(select, f"SELECT * {syntax.from_clause(select)}")
        self._columns = set(public).union(*secrets.values())

    def formula(self, column: exp.Column) -> Formula | None:
        secret = self._secret(column)
        return secret.formula if secret else None

    def is_single_value(self, node: exp.Expr) -> bool:
        """Whether a node is an encrypted column, or might stand for one."""
        if isinstance(node, exp.Star):
            return not (node.parent and syntax.counts_rows(node.parent))
        if isinstance(node, exp.Column) and not node.is_star:
            name = node.name.lower()
            is_row = name in self._secrets and name not in self._columns | self.aliases.keys()
            return is_row or self._secret(node) is not None
        return isinstance(node, exp.Column | exp.Columns | exp.PositionalColumn)

    def public(self, node: exp.Expr, verb: str) -> exp.Expr:
        """The expression with aliases written out, if it can be worked out before decrypting."""
        resolved = self.resolved(node)
        if any(self.is_single_value(part) for part in syntax.own_nodes(resolved)):
            raise depends_on_a_reading(verb, resolved)
        return resolved

    def resolved(self, root: exp.Expr, seen: frozenset[str] = frozenset()) -> exp.Expr:
        holder = exp.Paren(this=root.copy())
        for node in list(syntax.own_nodes(holder)):
            name = node.name.lower() if isinstance(node, exp.Column) and not node.table else ""
            if name in self.aliases and name not in self._columns | seen:
                meaning = self.resolved(self.aliases[name], seen | {name})
                if sum(1 for _ in meaning.walk()) > MAX_NODES:
                    raise QueryError(f"the alias {name} has over {MAX_NODES:,} parts: simplify it")
                node.replace(exp.Paren(this=meaning))
        result: exp.Expr = holder.this.pop()
        return result

    def expand_star(self, item: exp.Expr) -> dict[str, Secret]:
        """The encrypted columns that a star passes up. It is left with the public ones."""
        star, table = (
            (item.this, item.text("table")) if isinstance(item, exp.Column) else (item, "")
        )
        if any(value for key, value in star.args.items() if key != "except_"):
            raise QueryError(f"cannot pass up {to_sql(item)} from readings: list the columns")
        excluded = star.args.get("except_") or []
        dropped = [self._secret(column) for column in excluded]
        star.set("except_", [c for c, secret in zip(excluded, dropped, strict=True) if not secret])
        found: dict[str, Secret] = {}
        for alias, columns in self._secrets.items():
            for name, secret in columns.items():
                if table.lower() in ("", alias) and not any(secret is gone for gone in dropped):
                    found.setdefault(name, secret)
        return found

    def type_of(self, root: exp.Expr) -> str:
        """The type that DuckDB would give an expression on the plaintext."""
        holder = exp.Paren(this=root.copy())
        for node in list(syntax.own_nodes(holder)):
            if isinstance(node, exp.Column) and (secret := self._secret(node)):
                node.replace(parse_expression(f"CAST(length(version()) AS {secret.type})"))
        query = f"SELECT {to_sql(holder)} {syntax.from_clause(self._select)}"
        return next(iter(self._workspace.columns_of(self._select, query).values()))

    def is_correlated(self, query: exp.Expr) -> bool:
        """Whether a subquery needs this SELECT's columns."""
        try:
            self._workspace.columns_of(self._select, f"FROM ({to_sql(query.unnest())})")
        except QueryError:
            return True
        return False

    def _secret(self, column: exp.Column) -> Secret | None:
        name, table = column.name.lower(), column.table.lower()
        tables = (columns for alias, columns in self._secrets.items() if table in ("", alias))
        return next((columns[name] for columns in tables if name in columns), None)
