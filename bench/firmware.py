"""The meter's executed instructions on Cortex-M4 and M0+, in Renode: `python -m bench.firmware`."""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench import emulator, keyed_calls, meter_calls
from bench.emulator import M0, M4, M4_MULTIKEY, M4_PORTABLE, Call, EmulatorError, Operation
from bench.meter_calls import COSTLIEST_SLOT, OFFLINE_LIMIT, ONLINE_LIMIT
from hushmeter_core import words
from hushmeter_core.errors import InconsistentError
from hushmeter_core.joye_libert import PARAMETER_SETS
from hushmeter_core.seeds import Seed

COLUMNS = {M4: "M4, kernel", M4_PORTABLE: "M4, portable", M0: "M0+"}
SEED = meter_calls.fixed_bytes("seed", 32)
MASK = Seed(SEED).mask(meter_calls.CHANNEL.id, 0, COSTLIEST_SLOT)
READING = 1234


class Workload:
    """All that one image does under one parameter set."""

    def __init__(self, params: str) -> None:
        self.key = meter_calls.published_key(params)
        public = self.key.public
        x = meter_calls.fixed_number("x", public.width) % public.n
        entropy = meter_calls.entropy_for(public, MASK, rejections=0)

        self.online = meter_calls.online(MASK, READING)
        self.offline = meter_calls.offline(SEED, entropy, COSTLIEST_SLOT)
        self.baseline = meter_calls.encryption(Operation.EXP_MOD, public, MASK, x, public.y)
        self.draws = [meter_calls.draw(public, MASK, rejections) for rejections in (0, 1)]
        self.multiply = meter_calls.in_ring(Operation.MULTIPLY, public.width, x, public.y)
        self.square = meter_calls.in_ring(Operation.SQUARE, public.width, x)

    @property
    def calls(self) -> list[Call]:
        key = meter_calls.use_key(self.key.public)
        products = [self.multiply, self.square]
        return [key, self.online, self.offline, self.baseline, *self.draws, *products]

    def decrypts(self) -> bool:
        _, mask, beta = meter_calls.offline_reply(self.offline)
        try:
            masks = {mask, self.key.decrypt(beta), self.key.decrypt(self.baseline.number)}
        except InconsistentError:
            return False
        return masks == {MASK} and (self.online.number + MASK) % words.MODULUS == READING


@dataclass(frozen=True)
class Row:
    title: str
    params: str
    count: Callable[[Workload], int]
    limit: int | None = None  # for the first column


def rows() -> list[Row]:
    table = [Row("online encryption", "jl2048", lambda w: w.online.instructions, ONLINE_LIMIT)]
    for params in PARAMETER_SETS:
        limit = OFFLINE_LIMIT if params == "jl2048" else None
        table += [
            Row(f"offline ciphertext, {params}", params, lambda w: w.offline.instructions, limit),
            Row("  baseline: two exp_mod calls", params, lambda w: w.baseline.instructions),
            Row("  longest slice", params, lambda w: meter_calls.offline_reply(w.offline)[0]),
            Row("  one product", params, lambda w: w.multiply.instructions),
            Row("  one squaring", params, lambda w: w.square.instructions),
            Row(
                "  each rejected x adds",
                params,
                lambda w: w.draws[1].instructions - w.draws[0].instructions,
            ),
        ]
    return table


def show(title: str, cells: Sequence[str]) -> None:
    print((f"{title:30}" + "".join(f"{cell:>14}" for cell in cells)).rstrip())


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("Instructions that the meter executes, counted in Renode", flush=True)
    work = {image: {params: Workload(params) for params in PARAMETER_SETS} for image in COLUMNS}
    keyed = {
        params: keyed_calls.Workload(keyed_calls.published_trapdoor(params), SEED)
        for params in keyed_calls.PARAMS
    }
    calls = {image: [call for w in work[image].values() for call in w.calls] for image in COLUMNS}
    calls[M4_MULTIKEY] = [call for w in keyed.values() for call in w.calls]
    try:
        emulator.run(calls)
    except EmulatorError as error:
        sys.exit(str(error))

    failures = [
        f"{name}, {params}: a ciphertext does not decrypt to its plaintext"
        for image, name in COLUMNS.items()
        for params, workload in work[image].items()
        if not workload.decrypts()
    ]
    show("", ["limit, M4", *COLUMNS.values()])
    for row in rows():
        counts = [row.count(work[image][row.params]) for image in COLUMNS]
        show(row.title, [f"{row.limit:,}" if row.limit else "", *(f"{n:,}" for n in counts)])
        if row.limit is not None and counts[0] > row.limit:
            failures.append(f"{row.title}: {counts[0]:,} is over the limit of {row.limit:,}")
    print()
    show("The multi-key engine, M4", list(keyed))
    for title, count in keyed_calls.ROWS.items():
        show(title, [f"{count(w):,}" for w in keyed.values()])
    failures += [f"{params}: {fault}" for params, w in keyed.items() for fault in w.faults()]
    if failures:
        sys.exit("\n".join(failures))
    print("\nEvery ciphertext decrypts, and both limits hold.")


if __name__ == "__main__":
    main()
