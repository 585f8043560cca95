"""A sum of squares on the lattice evaluator, beside Joye-Libert, packed SEAL and the paper."""

import argparse
import sys
from pathlib import Path

from bench import lattice_paper, lattice_queries, processes
from bench.figures import Cell, Figures, Target, conclude, machine
from bench.lattice_queries import COLD, JOYE_LIBERT, LIFTED, Asked
from bench.peers.lattice import bgv
from bench.queries import METERS
from bench.readings import Readings
from hushmeter_core.lattice.library import INSTALL, is_installed

FULL_LOG_READINGS = 21
ROUNDS = 3

_TARGETS = {COLD: 2, LIFTED: 10}


def run(figures: Figures, log_readings: int, rounds: int, keep: Path | None = None) -> None:
    readings = Readings.random(1, METERS, (1 << log_readings) // METERS)
    full_size = log_readings >= FULL_LOG_READINGS
    by_cores = lattice_queries.measure(readings, rounds, keep, planned=full_size)
    rows = []
    for cores, found in by_cores.items():
        baseline = found[JOYE_LIBERT].wall
        rows += [_row(name, cores, asked, baseline, readings) for name, asked in found.items()]
        for name, limit in _TARGETS.items():
            work = f"sum of squares on {cores} core{'s' * (cores > 1)}: {name}"
            ratio = baseline / found[name].wall
            target = Target(work, ratio, "at least", limit, "times Joye-Libert", full_size)
            figures.targets.append(target)
    figures.add(
        f"A sum of squares over 2^{log_readings} readings",
        [
            "evaluator",
            "cores",
            "seconds",
            "Joye-Libert over it",
            "analyst's CPU, s",
            "uploaded, bytes a reading",
        ],
        rows + _packed_seal(readings, by_cores[1][JOYE_LIBERT].wall),
        f"From SQL to rows, flooding included; the fastest of {rounds}. Cloud and analyst share "
        "the cores. SEAL alone works in memory, on one plain modulus, and hides no slot or noise.",
    )


def _row(name: str, cores: int, asked: Asked, baseline: float, readings: Readings) -> list[Cell]:
    uploaded = asked.uploaded / readings.rows or None
    return [name, cores, asked.wall, baseline / asked.wall, asked.analyst, uploaded]


def _packed_seal(readings: Readings, baseline: float) -> list[list[Cell]]:
    with processes.worker(1) as worker:
        packed = worker.submit(bgv, readings).result()[-1]
    assert packed.covariance_seconds and packed.encrypt_seconds
    squares = packed.covariance_seconds - packed.mean_seconds
    whole, size = squares + packed.encrypt_seconds * readings.rows, packed.bytes_per_reading
    return [
        ["packed SEAL alone, with encryption", 1, whole, baseline / whole, None, size],
        ["packed SEAL alone, once encrypted", 1, squares, baseline / squares, None, None],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.lattice", description=__doc__)
    parser.add_argument(
        "--log-readings",
        type=int,
        choices=range(10, FULL_LOG_READINGS + 1),
        default=FULL_LOG_READINGS,
        metavar="N",
        help="2^N readings (default: %(default)s)",
    )
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the import here, and use it again"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("build/bench"), metavar="DIR", help="for JSON"
    )
    options, figures = parser.parse_args(), Figures("lattice")
    if not is_installed():
        sys.exit(f"this benchmark needs Microsoft SEAL: {INSTALL}")
    print(f"{machine()}\n", flush=True)
    run(figures, options.log_readings, ROUNDS, options.keep)
    lattice_paper.run(figures)
    figures.save(options.out)
    conclude(figures.targets)


if __name__ == "__main__":
    main()
