"""Seeded random queries, whose answers equal DuckDB's. HUSHMETER_SEEDS=N runs N times as many."""

import os
import random
from functools import partial
from types import SimpleNamespace

import pytest

from hushmeter_core.lattice.library import is_installed
from support.twins import CHANNELS, assert_same

BATCHES = 12 * int(os.environ.get("HUSHMETER_SEEDS", 1))
QUERIES_A_BATCH = 25
LATTICE_BATCHES = BATCHES // 3
QUERIES_A_LATTICE_BATCH = 6

CONDITIONS = [
    "cohort != 'b'",
    "minute({ts}) = 0",
    "hour({ts}) BETWEEN 0 AND 3",
    "{ts} >= '2013-03-31' AND {ts} < '2013-04-01'",
    "isodow({ts}) > 5",
    "cohort IN ('a', 'c') OR hour({ts}) < 5",
    "year({ts}) = 1999",
    "nullif(cohort, 'a') = 'b'",
]
KEYS = [
    "cohort",
    "day({ts})",
    "hour({ts}) // 8",
    "date_trunc('day', {ts})",
    "time_bucket(INTERVAL 12 HOUR, {ts})",
    "strftime({ts}, '%a')",
    "CASE WHEN hour({ts}) < 7 THEN 'night' END",
]
OF_ONE = ["var_pop", "var_samp", "stddev_pop", "stddev_samp"]
OF_TWO = ["covar_pop", "covar_samp", "corr", "regr_slope", "regr_intercept", "regr_r2"]


class Generator:
    """`full` allows products of different encrypted values, which lean readings lack."""

    tables = ("readings", "readings", "readings", "totals")

    def __init__(self, chance, full):
        self.chance, self.pick, self.full = chance, chance.choice, full
        table = self.pick(self.tables)
        self.secrets = list(CHANNELS)
        self.numbers = ["hour({ts})", "(minute({ts}) - 15)", "0.25", "-3", "sin(hour({ts}))"]
        self.conditions, self.keys = list(CONDITIONS), list(KEYS)
        self.source, self.names = f"{table} r", {"ts": "r.ts"}
        if table == "readings":
            self.conditions += ["r.meter > 'm2'", "r.meter = 'm4' AND hour({ts}) = 9"]
            self.keys.append("r.meter")
        if chance.random() < 0.25:
            self.source = f"(FROM {table} r WHERE {self.condition()}) r"
        if chance.random() < 0.15 and full:
            self.join_itself(table)
        for name in ("price", "temperature", "secret_price"):
            if chance.random() < 0.25:
                self.join_series(name)

    def join_itself(self, table):
        same, lag = "meter" if table == "readings" else "cohort", self.pick([-1, 1, 2, 24])
        self.source += f"""
            JOIN (SELECT {same} AS other, ts AS later, kwh AS next FROM {table}) o
            ON other = r.{same} AND later = r.ts + INTERVAL '{lag} hours'"""
        self.secrets += ["next"] * 2

    def join_series(self, name):
        self.source += f" {self.pick(['', 'LEFT'])} JOIN {name} ON {name}.ts = r.ts"
        if name == "secret_price":
            self.secrets += [f"{name}.value"] * 2 * self.full
        else:
            self.numbers += [f"{name}.value"] * 3
            self.conditions.append(f"{name}.value > 4")
            self.keys.append(f"sign({name}.value)")

    def condition(self):
        return f"({self.pick(self.conditions).format(**self.names)})"

    def number(self):
        return self.pick(self.numbers).format(**self.names)

    def linear(self, secret=None):
        x, y = secret or self.pick(self.secrets), secret or self.pick(self.secrets)
        return self.pick(
            [
                x,
                x,
                f"({x} * {self.number()})",
                f"({x} - 2 * {y} + {self.number()})",
                f"({x} / 8 - 1)",
                f"coalesce({x}, {self.number()})",
                f"CASE WHEN {self.condition()} THEN {x} ELSE -{y} END",
                f"CASE WHEN {self.condition()} THEN {x} END",
            ]
        )

    def aggregate(self):
        only = None if self.full else self.pick(CHANNELS)
        x, y = self.linear(only), self.linear(only)
        other = self.pick([self.linear(only), self.number()])
        call = self.pick(
            [
                "count(*)",
                f"{self.pick(['sum', 'avg', 'count'])}({self.linear()})",
                f"{self.pick(['sum', 'avg'])}({x} * {y})",
                f"avg(({x} - {y}) ^ 2)",
                f"{self.pick(OF_ONE)}({x})",
                f"{self.pick(OF_TWO)}({x}, {other})",
                f"{self.pick(OF_TWO)}({other}, {x})",
            ]
        )
        if self.chance.random() < 0.2:
            missing = f"{only or self.pick(self.secrets)} IS {self.pick(['', 'NOT'])} NULL"
            call += f" FILTER (WHERE {self.pick([self.condition(), missing])})"
        return self.pick([call] * 4 + [f"{call} / nullif(count(kwh), 0)", f"1 - {call}"])

    def query(self):
        chance = self.chance
        keys = [key.format(**self.names) for key in chance.sample(self.keys, chance.randint(0, 2))]
        outputs = [f"{key} AS k{i}" for i, key in enumerate(keys)]
        outputs += [f"{self.aggregate()} AS v{i}" for i in range(chance.randint(1, 3))]
        sql = f"SELECT {', '.join(outputs)} FROM {self.source}"
        filters = [self.condition(), self.condition(), f"{self.pick(CHANNELS)} IS NOT NULL"]
        if chosen := chance.sample(filters, chance.randint(0, 2)):
            sql += f" WHERE {' AND '.join(chosen)}"
        if not keys:
            return sql
        aliases = ", ".join(f"k{i}" for i in range(len(keys)))
        ordinals = ", ".join(str(i + 1) for i in range(len(keys)))
        sql += f" GROUP BY {self.pick([aliases, ordinals, 'ALL', ', '.join(keys)])}"
        sql += self.pick(["", "", " HAVING sum(kwh) > 0", " HAVING count(*) > 20"])
        sql += f" ORDER BY {aliases} {self.pick(['', 'DESC', 'LIMIT 3'])}"
        return self.pick([sql] * 4 + [f"WITH q AS ({sql}) SELECT count(*), max(v0) FROM q"])


