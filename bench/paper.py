"""Tables 1 to 4 of Barbosa, Catalano and Fiore, with our figures beside theirs."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from bench import processes, published, questions, service
from bench.figures import Cell, Figures, require
from bench.queries import COHORT_SIZE, METERS, Ours, dataset
from bench.readings import Readings
from bench.service import Service, Times
from bench.timing import timed
from hushmeter_core import labhe
from hushmeter_core.plan import MAX_TERMS

FULL_COLUMNS = max(published.COVARIANCE_BY_COLUMNS)

_KEYS = 5
_SAMPLE_LOG_ROWS = 10
_SUMS_PER_ENTRY = 4  # a covariance counts and sums the rows that have both channels
_COLUMNS = ["cloud", "analyst", "SQL to rows", "paper's Eval", "paper's Dec", "paper over ours"]


def by_rows(figures: Figures, ours: Ours) -> None:
    """Tables 2 and 3, from the first rows of the comparison's readings."""
    for title, measured, printed in (
        ("Table 2: the mean", ours.means, published.MEAN),
        ("Table 3: the covariance", ours.covariances, published.COVARIANCE_BY_ROWS),
    ):
        figures.add(
            f"The paper's {title} of 2 columns, seconds on one core",
            ["rows", *_COLUMNS],
            [
                _row(rows, measured[rows], *printed[rows][:2])
                for rows in printed
                if rows in measured
            ],
            published.CAVEAT,
        )


def run(figures: Figures, most_columns: int = FULL_COLUMNS) -> None:
    _library(figures)
    _by_columns(figures, most_columns)


def _library(figures: Figures) -> None:
    """Table 1, and the half of Table 2 that decrypts with beta, which only the library offers."""
    keys = [timed(partial(labhe.MasterKey.generate, service.PARAMS)) for _ in range(_KEYS)]
    master, values = keys[0][1], dataset(_SAMPLE_LOG_ROWS).columns[0].tolist()
    encryptor, decryptor = labhe.Encryptor(master.public), labhe.Decryptor(master)
    encrypting, stored = timed(lambda: [encryptor.encrypt(v, n) for n, v in enumerate(values)])
    adding, total = timed(lambda: sum(stored[1:], stored[0]), 5)
    decrypting, found = timed(partial(decryptor.decrypt_linear, total, bound=2**40), 25)
    require(found == sum(values), "the library")
    operations = [
        ("KeyGen", statistics.median(seconds for seconds, _ in keys), published.KEY_GENERATION),
        ("Enc", encrypting / len(values), published.ENCRYPTION),
        ("Dec", decrypting, published.DECRYPTION),
    ]
    figures.add(
        "The paper's Table 1: single operations of `hushmeter_core.labhe`, milliseconds",
        ["operation", "ours", "paper", "paper over ours"],
        [[name, ours * 1e3, theirs, theirs / ours / 1e3] for name, ours, theirs in operations],
        f"KeyGen is a random search on two threads: the median of {_KEYS}. {published.CAVEAT}",
    )
    rows: list[list[Cell]] = []
    for count, (_, _, theirs) in published.MEAN.items():
        ours = 2 * (adding * count / len(values) + decrypting)
        rows.append([count, ours, theirs, theirs / ours])
    figures.add(
        "The paper's Table 2, with no offline decryption: Eval + Dec, seconds",
        ["rows", "ours, extrapolated", "paper", "paper over ours"],
        rows,
        f"The library's `decrypt_linear`, scaled from {len(values):,} values. SQL never uses it.",
    )


def _by_columns(figures: Figures, most_columns: int) -> None:
    """Table 4, from the first columns of one import."""
    readings = Readings.random(most_columns, METERS, published.WIDE_ROWS // METERS)
    with tempfile.TemporaryDirectory() as folder:
        home = service.create(Path(folder) / "home")
        file = readings.write(Path(folder) / "readings.parquet", COHORT_SIZE)
        processes.hushmeter("import", file, "--home", home)
        processes.hushmeter("store", "compact", "--home", home, "--no-moments")
        with service.running(home, cores=1) as running:
            running.ask(questions.mean(readings))  # unseals the seeds
            _matrix(running, readings, 1)  # loads the code; the cloud keeps no result
            rows = [
                _row(columns, _matrix(running, readings, columns), *printed)
                for columns, printed in published.COVARIANCE_BY_COLUMNS.items()
                if columns <= most_columns
            ]
    figures.add(
        f"The paper's Table 4: the covariance of {published.WIDE_ROWS:,} rows, seconds on one core",
        ["columns", *_COLUMNS],
        rows,
        f"A query has at most {MAX_TERMS} sums, so a wide matrix takes several. At 3 s an entry, "
        "the paper's rows for 16, 20 and 24 columns fit 12, 16 and 20; they are compared as "
        f"printed, which favours it. {published.CAVEAT}",
    )


def _matrix(running: Service, readings: Readings, columns: int) -> Times:
    entries, step = questions.upper_triangle(columns), MAX_TERMS // _SUMS_PER_ENTRY
    parts = [
        running.ask(questions.covariance(readings, entries[first : first + step]))
        for first in range(0, len(entries), step)
    ]
    return Times(*map(sum, zip(*((t.wall, t.cloud, t.analyst) for t in parts), strict=True)))


def _row(size: int, ours: Times, evaluation: float, decryption: float) -> list[Cell]:
    ratio = (evaluation + decryption) / ours.wall
    return [size, ours.cloud, ours.analyst, ours.wall, evaluation, decryption, ratio]
