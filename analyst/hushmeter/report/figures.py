"""A report's numbers, worked out from the decrypted total of each cohort and slot."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import duckdb

from hushmeter.report.survey import Scope, Survey

PEAK_DAYS = 5

Row = TypeVar("Row")


class Group(NamedTuple):
    """A cohort, or all of them. `filled` counts the slots that have a total."""

    name: str | None
    meters: int
    readings: int
    total: Decimal
    filled: int
    peak: Decimal
    peak_start: int

    @property
    def mean(self) -> float:
        return float(self.total) / self.readings

    @property
    def load_factor(self) -> float | None:
        return float(self.total / self.filled / self.peak) if self.total > 0 else None


class TimeOfDay(NamedTuple):
    """`low` and `high` are the 10th and 90th percentiles of the single slots' means."""

    minute: int
    readings: int
    mean: float
    low: float
    high: float


class Slot(NamedTuple):
    start: int
    readings: int
    total: Decimal


class Day(NamedTuple):
    day: date
    slots: int
    readings: int
    total: Decimal | None


@dataclass(frozen=True)
class Figures:
    start: datetime
    end: datetime
    overall: Group
    cohorts: list[Group]  # the largest total first
    curve: list[TimeOfDay]
    cohort_curves: dict[str, list[tuple[int, float]]]  # minute of the day, mean
    hours: list[tuple[date, int, float]]  # day, hour, mean
    days: list[Day]
    peaks: list[Slot]
    totals: list[float]  # every slot's, the highest first

    @cached_property
    def slots(self) -> int:
        return sum(day.slots for day in self.days)

    def completeness(self, group: Group) -> float:
        return group.readings / (group.meters * self.slots)

    def day_completeness(self, day: Day) -> float:
        return day.readings / (self.overall.meters * day.slots)


_TABLES = """
    CREATE MACRO minute_of_day(ts) AS hour(ts) * 60 + minute(ts);
    CREATE MACRO mean_of(total, readings) AS sum(total)::DOUBLE / sum(readings);
    CREATE TABLE cells AS SELECT *, to_timestamp(start) AS ts FROM decrypted;
    CREATE TABLE slots AS
        SELECT NULL AS cohort, start, ts, sum(readings)::BIGINT AS readings, sum(total) AS total
        FROM cells GROUP BY start, ts"""
_GROUPS = """
    SELECT cohort, max(readings), sum(readings), sum(total), count(*), max(total),
           first(start ORDER BY total DESC, start)
    FROM {table} GROUP BY cohort ORDER BY sum(total) DESC, cohort"""
_CURVE = """
    SELECT minute_of_day(ts), sum(readings), mean_of(total, readings),
           quantile_cont(total::DOUBLE / readings, 0.1),
           quantile_cont(total::DOUBLE / readings, 0.9)
    FROM slots GROUP BY 1 ORDER BY 1"""
_COHORT_CURVES = """
    SELECT cohort, minute_of_day(ts), mean_of(total, readings)
    FROM cells GROUP BY 1, 2 ORDER BY 2"""
# A slot longer than an hour stands for each hour that it covers.
_HOURS = """
    SELECT covered::DATE, hour(covered), mean_of(total, readings)
    FROM (SELECT *, to_timestamp(start + step) AS covered
          FROM slots, range(0, {interval}, 3600) AS steps(step))
    GROUP BY 1, 2 ORDER BY 1, 2"""
_DAYS = """
    SELECT to_timestamp(start)::DATE, count(*), coalesce(sum(readings), 0), sum(total)
    FROM range({start}, {end}, {interval}) AS every(start) LEFT JOIN slots USING (start)
    GROUP BY 1 ORDER BY 1"""
_PEAKS = f"""
    SELECT start, readings, total FROM slots
    QUALIFY row_number() OVER (PARTITION BY ts::DATE ORDER BY total DESC, start) = 1
    ORDER BY total DESC, start LIMIT {PEAK_DAYS}"""


def work_out(survey: Survey, scope: Scope) -> Figures | None:
    """None if no reading counts."""
    if not survey.slots.rows:
        return None
    starts = [row[1] for row in survey.slots]
    start, end = min(starts), max(starts) + scope.interval
    with duckdb.connect() as db:

        def rows(kind: Callable[..., Row], sql: str, **values: Any) -> list[Row]:
            filled = sql.format(start=start, end=end, interval=scope.interval, **values)
            return [kind(*row) for row in db.execute(filled).fetchall()]

        def groups(table: str) -> list[Group]:
            """Without a census, the most meters in one slot stand for the group's."""
            found = rows(Group, _GROUPS, table=table)
            return [g._replace(meters=survey.meters.get(g.name, g.meters)) for g in found]

        db.execute("SET TimeZone = ?", [scope.zone.key])
        db.execute("SET temp_directory = ''; SET enable_progress_bar = false")
        db.register("decrypted", survey.slots.arrow())
        db.execute(_TABLES)
        cohort_curves: dict[str, list[tuple[int, float]]] = {}
        for cohort, minute, mean in db.execute(_COHORT_CURVES).fetchall():
            cohort_curves.setdefault(cohort, []).append((minute, mean))
        return Figures(
            start=datetime.fromtimestamp(start, scope.zone),
            end=datetime.fromtimestamp(end, scope.zone),
            overall=groups("slots")[0],
            cohorts=groups("cells"),
            curve=rows(TimeOfDay, _CURVE),
            cohort_curves=cohort_curves,
            hours=rows(lambda *row: row, _HOURS),
            days=rows(Day, _DAYS),
            peaks=rows(Slot, _PEAKS),
            totals=rows(float, "SELECT total FROM slots ORDER BY total DESC"),
        )
