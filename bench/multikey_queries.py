"""What a reading costs in the multi-key engine's queries, in both servers' CPU time."""

import random
from collections.abc import Callable

from bench.figures import Figures
from bench.turns import in_turns
from hushmeter_core.multikey import protocols
from hushmeter_core.multikey.bcp import Ciphertext, SecretKey
from hushmeter_core.multikey.calculator import Calculator
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.slots import Value

READINGS = 384
LONDON_DAY = 8832
MAGNITUDE = 10**6  # of the channel kwh
THRESHOLD = 500
_ALONE = 24  # comparisons, each with a blind of its own


def run(figures: Figures, helper: Helper, readings: int = READINGS, rounds: int = 3) -> None:
    key, calculator = SecretKey.generate(helper.group).public, Calculator(helper)
    plain = random.Random(0).choices(range(2 * THRESHOLD), k=readings)
    values = [Value.within(helper.trapdoor.encrypt(key, x), MAGNITUDE) for x in plain]
    leads = [value + -THRESHOLD for value in values]

    def cubes() -> list[Ciphertext]:
        squares = calculator.products([(x, x) for x in values])
        return calculator.sums((0, (x, y)) for x, y in zip(values, squares, strict=True))[0]

    def alone() -> list[Ciphertext]:
        some = leads[:_ALONE]
        tests = (protocols.is_not_negative(x.ciphertext, x.bits, key, helper.dgk) for x in some)
        return protocols.run_together(helper, tests)

    work: dict[str, tuple[Callable[[], list[Ciphertext]], int, int]] = {
        "sum of squares, as in a variance": (
            lambda: calculator.sums((0, (x, x)) for x in values)[0],
            sum(x * x for x in plain),
            readings,
        ),
        "sum of cubes": (cubes, sum(x**3 for x in plain), readings),
        "count above a threshold": (
            lambda: [bit.ciphertext for bit in calculator.not_negative(leads)],
            sum(x >= THRESHOLD for x in plain),
            readings,
        ),
        "maximum": (lambda: [calculator.largest([values])[0].ciphertext], max(plain), readings),
        "one comparison in a circuit": (
            alone,
            sum(x >= THRESHOLD for x in plain[:_ALONE]),
            min(_ALONE, readings),
        ),
    }

    def is_right(name: str, parts: list[Ciphertext]) -> bool:
        return helper.trapdoor.decrypt(sum(parts, key.plain(0))) == work[name][1]

    times = {
        name: in_turns({name: compute}, is_right, count, rounds)[name]
        for name, (compute, _, count) in work.items()
    }
    figures.add(
        f"Multi-key queries at {helper.group.n.bit_length()} bits, both servers' CPU time",
        ["work", "ms a reading", "seconds for a London day"],
        [[name, each / 1e3, each / 1e6 * LONDON_DAY] for name, each in times.items()],
        f"From {readings} readings under one key. The last column is scaled to {LONDON_DAY:,}.",
    )
