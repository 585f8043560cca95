"""The association scan beside Blatt et al.'s figures, and the edge of its approximations."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench import processes
from bench.examples import association_sweep
from bench.figures import Cell, Figures, Target, conclude, machine, require
from examples.association import parties, plaintext, synthetic
from examples.association.demo import study_of
from examples.association.findings import TOLERANCE
from examples.association.synthetic import Cohort
from hushmeter_core.lattice.library import INSTALL, is_installed

PEOPLE, SNPS = 245, 10_643
_COLUMNS = ["keys, s", "encrypt, s", "evaluate, s", "decrypt, s", "peak GB"]
# Their tables 2 and 4. Only the evaluation was timed on one thread.
_PAPER: list[list[Cell]] = [
    ["paper, 1 thread", None, None, 650, None, None, 0.991, None, None],
    ["paper, 28 cores", 7.2, 3.5, 87, 0.06, 12.2, 0.991, None, None],
]


@dataclass(frozen=True)
class Step:
    seconds: float
    peak: int
    result: Any


def _keygen(cohort: Cohort, deep: bool, at: Path) -> None:
    parties.keygen(study_of(cohort, deep), at / "secret", at / "public", at / "keys")


def _encrypt(cohort: Cohort, at: Path) -> None:
    party = parties.Party(at / "public")
    party.encrypt_covariates(cohort.covariates, at / "covariates")
    party.encrypt_outcome(cohort.outcome, at / "outcome")
    party.encrypt_features(cohort.features, cohort.labels, at / "features")


def _evaluate(at: Path) -> None:
    files = (at / name for name in ("keys", "covariates", "outcome", "features", "results"))
    parties.Party(at / "public").evaluate(*files)


def _decrypt(at: Path) -> Any:
    return parties.Party(at / "public").decrypt(at / "secret", at / "results")[1].z


def _measured(call: Callable[[], Any]) -> Step:
    start = time.perf_counter()
    result = call()
    return Step(time.perf_counter() - start, processes.peak_bytes(os.getpid()), result)


def _scan(cohort: Cohort, deep: bool) -> tuple[list[Step], list[float]]:
    """Each step in a new process on one core, and the megabytes of the keys and the features."""
    with tempfile.TemporaryDirectory() as folder:
        at, steps = Path(folder), []
        for step in partial(_keygen, cohort, deep), partial(_encrypt, cohort), _evaluate, _decrypt:
            with processes.worker(1) as worker:
                steps.append(worker.submit(_measured, partial(step, at)).result())
        return steps, [(at / name).stat().st_size / 1e6 for name in ("keys", "features")]


def run(figures: Figures, people: int, snps: int, seeds: int, deep: bool) -> None:
    rows, scores, peaks, sizes = list[list[Cell]](), [], [], {}
    for seed, is_deep in [(n + 1, False) for n in range(seeds)] + [(1, True)] * deep:
        cohort = synthetic.cohort(people, snps, seed)
        steps, sizes[is_deep] = _scan(cohort, is_deep)
        data, z = (cohort.covariates, cohort.outcome, cohort.features), steps[-1].result
        same = plaintext.agreement(z, plaintext.semi_parallel(*data))
        full = plaintext.agreement(z, plaintext.full_regression(*data))
        require(same.error <= TOLERANCE, "the encrypted scan")
        scores.append(same.f1)
        peaks.append(max(step.peak for step in steps) / 1e9)
        name, times = f"seed {seed}{', `--deep`' * is_deep}", [step.seconds for step in steps]
        rows.append([name, *times, peaks[-1], same.f1, full.f1, f"{same.error:.4f}"])
    figures.add(
        f"An association scan of {people:,} x {snps:,}, with 3 covariates",
        ["", *_COLUMNS, "F1", "F1, full", "error in z"],
        rows + _PAPER,
        "Each step is a process on one core, from files to files. "
        + " ".join(
            f"{'Deep' if is_deep else 'Default'}: keys {keys:,.0f} MB, features {features:,.0f} MB."
            for is_deep, (keys, features) in sizes.items()
        ),
    )
    full_size = (people, snps) == (PEOPLE, SNPS)
    figures.targets += [
        Target("least F1 at p < 0.01", min(scores), "at least", 0.99, "", full_size),
        Target("peak memory", max(peaks), "under", 10, "GB", full_size),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.examples.association", description=__doc__
    )
    for name, default, text in [
        ("--people", PEOPLE, "in the cohort"),
        ("--snps", SNPS, "to test"),
        ("--seeds", 3, "cohorts to scan, and of each kind in the sweep"),
    ]:
        parser.add_argument(name, type=int, default=default, help=f"{text} (default: %(default)s)")
    parser.add_argument("--no-deep", action="store_true", help="leave out the deep circuit's run")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="a folder for JSON")
    options, figures = parser.parse_args(), Figures("association")
    if min(options.people, options.snps, options.seeds) < 1:
        parser.error("--people, --snps and --seeds must be positive")
    if not is_installed():
        sys.exit(f"this benchmark needs Microsoft SEAL: {INSTALL}")
    print(f"{machine()}\n", flush=True)
    run(figures, options.people, options.snps, options.seeds, not options.no_deep)
    association_sweep.run(figures, options.seeds)
    figures.save(options.out)
    conclude(figures.targets)


if __name__ == "__main__":
    main()
