"""Walks a query from the inside out, and lets each encrypted table give way to decrypted sums."""

from dataclasses import replace

from sqlglot import exp

from hushmeter.analyst import Analyst
from hushmeter.sql import syntax
from hushmeter.sql.allowance import Allowance
from hushmeter.sql.dialect import parse_expression, to_sql
from hushmeter.sql.freezing import Freezer
from hushmeter.sql.grid import Grid, build_grid, grid_query
from hushmeter.sql.narrowing import narrowed
from hushmeter.sql.relation import Relation, RelationBuilder
from hushmeter.sql.scan import Scan, Scanner
from hushmeter.sql.selections import SLOT_BITS
from hushmeter.sql.sources import Flow, point_at, reader_of, sources, table_name
from hushmeter.sql.steps import Step
from hushmeter.sql.sums_step import SumsStep
from hushmeter.sql.table_steps import SeriesStep, TotalsStep
from hushmeter.sql.workspace import Workspace
from hushmeter_core.catalogue import Catalogue, Cohort
from hushmeter_core.errors import DegreeError, PolicyError, QueryError
from hushmeter_core.plan import NO_PAIRS, Source


class Planner:
    """If it is `dry`, a step is evaluated only when a later one is planned from its result.

    Not even then if that would cost privacy: the later one is planned from stand-ins.
    """

    def __init__(
        self,
        analyst: Analyst,
        catalogue: Catalogue,
        workspace: Workspace,
        *,
        dry: bool,
        allowance: Allowance | None = None,
    ) -> None:
        self._analyst = analyst
        self._catalogue = catalogue
        self._workspace = workspace
        self._dry = dry
        self._allowance = allowance
        secret = {name: {"value"} for name, series in workspace.series.items() if series.secret}
        self._flow = Flow({"readings": workspace.channels.keys(), **secret})
        self._decrypted_series: set[str] = set()  # its views, and the tables made from them
        self._freezer = Freezer(workspace, self._flow, self._decrypted_series)
        self.steps: list[Step] = []
        self.frozen = self._freezer.tables
        self.is_tentative = False

    def plan(self, tree: exp.Expr) -> None:
        self._flow.inline_ctes(tree)
        self._visit(tree)

    def _visit(self, node: exp.Expr) -> None:
        for child in syntax.children_in_order(node):
            self._visit(child)
        if name := table_name(node):
            self._visit_table(node, name)
        elif isinstance(node, exp.Select) and self._flow.reads_readings(node):
            if not (node.parent and self._flow.passes_rows(node.parent)):
                self._freeze_subqueries(node)
                self._add_sums(self._sums(node, "readings"))
        elif isinstance(node, exp.Select):
            for table in [source for source in sources(node) if table_name(source) == "totals"]:
                self._use_totals(table, node)

    def _visit_table(self, table: exp.Expr, name: str) -> None:
        select = reader_of(table)
        beside_readings = select is not None and self._flow.reads_readings(select)
        if name == "readings" and select is None:
            raise QueryError(
                "readings cannot stand here: put it straight into the FROM clause of a SELECT "
                "that aggregates it, with no brackets around a join; PIVOT or SUMMARIZE that SELECT"
            )
        if name == "totals" and (select is None or beside_readings):
            self._use_all_totals(table)
        elif (series := self._workspace.series.get(name)) and not series.secret:
            point_at(table, self._workspace.series_view(series, *self._workspace.content(series)))
        elif series and not beside_readings:
            step = SeriesStep(self._workspace, series)
            self._run(step)
            self._decrypted_series.update(step.views)
            point_at(table, step.views[0])

    def _use_totals(self, table: exp.Expr, select: exp.Select) -> None:
        """Sums of totals cost the analyst two pads a run, and not one a reading."""
        encrypted = [source for source in sources(select) if table_name(source)]
        if len(encrypted) == 1 and "meters" not in syntax.column_names(select):
            self._freeze_subqueries(select)
            trial = select.copy()
            trial.parent, trial.arg_key, trial.index = select.parent, select.arg_key, select.index
            try:
                step = self._sums(trial, "totals")
            except (QueryError, DegreeError):
                pass
            else:
                if all(len(t.factors) <= 1 and len(t.over) <= 1 for t in step.plan.terms):
                    self._add_sums(step)
                    for key in list(select.args):
                        select.set(key, trial.args.get(key))
                    return
        self._use_all_totals(table)

    def _use_all_totals(self, table: exp.Expr) -> None:
        view = self._workspace.empty_rows("totals", Relation.cell(0))
        chosen = narrowed(self._workspace, table, view)
        scan = Scan(chosen, Relation("totals", [view]), [exp.column("cohort"), exp.column("ts")])
        self._run(TotalsStep(self._workspace, view, self._grid(scan)))
        point_at(table, view)

    def _sums(self, select: exp.Select, source: Source) -> SumsStep:
        abilities = self._workspace.abilities
        if source == "totals":  # whatever goes beyond a sum is cheaper on the decrypted ones
            abilities = replace(abilities, degree=2, compares=False)
        builder = RelationBuilder(self._workspace, self._flow, source, abilities)
        scan = Scanner(select, builder.relation, builder.enter(select)).scan()
        if len(scan.relation.views) == 2 and self._catalogue.policy != "open":
            raise PolicyError(NO_PAIRS)
        if scan.guard and self._catalogue.budget and scan.keys:
            raise PolicyError(
                "refused under differential privacy: with a condition on readings in WHERE, noise "
                "would decide which groups exist. Move it into each aggregate's FILTER"
            )
        labels = [*map(to_sql, scan.keys), *scan.weights().values()]
        if scan.locates and not self._workspace.is_open:
            # The cloud names only the slot of an extreme, so the group must tell its cohort.
            scan.keys.append(parse_expression(f"{scan.relation.cell(0)} >> {SLOT_BITS}"))
            labels.append("cohort")
        step = SumsStep(self._workspace, scan, self._grid(scan))
        step.groups_by = list(dict.fromkeys(labels))
        return step

    def _grid(self, scan: Scan) -> Grid:
        query = grid_query(scan)
        roots = [*scan.deciding(), *(cte for cte, _ in syntax.needed_ctes(scan.select, query))]
        nodes = [node for root in roots for node in root.walk()]
        if culprit := next(filter(syntax.is_volatile, nodes), None):
            raise QueryError(
                f"cannot choose or weigh readings by {to_sql(culprit)[:60]}: use something that "
                "repeats its result"
            )
        tables = {node.name for node in nodes if isinstance(node, exp.Table)}
        if tables & self._decrypted_series:
            raise QueryError(
                "choosing or weighing readings by a subquery of a secret series would show the "
                "cloud its pattern: JOIN the series itself USING (ts) and compute inside the "
                "aggregate, as in sum(kwh * value / 100); or join it with totals"
            )
        for step in self.steps:
            if not step.is_decrypted and tables.intersection(step.views):
                if self._catalogue.budget and step.plan.degree:
                    step.pretend()
                    self.is_tentative = True
                else:
                    step.run(dry=False)
        return build_grid(self._workspace, scan, query, self._cohorts)

    def _cohorts(self, with_meters: bool) -> list[Cohort]:
        if with_meters:
            return self._analyst.cloud.catalogue(with_meters=True).cohorts
        return self._catalogue.cohorts

    def _add_sums(self, step: SumsStep) -> None:
        self._run(step)
        step.rewrite()

    def _run(self, step: Step) -> None:
        self.steps.append(step)
        spending = self._allowance.next_step() if self._allowance and step.plan.degree else None
        step.run(dry=self._dry, spending=spending)
        if self._allowance and step.answer.noise:
            self._allowance.note(step.answer.noise)

    def _freeze_subqueries(self, select: exp.Select) -> None:
        if not self._dry:
            self._freezer.freeze(select)
