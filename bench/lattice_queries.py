"""One sum of squares by both evaluators, through SQL and a `hushmeter cloud` process."""

import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from bench import processes, questions, service
from bench.figures import require
from bench.queries import COHORT_SIZE
from bench.questions import Question
from bench.readings import PER_KWH, Readings
from hushmeter.session import Evaluator
from hushmeter_cloud.lattice.cache import LATTICE_FOLDER

JOYE_LIBERT = "Joye-Libert, nothing cached"
COLD = "lattice, nothing cached"
LIFTED = "lattice, once lifted"

_WARMING = 3


@dataclass(frozen=True)
class Asked:
    """Seconds from SQL to rows, the analyst's CPU seconds in them, and its bytes of lifts."""

    wall: float
    analyst: float
    uploaded: int


def sum_of_squares(readings: Readings) -> Question:
    (column,) = readings.columns
    total = Decimal(int(column @ column)) / PER_KWH**2
    return Question("SELECT sum(kwh * kwh) FROM readings", [[total]])


def measure(
    readings: Readings, rounds: int, keep: Path | None, *, planned: bool
) -> dict[int, dict[str, Asked]]:
    """The fastest of each, by cores. With `planned`, the planner must pick the lattice itself."""
    found: dict[int, list[dict[str, Asked]]] = {1: [], len(processes.cores()): []}
    with tempfile.TemporaryDirectory() as folder:
        imported = (keep or Path(folder)) / f"{readings.rows}-rows-to-lift"
        if not imported.exists():
            shutil.move(_import(readings, Path(folder)), imported)
        home = shutil.copytree(imported, Path(folder) / "home")
        for _ in range(rounds):
            for cores, turns in found.items():
                turns.append(_turn(home, cores, readings, "auto" if planned else "lattice"))
    return {
        cores: {name: min((turn[name] for turn in turns), key=_wall) for name in turns[0]}
        for cores, turns in found.items()
    }


def _import(readings: Readings, folder: Path) -> Path:
    home, file = folder / "new", readings.write(folder / "readings.parquet", COHORT_SIZE)
    processes.hushmeter("init", "--home", home, "--params", service.PARAMS, "--trust-analyst")
    processes.hushmeter("import", file, "--home", home)
    processes.hushmeter("store", "compact", "--home", home, "--no-moments")
    return home


def _turn(home: Path, cores: int, readings: Readings, lattice: Evaluator) -> dict[str, Asked]:
    """In new processes, with no lattice key or block. A mean unseals the seeds for both sides."""
    processes.hushmeter("key", "forget-lattice", "--home", home)
    shutil.rmtree(home / "cloud" / LATTICE_FOLDER, ignore_errors=True)
    question, found = sum_of_squares(readings), {}
    asked: dict[str, Evaluator] = {JOYE_LIBERT: "joye-libert", COLD: lattice, LIFTED: lattice}
    with service.running(home, cores) as running:
        running.ask(questions.mean(readings), _WARMING)
        for name, evaluator in asked.items():
            found[name] = running.analyst.submit(_ask, home, question, evaluator).result()
            if bool(found[name].uploaded) != (name == COLD):
                raise RuntimeError(f"`{name}` uploaded {found[name].uploaded} bytes of lifts")
    return found


def _ask(home: Path, question: Question, evaluator: Evaluator) -> Asked:
    connection = service._connection(home)
    before, cpu, start = connection._analyst.uploaded, _cpu_seconds(), time.perf_counter()
    result = connection.query(question.sql, evaluator=evaluator)
    wall, cpu = time.perf_counter() - start, _cpu_seconds() - cpu
    require(question.is_answered_by(result.rows) and not result.withheld, f"`{question.sql}`")
    return Asked(wall, cpu, connection._analyst.uploaded - before)


def _cpu_seconds() -> float:
    """With the workers that have ended, as those of a lift have."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _wall(asked: Asked) -> float:
    return asked.wall
