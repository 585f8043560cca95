"""`hushmeter import --lean` against DuckDB's load of the same files: `python -m bench.importing`.

The files have a row per meter and day: name, date, then 48 half-hours of kWh. Without arguments
it makes six of them, the size of the London year.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np

from bench.processes import HUSHMETER, hushmeter

TARGET_RATIO = 30
TARGET_BYTES = 10**9
LOADS_PER_ROUND = 3


@dataclass(frozen=True)
class Round:
    duckdb_seconds: float
    import_seconds: float
    peak_bytes: int

    @property
    def ratio(self) -> float:
        return self.import_seconds / self.duckdb_seconds


def make_files(folder: Path, cohorts: int = 6, meters: int = 31, days: int = 365) -> list[Path]:
    random = np.random.default_rng(0)
    times = ",".join(f"{slot // 2:02}:{slot % 2 * 30:02}:00" for slot in range(48))
    texts = [f"{value / 1000:g}" for value in range(10_000)] + [""]
    paths = [folder / f"street-{cohort}.csv" for cohort in range(cohorts)]
    for cohort, path in enumerate(paths):
        lines = [f"LCLid,Date,{times}"]
        for meter in range(cohort * meters, (cohort + 1) * meters):
            values = np.minimum(random.lognormal(4.8, 0.9, (days, 48)), 9999).astype(np.int64)
            values[random.random(values.shape) < 0.001] = -1
            for day, row in enumerate(values.tolist()):
                cells = ",".join([texts[value] for value in row])
                lines.append(f"MAC{meter:06},{date(2013, 1, 1) + timedelta(day)},{cells}")
        path.write_text("\n".join(lines) + "\n")
    return paths


def time_duckdb(files: list[Path]) -> float:
    with duckdb.connect() as db:
        start = time.perf_counter()
        db.execute("CREATE TABLE plain AS FROM read_csv(?)", [list(map(str, files))])
        return time.perf_counter() - start


def right_answer(files: list[Path]) -> tuple[int, Decimal]:
    query = """SELECT count(value), sum(value::DECIMAL(18, 9)::DECIMAL(18, 3))
               FROM (UNPIVOT plain ON COLUMNS('^[0-9]+:'))"""
    with duckdb.connect() as db:
        db.read_csv(list(map(str, files)), all_varchar=True).create_view("plain")
        ((count, total),) = db.execute(query).fetchall()
    return count, total


def _run(*arguments: object) -> str:
    done = subprocess.run([*HUSHMETER, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def run_round(files: list[Path], expected: tuple[int, Decimal]) -> Round:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder) / "home"
        _run("init", "--home", home)
        loads = [time_duckdb(files) for _ in range(LOADS_PER_ROUND)]
        done = hushmeter("import", *files, "--home", home, "--lean")
        loads += [time_duckdb(files) for _ in range(LOADS_PER_ROUND)]
        for table, count in (("readings", "count(kwh)"), ("totals", "sum(meters)")):
            sql = f"SELECT {count} AS n, sum(kwh) AS kwh FROM {table}"
            answer = _run("query", sql, "--home", home, "--format", "json")
            (row,) = json.loads(answer, parse_float=Decimal)
            if (row["n"], row["kwh"]) != expected:
                sys.exit(f"wrong answer from {table}: {row}, where DuckDB has {expected}")
    return Round(min(loads), done.seconds, sum(done.peaks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not Path("/proc/self/status").exists():
        sys.exit("this benchmark reads memory from /proc: run it on Linux")
    with tempfile.TemporaryDirectory() as folder:
        files = options.files or make_files(Path(folder))
        expected = right_answer(files)
        print(f"{expected[0]:,} readings, {expected[1]:,} kWh, in {len(files)} files\n")
        print("| DuckDB's load, s | import, s | ratio | peak memory, MB |\n|--:|--:|--:|--:|")
        rounds = []
        for _ in range(options.rounds):
            rounds.append(found := run_round(files, expected))
            print(
                f"| {found.duckdb_seconds:.2f} | {found.import_seconds:.1f} | {found.ratio:.1f} "
                f"| {found.peak_bytes / 1e6:.0f} |",
                flush=True,
            )
    ratio = statistics.median(found.ratio for found in rounds)
    peak = max(found.peak_bytes for found in rounds)
    print(f"\nmedian ratio {ratio:.1f}, peak {peak / 1e6:.0f} MB")
    if ratio > TARGET_RATIO or peak >= TARGET_BYTES:
        sys.exit(f"missed the target: a ratio of at most {TARGET_RATIO}, in under 1 GB")


if __name__ == "__main__":
    main()