class LatticeGenerator(Generator):
    """Each query has a product. Those past degree 2 are of few values, as a term takes long."""

    tables = ("readings",)

    def __init__(self, chance, is_deep):
        super().__init__(chance, full=True)
        self.is_deep, self.has_product = is_deep, False

    def aggregate(self):
        if self.has_product:
            return f"{self.pick(['sum', 'avg', 'count'])}({self.linear()})"
        self.has_product = True
        if not self.is_deep:
            x, y = self.linear(), self.linear()
            calls = [
                f"sum({x} * {y})",
                f"{self.pick(OF_ONE)}({x})",
                f"{self.pick(OF_TWO)}({x}, {y})",
            ]
            return self.pick(calls)
        x, y, z = (self.pick(self.secrets) for _ in range(3))
        one = self.pick([x, f"({x} / 8 - 1)", f"CASE WHEN {self.condition()} THEN {x} END"])
        return self.pick(
            [
                f"{self.pick(['skewness', 'kurtosis', 'kurtosis_pop'])}({one})",
                f"sum({x}::DOUBLE * {y} * {z})",
                f"avg({x} ^ {self.pick([3, 4, 5])} * {self.number()})",
                f"{self.pick(OF_ONE)}({x} * {y})",
                f"covar_pop({x} * {y}, {z})",
            ]
        )


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_queries_equal_duckdbs(twins, batch):
    chance, full = random.Random(batch), batch % 3 != 0
    twin = ("full" if full else "mixed") + "-compacted" * (batch % 2)
    answers = [
        assert_same(twins, twin, Generator(chance, full).query()) for _ in range(QUERIES_A_BATCH)
    ]
    assert sum(any(row[-1] for row in rows) for rows in answers) > QUERIES_A_BATCH / 3


@pytest.mark.skipif(not is_installed(), reason="SEAL is not installed")
@pytest.mark.parametrize("batch", range(LATTICE_BATCHES))
def test_random_queries_on_the_lattice_equal_duckdbs(twins, batch):
    """Partly lean data leaves the planner no other way. On full data the lattice is asked for."""
    chance, profile = random.Random(f"lattice {batch}"), "mixed" if batch % 4 < 3 else "full"
    connection = twins[profile + "-compacted" * (batch % 2)]
    query = partial(connection.query, evaluator="auto" if batch % 4 == 0 else "lattice")
    pair = {"duckdb": twins["duckdb"], "lattice": SimpleNamespace(query=query)}
    uploaded = connection._analyst.uploaded
    for number in range(QUERIES_A_LATTICE_BATCH):
        assert_same(pair, "lattice", LatticeGenerator(chance, is_deep=number < 2).query())
    assert connection._analyst.uploaded > uploaded or batch >= 4  # later ones may find all cached
