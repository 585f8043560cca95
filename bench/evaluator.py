"""The native evaluator against one gmpy2.powmod per term: `python -m bench.evaluator`."""

import argparse
import secrets
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import gmpy2
import numpy as np
from gmpy2 import mpz

from hushmeter_cloud.multiexp import multi_exp
from hushmeter_core import words
from hushmeter_core.cores import usable_cores
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.master import MasterKey
from hushmeter_core.seeds import Seed

TARGET_RATIO = 10
TARGET_LOG_TERMS = 18
ROUNDS = 4


@dataclass(frozen=True)
class Comparison:
    """Microseconds a term: CPU time on one core, and wall time on two."""

    powmod: float
    one_core: float
    two_cores: float | None

    @property
    def ratio(self) -> float:
        return self.powmod / self.one_core


def compare(public: PublicKey, groups: int, length: int) -> Comparison:
    """Time both sides on the same terms, in turns, so that a busy machine slows both alike."""
    terms, modulus = groups * length, public.n
    random = np.random.default_rng(0)
    bases = random.integers(0, 256, (terms, public.width), dtype=np.uint8)
    bases[:, -1] &= 0x7F  # below N
    exponents = words.from_bytes(random.bytes(terms * words.BYTES))
    offsets = np.arange(groups + 1, dtype=np.int64) * length
    pairs = [
        (mpz.from_bytes(base.tobytes(), "little"), mpz(exponent))
        for base, exponent in zip(bases, words.to_ints(exponents), strict=True)
    ]

    expected = [mpz(1)] * groups
    answers = []
    powmod = one_core = two_cores = 0.0
    has_two_cores = usable_cores() >= 2
    for first, end in pairwise(terms * part // ROUNDS for part in range(ROUNDS + 1)):
        start = time.process_time()
        powers = [gmpy2.powmod(base, exponent, modulus) for base, exponent in pairs[first:end]]
        powmod += time.process_time() - start
        # The baseline is not charged for multiplying its powers together.
        for term, power in enumerate(powers, first):
            expected[term // length] = expected[term // length] * power % modulus

        start = time.process_time()
        answers.append(multi_exp(modulus, bases, exponents, offsets, threads=1))
        one_core += (time.process_time() - start) / ROUNDS
        if has_two_cores:
            start = time.perf_counter()
            answers.append(multi_exp(modulus, bases, exponents, offsets, threads=2))
            two_cores += (time.perf_counter() - start) / ROUNDS
    if any(answer != expected for answer in answers):
        sys.exit("the evaluator and gmpy2 disagree")
    scale = 1e6 / terms
    return Comparison(
        powmod * scale, one_core * scale, two_cores * scale if has_two_cores else None
    )


def show_comparison(public: PublicKey, groups: int, length: int) -> Comparison:
    result = compare(public, groups, length)
    two_cores = "-" if result.two_cores is None else f"{result.two_cores:.1f}"
    print(
        f"{public.params:8}{groups:8,}{length:9,}{result.powmod:9.1f}{result.one_core:10.1f}"
        f"{result.ratio:7.1f}{two_cores:>11}",
        flush=True,
    )
    return result


def microseconds(operation: Callable[[], object], calls: int) -> float:
    """Return the CPU time of one call, as the median of five batches."""
    batches = timeit.repeat(operation, timer=time.process_time, repeat=5, number=calls)
    return sorted(batches)[2] / calls * 1e6


def show_operations(master: MasterKey) -> None:
    public, seed, message = master.public, Seed.generate(), secrets.randbits(words.BITS)
    ciphertext, sealed, slots = public.encrypt(message), seed.seal(public), np.arange(1 << 16)
    if master.decrypt(ciphertext) != message or master.unseal(sealed) != seed:
        sys.exit("decryption gave a wrong answer")
    print(
        f"{public.params:8}{microseconds(lambda: public.encrypt(message), 200):9.0f}"
        f"{microseconds(lambda: master.decrypt(ciphertext), 40):9.0f}"
        f"{microseconds(lambda: master.unseal(sealed), 40):9.0f}"
        f"{microseconds(lambda: seed.masks(0, 0, slots), 4) / len(slots):9.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--log-terms",
        type=int,
        choices=range(14, 22),
        default=TARGET_LOG_TERMS,
        metavar="K",
        help="the first comparison has 2^K terms, K from 14 to 21 (default: %(default)s)",
    )
    log_terms = parser.parse_args().log_terms
    terms = 1 << log_terms
    small, large = MasterKey.generate("jl2048"), MasterKey.generate("jl3072")

    print("Multi-exponentiation with 128-bit exponents, microseconds a term")
    print("params    groups   length   powmod  one core  ratio  two cores", flush=True)
    headline = show_comparison(small.public, 1, terms)
    show_comparison(large.public, 1, terms // 8)
    for length, share in ((1488, 8), (48, 32), (4, 64), (1, 256)):
        show_comparison(small.public, terms // share // length, length)

    print("\nOther operations, microseconds each")
    print("params    encrypt  decrypt   unseal     mask")
    show_operations(small)
    show_operations(large)

    print(
        f"\njl2048, 2^{log_terms} terms, one core: {headline.ratio:.1f} times as fast as one "
        "gmpy2.powmod per term. All answers agree."
    )
    if log_terms >= TARGET_LOG_TERMS and headline.ratio < TARGET_RATIO:
        sys.exit(f"that is short of the target of {TARGET_RATIO} times")


if __name__ == "__main__":
    main()
