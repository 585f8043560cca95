"""One Montgomery product, by our kernels, GMP and OpenSSL: `python -m bench.kernel`."""

import ctypes
import ctypes.util
import os
import random
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

import gmpy2

from bench.turns import in_turns
from hushmeter_core import _montgomery

SIZES = (1024, 1536, 2048, 3072)
KERNELS = ("avx2", "adx", "gmp")
LANES = 4
STEPS = 4096
ROUNDS = 7
_IDLE = "idle calls"


@dataclass(frozen=True)
class Kernels:
    """Microseconds of CPU time, by kernel: avx2, adx, gmp and openssl, where each is to be had."""

    bits: int
    product: dict[str, float]
    square: dict[str, float]


class OpenSsl:
    """libcrypto's Montgomery arithmetic for one modulus."""

    def __init__(self, path: str, n: int, cleanup: ExitStack) -> None:
        self._lib, self._cleanup, self._width = ctypes.PyDLL(path), cleanup, n.bit_length() // 8
        self._scratch, self._context = self._new("BN_CTX"), self._new("BN_MONT_CTX")
        self._n = self._number(n)
        self._lib.BN_MONT_CTX_set(self._context, self._n, self._scratch)

    def products(self, left: int, right: int, function: str = "BN_mod_mul_montgomery") -> int:
        value, factor = self._number(left), self._number(right)
        call, context, scratch = getattr(self._lib, function), self._context, self._scratch
        for _ in range(STEPS):
            call(value, value, factor, context, scratch)
        return self._integer(value)

    def idle_calls(self, left: int, right: int) -> int:
        """What ctypes adds to `products`, which OpenSSL is not charged for."""
        return self.products(left, right, "BN_is_zero")

    def squares(self, left: int) -> int:
        """A power of two as the exponent is a run of squarings, in a single call."""
        value, exponent = self._number(left), self._number(1 << STEPS)
        self._lib.BN_mod_exp_mont(value, value, exponent, self._n, self._scratch, self._context)
        return self._integer(value)

    def _new(self, kind: str) -> ctypes.c_void_p:
        make = getattr(self._lib, f"{kind}_new")
        make.restype = ctypes.c_void_p
        pointer = ctypes.c_void_p(make())
        self._cleanup.callback(getattr(self._lib, f"{kind}_free"), pointer)
        return pointer

    def _number(self, value: int) -> ctypes.c_void_p:
        data, number = value.to_bytes(value.bit_length() // 8 + 1, "little"), self._new("BN")
        self._lib.BN_lebin2bn(data, len(data), number)
        return number

    def _integer(self, number: ctypes.c_void_p) -> int:
        data = ctypes.create_string_buffer(self._width)
        self._lib.BN_bn2lebinpad(number, data, self._width)
        return int.from_bytes(data.raw, "little")


def _ours(kernel: str, n: bytes, left: int, right: int | None) -> int:
    factor = None if right is None else right.to_bytes(len(n), "little")
    with patch.dict(os.environ, HUSHMETER_KERNEL=kernel):
        result = _montgomery.multiply(n, left.to_bytes(len(n), "little"), factor, STEPS)
    return int.from_bytes(result, "little")


def _lanes(n: bytes, left: int, right: int | None) -> int:
    """Four chains at once, so four times the work of the others."""
    factors = None if right is None else right.to_bytes(len(n), "little") * LANES
    results = _montgomery.multiply_lanes(n, left.to_bytes(len(n), "little") * LANES, factors, STEPS)
    if results != results[: len(n)] * LANES:
        raise SystemExit("the lanes disagree")
    return int.from_bytes(results[: len(n)], "little")


def _our_kernels(n: bytes, left: int, right: int | None) -> dict[str, Callable[[], int]]:
    names = KERNELS[KERNELS.index(_montgomery.kernel(n)) :]
    return {
        name: partial(_lanes, n, left, right)
        if name == "avx2"
        else partial(_ours, name, n, left, right)
        for name in names
    }


def compare_kernels(bits: int) -> Kernels:
    """Time chains of dependent products and squares, mod a number that is 1 mod 2^128."""
    source = random.Random(bits)
    n = (source.getrandbits(bits) | 1 << bits - 1) >> 128 << 128 | 1
    left, right, packed = source.randrange(n), source.randrange(n), n.to_bytes(bits // 8, "little")
    inverse = gmpy2.invert(1 << bits, n)
    product = left * gmpy2.powmod(right * inverse, STEPS, n) % n
    power = gmpy2.powmod(left * inverse, 1 << STEPS, n)

    products, squares = _our_kernels(packed, left, right), _our_kernels(packed, left, None)
    with ExitStack() as cleanup:
        if path := ctypes.util.find_library("crypto"):
            openssl = OpenSsl(path, n, cleanup)
            products["openssl"] = partial(openssl.products, left, right)
            products[_IDLE] = partial(openssl.idle_calls, left, right)
            plain = int(left * inverse % n)
            squares["openssl"] = lambda: (openssl.squares(plain) << bits) % n
        product_times = in_turns(
            products, lambda name, x: x == (left if name == _IDLE else product), STEPS, ROUNDS
        )
        square_times = in_turns(squares, lambda _, x: x == (power << bits) % n, STEPS, ROUNDS)
    if _IDLE in product_times:
        product_times["openssl"] -= product_times.pop(_IDLE)
    if "avx2" in product_times:
        product_times["avx2"] /= LANES
        square_times["avx2"] /= LANES
    return Kernels(bits, product_times, square_times)


def main() -> list[Kernels]:
    results = [compare_kernels(bits) for bits in SIZES]
    print("Montgomery arithmetic, microseconds each")
    print("bits  operation" + "".join(f"{name:>9}" for name in results[0].product))
    for result in results:
        for operation, times in (("product", result.product), ("square", result.square)):
            print(f"{result.bits}  {operation:9}" + "".join(f"{t:9.2f}" for t in times.values()))
    return results


if __name__ == "__main__":
    main()
