"""Lauter, Naehrig and Vaikuntanathan's mean and variance: `python -m bench.lattice_paper`."""

import random
import statistics
from fractions import Fraction
from functools import partial

from bench.figures import Cell, Figures, machine, require
from bench.timing import timed
from hushmeter.datasets import Contributor, Owner, Parameters, Server

NUMBERS = 100
BITS = 128
PAPER_MS = {1: 20, 2: 6000}  # by degree

_REPEATS = 5
_STEPS = [
    "key generation, ms",
    "encryption of all, ms",
    "the server checks and loads all, ms",
    "**the server computes and conceals, ms**",
    "the paper's server computes, ms",
    "decryption, ms",
    "public key, KB",
    "all contributions, KB",
    "answer, KB",
]


def run(figures: Figures, repeats: int = _REPEATS) -> None:
    draw = random.Random(2011)
    numbers = [draw.getrandbits(BITS) for _ in range(NUMBERS)]
    singly, together = [[number] for number in numbers], [numbers]
    columns = {
        f"{work}, {manner}": _measured(degree, tables, repeats)
        for degree, work in ((1, "mean"), (2, "variance"))
        for manner, tables in (("singly", singly), ("together", together))
    }
    figures.add(
        f"Mean and variance of {NUMBERS} {BITS}-bit numbers, under a public key",
        ["step", *columns],
        list(zip(_STEPS, *columns.values(), strict=True)),
        "Singly, each number is a contribution, as in the paper. Together, all are one. The "
        "paper's times are from Magma in 2011, in rings of 1,024 and 2,048, with no concealing.",
    )


def _measured(degree: int, tables: list[list[int]], repeats: int) -> list[Cell]:
    generating, owner = timed(partial(_generated, Parameters(NUMBERS, BITS, degree)), repeats)
    contributor, server = Contributor(owner.public_key), Server(owner.public_key)
    encrypting, contributions = timed(lambda: list(map(contributor.encrypt, tables)))
    loading, _ = timed(lambda: list(map(server.add, contributions)))
    computing, answer = timed(server.mean if degree == 1 else server.variance, repeats)
    decrypting, opened = timed(partial(owner.statistics, answer), repeats)
    found, exact = opened["value"], [Fraction(number) for table in tables for number in table]
    require(found.mean == statistics.mean(exact), "the encrypted mean")
    if degree == 2:
        require(found.variance() == statistics.pvariance(exact), "the encrypted variance")
    sizes = len(owner.public_key), sum(map(len, contributions)), len(answer)
    return [
        *(1e3 * seconds for seconds in (generating, encrypting, loading, computing)),
        PAPER_MS[degree],
        1e3 * decrypting,
        *(round(size / 1e3) for size in sizes),
    ]


def _generated(parameters: Parameters) -> Owner:
    owner = Owner.generate(parameters)
    _ = owner.public_key  # made on first use
    return owner


if __name__ == "__main__":
    print(machine(), end="\n\n")
    run(Figures("lattice_paper"))
