"""One store under many keys: each scenario beside Checri et al., and short paddings' errors."""

import argparse
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from bench.figures import Cell, Figures, machine, require
from examples.hidden_keys.templates import distance, synthetic
from hushmeter.hidden_keys import Comparison, Contributor, ForeignRecordError, Requester, answer
from hushmeter_core.hidden_keys.messages import Answer
from hushmeter_core.hidden_keys.parameters import DISTANCE, LABEL, PADDING, PLAIN_MODULUS
from hushmeter_core.lattice.library import INSTALL, is_installed

SIZES = (5, 10, 50, 100)
KEYS = 5
ROUNDS = 3
FOREIGN_RECORDS = 4000

# The paper's Table 2: seconds to evaluate, and to decrypt. It gives none for scenario 0.
_PAPER = {
    1: {5: (4.05, 0.13), 10: (8.10, 0.25), 50: (40.57, 1.27), 100: (81.10, 2.53)},
    2: {5: (4.06, 0.13), 10: (8.25, 0.26), 50: (40.58, 1.26), 100: (81.20, 2.52)},
}
_Found = TypeVar("_Found")


def run(figures: Figures, sizes: Sequence[int], rounds: int) -> None:
    requesters = [Requester.generate() for _ in range(KEYS)]
    figures.add(
        "Hamming distances between 1,024-bit templates",
        [
            *("scenario", "records", "server, s", "paper's", "requester, s", "paper's"),
            *("stored, MB", "request, MB", "answer, MB"),
        ],
        [_row(requesters, scenario, size, rounds) for scenario in range(3) for size in sizes],
        "CPU time on one thread, from bytes to bytes in memory, concealing included; the median "
        f"of {rounds}. Records are under {KEYS} keys, or one in scenario 0. The requester opens.",
    )


def _row(requesters: Sequence[Requester], scenario: int, size: int, rounds: int) -> list[Cell]:
    templates, probe = synthetic(size, seed=size)
    asker, keys = requesters[0], KEYS if scenario else 1
    contributors = [Contributor(requester.public_key) for requester in requesters]
    records = [
        contributors[n % keys].encrypt(bits, scenario=scenario, label=label)
        for n, (label, bits) in enumerate(templates)
    ]
    expected = sorted(Comparison(distance(bits, probe), label) for label, bits in templates[::keys])
    request = asker.request(probe, scenario=scenario)
    serving: list[float] = []
    opening: list[float] = []
    for _ in range(rounds):
        reply = _timed(serving, answer, request, records)
        require(_timed(opening, asker.open, reply, request) == expected, f"scenario {scenario}")
    if scenario == 0:
        foreign = contributors[1].encrypt(probe, scenario=0)
        reply = answer(request, [*records[1:], foreign])
        require(_is_refused(asker, reply, request), "scenario 0")
    evaluated, decrypted = _PAPER.get(scenario, {}).get(size, (None, None))
    sent = [sum(map(len, records)) / 1e6, len(request) / 1e6, len(reply) / 1e6]
    return [scenario, size, median(serving), evaluated, median(opening), decrypted, *sent]


def _timed(seconds: list[float], work: Callable[..., _Found], *arguments: object) -> _Found:
    start = time.process_time()
    found = work(*arguments)
    seconds.append(time.process_time() - start)
    return found


def _is_refused(requester: Requester, reply: bytes, request: bytes) -> bool:
    try:
        requester.open(reply, request)
    except ForeignRecordError:
        return True
    return False


def foreign_paddings(scenario: int, count: int) -> NDArray[np.int64]:
    """What a requester decrypts where it looks for zeros: a row for each fresh foreign record."""
    asker, stranger = Requester.generate(), Contributor(Requester.generate().public_key)
    request, rows = asker.request(os.urandom(128), scenario=scenario), []
    for _ in range(count):
        reply = answer(request, [stranger.encrypt(os.urandom(128), scenario=scenario)])
        passed = asker.open(reply, request) if scenario else not _is_refused(asker, reply, request)
        require(not passed, "the padding")
        found = Answer.from_bytes(reply)
        if found.verification:
            rows.append(asker._decrypt(found.verification, PADDING))
        else:
            rows.append(
                asker._decrypt(found.results[0], DISTANCE + LABEL + PADDING)[-len(PADDING) :]
            )
    return np.array(rows)


def short_paddings(paddings: NDArray[np.int64]) -> list[tuple[str, int, int, float]]:
    """For each shortened padding: its name, the trials, those that passed, and the formula's rate.

    A zero is shortened to its lowest bits. Each run of so many zeros in a row is a trial.
    """
    found, whole = [], PLAIN_MODULUS.bit_length() - 1
    for zeros, bits in [(1, 1), (1, 4), (2, 2), (2, 4), (len(PADDING), 1), (1, 8), (1, whole)]:
        runs = paddings[:, : len(PADDING) // zeros * zeros].reshape(-1, zeros) % (1 << bits)
        passed = int((~runs.any(axis=1)).sum())
        found.append((f"{zeros} mod {1 << bits:,}", len(runs), passed, 2.0 ** -(zeros * bits)))
    return found


def is_plausible(trials: int, passed: int, rate: float) -> bool:
    """By Bernstein's inequality, a right rate fails this with a chance under 10^-9."""
    level = math.log(2e9)
    return abs(passed - trials * rate) <= math.sqrt(2 * level * trials * rate) + 2 * level / 3


def false_positives(figures: Figures, count: int) -> None:
    shares = [foreign_paddings(scenario, len(range(scenario, count, 3))) for scenario in range(3)]
    rows: list[list[Cell]] = []
    for name, trials, passed, rate in short_paddings(np.concatenate(shares)):
        require(is_plausible(trials, passed, rate), f"a padding of {name}")
        rows.append([name, trials, passed, trials * rate])
    figures.add(
        "False positives with a short padding",
        ["zeros", "trials", "passed", "by the formula"],
        rows,
        f"{count:,} foreign records, a third in each scenario. None passed the whole padding.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.examples.hidden_keys", description=__doc__
    )
    parser.add_argument("--small", action="store_true", help="5 records, and 30 foreign ones")
    parser.add_argument(
        "--foreign",
        type=int,
        default=FOREIGN_RECORDS,
        metavar="N",
        help="records to count false positives on, at least 3 (default: %(default)s)",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("build/bench"), metavar="DIR", help="for JSON"
    )
    options, figures = parser.parse_args(), Figures("hidden_keys")
    if not is_installed():
        sys.exit(f"this benchmark needs Microsoft SEAL: {INSTALL}")
    print(f"{machine()}\n", flush=True)
    run(figures, SIZES[:1] if options.small else SIZES, 1 if options.small else ROUNDS)
    false_positives(figures, 30 if options.small else max(options.foreign, 3))
    figures.save(options.out)


if __name__ == "__main__":
    main()
