"""The native evaluator against one gmpy2.powmod per term: `python -m bench.evaluator`.

It also runs `bench.kernel` and `bench.joye_libert`, and fails if a ratio misses its target.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from bench import joye_libert, kernel
from hushmeter_cloud.multiexp import multi_exp
from hushmeter_core import words
from hushmeter_core.cores import usable_cores
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.master import MasterKey

TARGET_RATIO = 14
TARGET_LOG_TERMS = 18
ROUNDS = 2
POWMOD_SAMPLES = 8
DISTINCT_BASES = 1 << 12


@dataclass(frozen=True)
class Comparison:
    """Microseconds a term: CPU time on one core, and wall time on two."""

    params: str
    groups: int
    length: int
    powmod: float
    one_core: float
    two_cores: float | None

    @property
    def ratio(self) -> float:
        return self.powmod / self.one_core


@dataclass(frozen=True)
class Figures:
    kernels: list[kernel.Kernels]
    operations: list[joye_libert.Operations]
    comparisons: list[Comparison]

    def misses(self) -> list[str]:
        """Name the targets that `jl2048` falls short of."""
        operations, longest = self.operations[0], self.comparisons[0]
        ratios = [
            ("encryption", operations.encryption_ratio, joye_libert.ENCRYPTION_TARGET),
            ("decryption", operations.decryption_ratio, joye_libert.DECRYPTION_TARGET),
        ]
        if longest.length >= 1 << TARGET_LOG_TERMS:
            ratios.append(("evaluation", longest.ratio, TARGET_RATIO))
        return [
            f"{name} is {ratio:.1f} times its baseline, short of {target}"
            for name, ratio, target in ratios
            if ratio < target
        ]


def compare(public: PublicKey, groups: int, length: int) -> Comparison:
    """Time both sides in turns, so that a busy machine slows both alike.

    `powmod` takes minutes on a long group, so it is timed on the first DISTINCT_BASES terms. The
    later terms repeat those bases, each in memory of its own and with an exponent of its own. The
    evaluator gains nothing by that, while one power for each distinct base checks all its work.
    """
    terms, modulus, distinct = groups * length, public.n, min(length, DISTINCT_BASES)
    random = np.random.default_rng(0)
    pool = random.integers(0, 256, (groups, distinct, public.width), dtype=np.uint8)
    pool[..., -1] &= 0x7F  # below N
    bases = pool[:, np.arange(length) % distinct].reshape(terms, public.width)
    exponents = words.from_bytes(random.bytes(terms * words.BYTES)).reshape(groups, length, 2)
    numbers = [mpz.from_bytes(base.tobytes(), "little") for group in pool for base in group]
    timed = list(zip(numbers, map(mpz, words.to_ints(exponents[:, :distinct])), strict=True))
    arguments = modulus, bases, exponents.reshape(terms, 2), np.arange(groups + 1) * length

    answers = []
    powmods = []
    one_core = two_cores = 0.0
    has_two_cores = usable_cores() >= 2
    for part in range(ROUNDS):
        powmods += _time_powmods(modulus, timed[part::ROUNDS])
        start = time.process_time()
        answers.append(multi_exp(*arguments, threads=1))
        one_core += (time.process_time() - start) / ROUNDS / terms
        if has_two_cores:
            start = time.perf_counter()
            answers.append(multi_exp(*arguments, threads=2))
            two_cores += (time.perf_counter() - start) / ROUNDS / terms
    expected = [
        _product(modulus, numbers[group * distinct : (group + 1) * distinct], exponents[group])
        for group in range(groups)
    ]
    if any(answer != expected for answer in answers):
        sys.exit("the evaluator and gmpy2 disagree")
    wall = two_cores * 1e6 if has_two_cores else None
    return Comparison(
        public.params, groups, length, statistics.median(powmods) * 1e6, one_core * 1e6, wall
    )


def _time_powmods(modulus: mpz, terms: Sequence[tuple[mpz, mpz]]) -> list[float]:
    """Seconds a term, in several samples, so that one stall cannot flatter the evaluator.

    The baseline is not charged for multiplying its powers together.
    """
    samples = []
    for first in range(POWMOD_SAMPLES):
        own, start = terms[first::POWMOD_SAMPLES], time.process_time()
        for base, exponent in own:
            gmpy2.powmod(base, exponent, modulus)
        samples.append((time.process_time() - start) / len(own))
    return samples


def _product(modulus: mpz, bases: Sequence[mpz], exponents: NDArray[np.uint64]) -> mpz:
    product = mpz(1)
    for first, base in enumerate(bases):
        exponent = sum(words.to_ints(exponents[first :: len(bases)]))
        product = product * gmpy2.powmod(base, exponent, modulus) % modulus
    return product


def compare_lengths(log_terms: int = TARGET_LOG_TERMS) -> list[Comparison]:
    """Print and return one comparison for each shape, the longest `jl2048` group first."""
    small, large = (
        MasterKey(*joye_libert.key_numbers(params)).public for params in ("jl2048", "jl3072")
    )
    shapes = [(small, 1, 1 << log_terms), (large, 1, 1 << log_terms - 3)]
    shapes += [(small, 4, 1488), (small, 64, 48), (small, 512, 4), (small, 1024, 1)]
    print("Multi-exponentiation with 128-bit exponents, microseconds a term")
    print("params  groups   length   powmod  one core  ratio  two cores", flush=True)
    results = []
    for shape in shapes:
        results.append(r := compare(*shape))
        two_cores = "-" if r.two_cores is None else f"{r.two_cores:.1f}"
        print(
            f"{r.params}{r.groups:8,}{r.length:9,}{r.powmod:9.1f}{r.one_core:10.1f}"
            f"{r.ratio:7.1f}{two_cores:>11}",
            flush=True,
        )
    return results


def measure(log_terms: int = TARGET_LOG_TERMS) -> Figures:
    """Print all three tables, and return their figures."""
    kernels = kernel.main()
    print()
    operations = joye_libert.main()
    print()
    return Figures(kernels, operations, compare_lengths(log_terms))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--log-terms",
        type=int,
        choices=range(14, 22),
        default=TARGET_LOG_TERMS,
        metavar="K",
        help="the longest group has 2^K terms, K from 14 to 21 (default: %(default)s)",
    )
    misses = measure(parser.parse_args(arguments).log_terms).misses()
    print("\nAll answers agree.")
    if misses:
        sys.exit("; ".join(misses))


if __name__ == "__main__":
    main()
