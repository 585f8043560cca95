"""A utility's week of lean readings, beside a tenth of it: `python -m bench.scale`."""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import processes, questions, service
from bench.figures import Figures, Target, conclude
from bench.readings import SLOTS_PER_DAY, Readings

FULL_METERS = 100_000
DAYS = 7
COHORT_SIZE = 100

_LOAD, _FIRST = "load, s", "first daily profile, s"


@dataclass(frozen=True)
class Week:
    meters: int
    seconds: dict[str, float]
    peaks: dict[str, int]


def measure(meters: int, *, compact: bool) -> Week:
    readings, cores = Readings.random(1, meters, DAYS * SLOTS_PER_DAY), len(processes.cores())
    profile = questions.daily_profile(readings)
    with tempfile.TemporaryDirectory() as folder:
        file = readings.write(Path(folder) / "week.parquet", COHORT_SIZE)
        home = service.create(Path(folder) / "home")
        with service.running(home, cores) as running:
            load = processes.hushmeter("import", file, "--home", home, "--lean")
            seconds, peaks = {_LOAD: load.seconds}, {"import": max(load.peaks)}
            seconds[_FIRST] = running.ask(profile).wall
            seconds["the profile again, s"] = running.ask(profile).wall
            if compact:
                compaction = processes.hushmeter("store", "compact", "--home", home)
                seconds["compaction, s"] = compaction.seconds
                peaks["compaction"] = max(compaction.peaks)
                seconds["the profile after it, s"] = running.ask(profile).wall
            peaks["cloud"], peaks["analyst"] = running.peaks()
    return Week(meters, seconds, peaks)


def run(figures: Figures, meters: int = FULL_METERS, *, compact: bool = False) -> None:
    tenth, whole = measure(meters // 10, compact=compact), measure(meters, compact=compact)
    readings = [week.meters * DAYS * SLOTS_PER_DAY for week in (tenth, whole)]
    rows: list[tuple[str, float, float]] = [
        ("readings", readings[0], readings[1]),
        *((name, tenth.seconds[name], seconds) for name, seconds in whole.seconds.items()),
        *((f"{n}, peak MB", tenth.peaks[n] / 1e6, peak / 1e6) for n, peak in whole.peaks.items()),
    ]
    figures.add(
        f"{DAYS} days of lean readings, in cohorts of {COHORT_SIZE}",
        ["", f"{tenth.meters:,} meters", f"{whole.meters:,} meters", "ratio"],
        [[name, small, large, large / small] for name, small, large in rows],
        "The load seals a seed for each meter, and the first profile unseals it. Each profile is "
        "exact. The import's memory is that of the larger of its processes.",
    )
    full, peak = meters >= FULL_METERS, max(whole.peaks.values()) / 1e6
    figures.targets.append(Target("a week: the largest process", peak, "under", 2000, "MB", full))
    for name in (_LOAD, _FIRST):
        work, growth = name.removesuffix(", s"), whole.seconds[name] / tenth.seconds[name]
        figures.targets.append(
            Target(f"ten times the meters: {work}", growth, "at most", 11, "times as long", full)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=FULL_METERS, help="default: %(default)s")
    parser.add_argument("--compact", action="store_true", help="then compact, and ask again")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), metavar="DIR")
    options = parser.parse_args()
    if options.meters <= 0 or options.meters % (10 * COHORT_SIZE):
        parser.error(f"--meters must be a multiple of {10 * COHORT_SIZE}: a tenth is whole cohorts")
    figures = Figures("scale")
    run(figures, options.meters, compact=options.compact)
    figures.save(options.out)
    conclude(figures.targets)


if __name__ == "__main__":
    main()
