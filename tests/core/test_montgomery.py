import platform
import random
from itertools import product
from pathlib import Path

import gmpy2
import pytest

from hushmeter_core import _montgomery

LIMB = 2**64 - 1


def pack(value, bits):
    return int(value).to_bytes(bits // 8, "little")


def carry_prone(source, bits):
    """Limbs of all ones and all zeros make carries run, which random limbs never do."""
    limbs = [0, 1, LIMB, LIMB, LIMB - 1, 2**63, source.getrandbits(64)]
    return sum(source.choice(limbs) << shift for shift in range(0, bits, 64))


@pytest.mark.parametrize("secret", [False, True])
@pytest.mark.parametrize("bits", [512, 1024, 1536, 2048, 2560, 3072, 4096, 8192])
@pytest.mark.parametrize("kernel", ["best", "gmp"])
def test_products_and_squares_match_gmpy2(monkeypatch, kernel, bits, secret):
    monkeypatch.setenv("HUSHMETER_KERNEL", kernel)
    source, r = random.Random(bits), 2**bits
    for upper in (r - 1, 0, source.getrandbits(bits), carry_prone(source, bits)):
        n = gmpy2.mpz((upper | r // 2) >> 128 << 128 | 1)
        inverse, half = gmpy2.invert(r, n), 2 ** (bits // 2)
        values = [0, 1, n - 1, n, r - 1, r // 2, half - 1, half, half + 1, r - half]
        values += [source.getrandbits(bits), *(carry_prone(source, bits) for _ in range(8))]
        for left, right in product(values, [None, *values]):
            factor = None if right is None else pack(right, bits)
            found = _montgomery.multiply(pack(n, bits), pack(left, bits), factor, 1, secret)
            assert found == pack(left * (left if right is None else right) * inverse % n, bits)
        left, right = values[-2:]
        found = _montgomery.multiply(pack(n, bits), pack(left, bits), pack(right, bits), 99, secret)
        assert found == pack(left * pow(right * inverse, 99, n) % n, bits)


@pytest.mark.parametrize("bits", [1024, 1536, 2048, 2560, 3072])
def test_lanes_match_gmpy2(monkeypatch, bits):
    monkeypatch.delenv("HUSHMETER_KERNEL", raising=False)
    if _montgomery.kernel(pack(2**1023 + 1, 1024)) != "avx2":
        pytest.skip("this processor has no lanes")
    source, r = random.Random(bits), 2**bits

    def pack_all(values):
        return b"".join(pack(value, bits) for value in values)

    for upper in (r - 1, 0, source.getrandbits(bits), carry_prone(source, bits)):
        n = gmpy2.mpz((upper | r // 2) >> 128 << 128 | 1)
        inverse = gmpy2.invert(r, n)
        values = [0, 1, n - 1, n, r - 1, r // 2, source.getrandbits(bits)]
        # These have the edge values as their lane form, so that every digit is at its largest.
        values += [value * gmpy2.invert(2 ** (-(bits + 4) % 28 + 4), n) % n for value in values]
        values += [carry_prone(source, bits) for _ in range(4)]
        for times in [0, 30] + [1] * 100:
            left, right = source.choices(values, k=4), source.choices(values, k=4)
            found = _montgomery.multiply_lanes(
                pack(n, bits), pack_all(left), pack_all(right), times
            )
            pairs = zip(left, right, strict=True)
            assert found == pack_all(a * pow(b * inverse, times, n) % n for a, b in pairs)
            found = _montgomery.multiply_lanes(pack(n, bits), pack_all(left), None, times)
            assert found == pack_all(pow(a * inverse, 2**times, n) * r % n for a in left)


def test_the_kernel_follows_the_processor_the_modulus_and_the_environment(monkeypatch):
    monkeypatch.delenv("HUSHMETER_KERNEL", raising=False)
    modulus = pack(2**2047 + 1, 2048)
    if platform.system() == "Linux":
        flags = set(Path("/proc/cpuinfo").read_text().split())
        assert _montgomery.kernel(modulus) == (
            "avx2" if {"adx", "bmi2", "avx2"} <= flags else "gmp"
        )
    assert _montgomery.kernel(pack(2**2047 + 2**64 + 1, 2048)) == "gmp"
    assert _montgomery.kernel(pack(2**2111 + 1, 2112)) == "gmp"
    monkeypatch.setenv("HUSHMETER_KERNEL", "adx")
    assert _montgomery.kernel(modulus) != "avx2"
    monkeypatch.setenv("HUSHMETER_KERNEL", "gmp")
    assert _montgomery.kernel(modulus) == "gmp"


@pytest.mark.parametrize(
    "arguments",
    [(bytes(8), bytes(8), None, 1), (b"\3" * 8, bytes(7), None, 1), (b"\3" * 8, bytes(8), b"", 1)],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError):
        _montgomery.multiply(*arguments)
