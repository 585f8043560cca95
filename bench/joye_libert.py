"""Encryption and decryption against their textbook forms: `python -m bench.joye_libert`."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import gmpy2
from gmpy2 import mpz

from bench.turns import in_turns
from hushmeter_core import keygen, words
from hushmeter_core.joye_libert import PARAMETER_SETS
from hushmeter_core.master import MasterKey
from hushmeter_core.sealing import seal_many
from hushmeter_core.seeds import Seed

ENCRYPTION_TARGET = 1.7
DECRYPTION_TARGET = 8
BATCH = 16
ROUNDS = 9


@dataclass(frozen=True)
class Operations:
    """Microseconds of CPU time each, on one core."""

    params: str
    two_powmods: float
    encrypt: float
    encrypt_many: float
    bit_by_bit: float
    decrypt: float
    decrypt_many: float
    unseal_many: float

    @property
    def encryption_ratio(self) -> float:
        return self.two_powmods / self.encrypt_many

    @property
    def decryption_ratio(self) -> float:
        return self.bit_by_bit / self.decrypt_many


class Textbook:
    """The scheme as published, on gmpy2, with all that depends only on the key precomputed."""

    def __init__(self, p: mpz, q: mpz, y: mpz) -> None:
        self._n, self._p, self._y, self._cofactor = p * q, p, y, p >> words.BITS
        self._powers_of_two = [mpz(1) << bit for bit in range(words.BITS + 1)]
        inverse = gmpy2.powmod(y, -self._cofactor, p)
        self._inverses = [gmpy2.powmod(inverse, power, p) for power in self._powers_of_two]

    def encrypt(self, message: int, x: mpz) -> mpz:
        n = self._n
        return gmpy2.powmod(self._y, message, n) * gmpy2.powmod(x, self._powers_of_two[-1], n) % n

    def decrypt(self, ciphertext: mpz) -> int:
        """One long power, then a shorter one for each bit. It checks nothing mod q."""
        p, message = self._p, 0
        rest = gmpy2.powmod(ciphertext, self._cofactor, p)
        for bit in range(words.BITS):
            if gmpy2.powmod(rest, self._powers_of_two[words.BITS - 1 - bit], p) != 1:
                message |= 1 << bit
                rest = rest * self._inverses[bit] % p
        return message


@cache
def key_numbers(params: str) -> tuple[mpz, mpz, mpz]:
    """Return p, q and y. The search takes seconds, so all benchmarks in a run share them."""
    p, q = keygen.generate_factors(PARAMETER_SETS[params])
    return p, q, keygen.generate_non_residue(p, q)


def compare_operations(params: str) -> Operations:
    """Time each operation. The textbook is not charged for drawing x."""
    p, q, y = key_numbers(params)
    master, textbook = MasterKey(p, q, y), Textbook(p, q, y)
    public, width = master.public, master.public.width
    messages = [secrets.randbits(words.BITS) for _ in range(BATCH)]
    batch = words.from_ints(messages)
    xs = [mpz(1 + secrets.randbelow(int(public.n) - 1)) for _ in messages]
    ciphertexts = list(map(textbook.encrypt, messages, xs))
    seeds = [Seed.generate() for _ in messages]
    sealed = seal_many(public, seeds)

    def decrypts(_: str, found: list[mpz] | bytes) -> bool:
        if isinstance(found, bytes):
            found = [public.unpack(found[n : n + width]) for n in range(0, len(found), width)]
        return master.decrypt_many(found) == messages

    encryptions: dict[str, Callable[[], list[mpz] | bytes]] = {
        "two_powmods": lambda: list(map(textbook.encrypt, messages, xs)),
        "encrypt": lambda: list(map(public.encrypt, messages)),
        "encrypt_many": lambda: public.encrypt_many(batch, threads=1),
    }
    decryptions: dict[str, Callable[[], object]] = {
        "bit_by_bit": lambda: list(map(textbook.decrypt, ciphertexts)),
        "decrypt": lambda: list(map(master.decrypt, ciphertexts)),
        "decrypt_many": lambda: master.decrypt_many(ciphertexts, threads=1),
        "unseal_many": lambda: master.unseal_many(sealed, threads=1),
    }
    return Operations(
        params,
        **in_turns(encryptions, decrypts, BATCH, ROUNDS),
        **in_turns(
            decryptions,
            lambda name, found: found == (seeds if name == "unseal_many" else messages),
            BATCH,
            ROUNDS,
        ),
    )


def main() -> list[Operations]:
    results = [compare_operations(params) for params in PARAMETER_SETS]
    print("Encryption and decryption, microseconds each on one core")
    print("params  two powmods  encrypt  in a batch  ratio", end="")
    print("  bit by bit  decrypt  in a batch  ratio  unseal a seed")
    for r in results:
        print(
            f"{r.params}{r.two_powmods:13.0f}{r.encrypt:9.0f}{r.encrypt_many:12.0f}"
            f"{r.encryption_ratio:7.1f}{r.bit_by_bit:12.0f}{r.decrypt:9.0f}{r.decrypt_many:12.0f}"
            f"{r.decryption_ratio:7.1f}{r.unseal_many:15.0f}"
        )
    return results


if __name__ == "__main__":
    main()
