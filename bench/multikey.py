"""KeyProd, Mult and TransDec against the paper in plain gmpy2: `python -m bench.multikey`."""

import argparse
import secrets
from collections.abc import Callable
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from gmpy2 import invert, mpz, powmod

from bench import multikey_queries
from bench.figures import Figures, Target, conclude, machine
from bench.turns import in_turns
from hushmeter_core import keygen
from hushmeter_core.multikey import protocols
from hushmeter_core.multikey.bcp import Ciphertext, Group, PublicKey, SecretKey, product_key
from hushmeter_core.multikey.dgk_secret import DgkSecret
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.trapdoor import Trapdoor

BITS = 2048
HOMES = 8
OPERATIONS = 32
ROUNDS = 3

Pair = tuple[mpz, mpz]


class Paper:
    """Its equations 1 to 5, and the steps of its sections III and IV."""

    def __init__(self, p: mpz, q: mpz, g: mpz) -> None:
        self._n, self._square, self._g, self._order = p * q, (p * q) ** 2, g, (p // 2) * (q // 2)
        self._per_k, self._delta = invert(self._log(g), self._n), invert(self._order, self._n)

    def decrypt(self, h: mpz, value: Pair) -> mpz:
        gamma = self._log(h) * self._per_k * self._log(value[0]) * self._per_k % self._n
        unmasked = value[1] * invert(powmod(self._g, gamma, self._square), self._square)
        return self._log(unmasked) * self._delta % self._n

    def switch(self, value: Pair, h: mpz, to: mpz) -> Pair:
        blind = secrets.randbelow(int(self._n))
        seen = self.decrypt(h, self._add(value, self._encrypt(h, blind)))
        return self._add(self._encrypt(to, seen), self._encrypt(to, -blind))

    def mult(self, x: Pair, y: Pair, h: mpz) -> Pair:
        s, t = (secrets.randbelow(int(self._n)) for _ in "st")
        seen = [self.decrypt(h, self._add(v, self._encrypt(h, -b))) for v, b in ((x, s), (y, t))]
        result = self._add(self._encrypt(h, seen[0] * seen[1]), self._encrypt(h, -s * t))
        for value, times in ((x, t), (y, s)):
            a, b = (powmod(part, times, self._square) for part in value)
            result = self._add(result, (a, b))
        return result

    def _encrypt(self, h: mpz, message: int) -> Pair:
        r, square = secrets.randbelow(int(self._square)), self._square
        return powmod(self._g, r, square), powmod(h, r, square) * (1 + message * self._n) % square

    def _add(self, x: Pair, y: Pair) -> Pair:
        return x[0] * y[0] % self._square, x[1] * y[1] % self._square

    def _log(self, x: mpz) -> mpz:
        return (powmod(x, self._order, self._square) - 1) // self._n


def run(figures: Figures, operations: int = OPERATIONS, rounds: int = ROUNDS) -> None:
    p, q = keygen.generate_factors(BITS, shift=1)
    judge = Trapdoor.from_primes(p, q)
    group, paper = judge.group, Paper(p, q, judge.group.g)
    comparer, signer = DgkSecret.generate(BITS), ec.generate_private_key(ec.SECP256R1())
    homes = [SecretKey.generate(group).public for _ in range(HOMES)]
    joint, recipient = product_key(homes), SecretKey.generate(group).public
    numbers = range(operations)
    apart = [homes[n % HOMES].encrypt(n) for n in numbers]
    left, right = ([joint.encrypt(n + more) for n in numbers] for more in (0, 1))
    work: dict[str, tuple[list[tuple[Ciphertext, ...]], PublicKey, list[int]]] = {
        "KeyProd": ([(each,) for each in apart], joint, list(numbers)),
        "Mult": (list(zip(left, right, strict=True)), joint, [n * (n + 1) for n in numbers]),
        "TransDec": ([(each,) for each in left], recipient, list(numbers)),
    }

    def rivals(name: str) -> dict[str, Callable[[], list[Pair]]]:
        operands, to, _ = work[name]

        def plain() -> list[Pair]:
            pairs = [[(each.a, each.b) for each in some] for some in operands]
            if name == "Mult":
                return [paper.mult(x, y, to.h) for x, y in pairs]
            keys = [some[0].key.h for some in operands]
            return [paper.switch(x, h, to.h) for (x,), h in zip(pairs, keys, strict=True)]

        def ours() -> list[Pair]:
            """Both parties start with no table, so that building them is counted."""
            helper, fresh = (
                Helper(Trapdoor(p, q, group.g), comparer, signer),
                Group(group.n, group.g),
            )
            keys = {key: PublicKey(fresh, key.h) for key in (*homes, joint, recipient)}
            cold = [[Ciphertext(keys[c.key], c.a, c.b) for c in some] for some in operands]
            exchanges = [
                protocols.mult([(some[0], some[1])])
                if name == "Mult"
                else protocols.key_prod(some[0], keys[to])
                for some in cold
            ]
            return [(each.a, each.b) for each in protocols.run_together(helper, exchanges)]

        return {"plain": plain, "ours": ours}

    def judging(name: str) -> Callable[[str, list[Pair]], bool]:
        _, to, right_answers = work[name]
        return lambda _, found: [judge.decrypt(Ciphertext(to, *c)) for c in found] == right_answers

    times = {name: in_turns(rivals(name), judging(name), operations, rounds) for name in work}
    figures.add(
        f"The multi-key protocols at {BITS} bits, milliseconds of both servers' CPU time",
        ["protocol", "plain gmpy2", "ours", "ratio", "ours, a second"],
        [
            [name, t["plain"] / 1e3, t["ours"] / 1e3, t["plain"] / t["ours"], 1e6 / t["ours"]]
            for name, t in times.items()
        ],
        f"Batches of {operations}, from {HOMES} homes, with every table built anew. "
        "The paper has 5 products a second at 1536 bits, on another machine.",
    )
    for name, t in times.items():
        ratio = t["plain"] / t["ours"]
        target = Target(name, ratio, "at least", 4, "times plain gmpy2", operations >= OPERATIONS)
        figures.targets.append(target)
    multikey_queries.run(figures, Helper(judge, comparer, signer), 12 * operations, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/bench"), metavar="DIR")
    options, figures = parser.parse_args(), Figures("multikey")
    print(f"{machine()}\n", flush=True)
    run(figures)
    figures.save(options.out)
    conclude(figures.targets)


if __name__ == "__main__":
    main()
