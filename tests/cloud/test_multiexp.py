import random
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise, product

import gmpy2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushmeter_cloud import _multiexp
from hushmeter_cloud.multiexp import multi_exp
from hushmeter_core import words
from hushmeter_core.errors import FormatError, InputError

EDGE_EXPONENTS = [0, 1, 2, 2**32 - 1, 2**32, 2**63, 2**64 - 1, 2**64, 2**127, 2**128 - 1]


@pytest.fixture(params=["best", "adx", "gmp"])
def kernel(request, monkeypatch):
    monkeypatch.setenv("HUSHMETER_KERNEL", request.param)


def modulus_of(bits, low_zeros=128):
    """A number that is 1 mod 2^low_zeros. The evaluator does not care about its factors."""
    return (random.Random(bits).getrandbits(bits) | 1 << bits - 1) >> low_zeros << low_zeros | 1


def draw(modulus, count, exponent_bits=128):
    source = random.Random(count)
    bases = [source.randrange(1, modulus) for _ in range(count)]
    return bases, [source.getrandbits(exponent_bits) for _ in range(count)]


def arrays(modulus, bases, exponents, lengths):
    width = -(-modulus.bit_length() // 64) * 8
    packed = b"".join(base.to_bytes(width, "little") for base in bases)
    return (
        np.frombuffer(packed, np.uint8).reshape(-1, width),
        words.from_ints(exponents),
        np.array([0, *accumulate(lengths)], np.int64),
    )


def reference(modulus, bases, exponents, lengths):
    results = []
    for first, end in pairwise([0, *accumulate(lengths)]):
        result = 1
        for base, exponent in zip(bases[first:end], exponents[first:end], strict=True):
            result = result * gmpy2.powmod(base, exponent, modulus) % modulus
        results.append(result)
    return results


def check(modulus, bases, exponents, lengths, threads=None):
    found = multi_exp(modulus, *arrays(modulus, bases, exponents, lengths), threads)
    assert found == reference(modulus, bases, exponents, lengths)


@pytest.mark.parametrize("bits", [2048, 3072])
def test_groups_of_mixed_lengths(bits, kernel):
    modulus, lengths = modulus_of(bits), [0, 1, 2, 0, 12, 13, 16, 17, 48, 100, 257, 1100, 0]
    check(modulus, *draw(modulus, sum(lengths)), lengths)


@pytest.mark.parametrize(
    "modulus",
    [3, 2**64 - 1, 2**64 + 1, 2**2048 - 1, 2**2047 + 1, 2**2048 - 2**128 + 1, modulus_of(2048, 1)],
    ids=range(7),
)
def test_edge_bases_exponents_and_moduli(modulus, kernel):
    bases = [base for base in (1, 2, modulus - 2, modulus - 1) for _ in EDGE_EXPONENTS]
    exponents = EDGE_EXPONENTS * 4
    check(modulus, bases, exponents, [1] * len(bases))
    check(modulus, bases * 8, exponents * 8, [len(bases), 7 * len(bases)])


def test_the_widest_modulus(kernel):
    modulus = modulus_of(8192)
    check(modulus, *draw(modulus, 3), [3])


@pytest.mark.parametrize("exponent", [0, 1, 2**128 - 1])
@pytest.mark.parametrize("count", [2048, 40_000])
def test_equal_exponents(exponent, count):
    modulus = modulus_of(256)
    check(modulus, draw(modulus, count)[0], [exponent] * count, [count], threads=2)


@pytest.mark.parametrize(
    "exponents",
    [
        [2**128 - 1] + [1] * 299,
        [2**128 - 1] + [0] * 299,
        [2**bit for bit in range(128)],
        [3**power for power in range(81)],
        [5**power for power in range(56)],
        [2**128 - 1 - step for step in range(300)],
        [2**64 + step for step in range(-150, 150)],
        [value % 2**128 for value in range(-150, 150)],
    ],
    ids=range(8),
)
@pytest.mark.parametrize("threads", [1, 2])
def test_lopsided_exponents(exponents, threads):
    modulus = modulus_of(256)
    check(modulus, draw(modulus, len(exponents))[0], exponents, [len(exponents)], threads)


@pytest.mark.parametrize(
    "modulus", [2**1023 + 1, 2**2048 - 2**128 + 1, modulus_of(3072)], ids=range(3)
)
@pytest.mark.parametrize("window_bits", [1, 2, 5])
def test_edge_values_in_buckets(modulus, window_bits, kernel):
    packed = modulus.to_bytes(modulus.bit_length() // 8, "little")
    edges = list(product((1, 2, modulus - 2, modulus - 1), EDGE_EXPONENTS))
    for terms in (edges, edges[-1:], edges[-10:-8], [(3, 2**128 - 1)] * 9):
        bases, exponents = zip(*terms, strict=True)
        expected = reference(modulus, bases, exponents, [len(terms)])
        arguments = arrays(modulus, bases, exponents, [len(terms)])
        found = _multiexp.multi_exp(packed, *arguments, 1, window_bits)
        assert [int.from_bytes(found, "little")] == expected


@pytest.mark.parametrize(
    "modulus", [2**1024 - 2**128 + 1, modulus_of(1536), 2**2047 + 1, modulus_of(3072)], ids=range(4)
)
@pytest.mark.parametrize("threads", [1, 2])
def test_many_short_groups(modulus, threads, kernel):
    lengths = [24] * 9 + [0, 23, 25, 0, 22, 24, 3, 90] + [13, 14, 15, 16] * 4
    bases, exponents = draw(modulus, sum(lengths))
    bases[:4] = 1, 2, modulus - 2, modulus - 1
    exponents[:10] = EDGE_EXPONENTS
    exponents[24:48] = [2**128 - 1] + [0] * 23
    exponents[48:72] = [2**127] * 24
    exponents[96:120] = [0] * 24
    check(modulus, bases, exponents, lengths, threads)


@pytest.mark.parametrize("threads", [1, 2, 20])
def test_a_group_long_enough_for_buckets(kernel, threads):
    modulus = modulus_of(1024)
    bases, exponents = draw(modulus, 17_000)
    check(modulus, bases, exponents, [17_000], threads)


def test_a_product_that_is_zero_is_reduced():
    check(9, [3, 3, 6], [1, 1, 5], [2, 1])


@pytest.mark.parametrize(
    ("bits", "window_bits"), [*product([192], range(1, 21)), *product([1024], range(1, 14))]
)
def test_every_window_size(window_bits, bits):
    modulus = modulus_of(bits)
    # Six whole windows as well, since 128 bits cut evenly do not give every width.
    for exponent_bits in (128, min(128, 6 * window_bits)):
        bases, exponents = draw(modulus, 40, exponent_bits)
        packed = arrays(modulus, bases, exponents, [40])
        found = _multiexp.multi_exp(modulus.to_bytes(bits // 8, "little"), *packed, 1, window_bits)
        assert [int.from_bytes(found, "little")] == reference(modulus, bases, exponents, [40])


@pytest.mark.parametrize("threads", [1, 2, 3, 20, 1000])
@pytest.mark.parametrize(
    "lengths", [[40_000], [5000, 3], [1500] * 3, [17, 16, 15, 1], [3] * 900], ids=len
)
def test_threads_do_not_change_the_answer(threads, lengths):
    modulus = modulus_of(256)
    check(modulus, *draw(modulus, sum(lengths)), lengths, threads)


@settings(derandomize=True, deadline=None, database=None)
@given(
    bits=st.integers(130, 400),
    low_zeros=st.sampled_from([1, 64, 128]),
    exponent_bits=st.integers(1, 128),
    lengths=st.lists(st.integers(0, 1200), max_size=4),
    threads=st.integers(1, 12),
)
def test_random_shapes(bits, low_zeros, exponent_bits, lengths, threads):
    modulus = modulus_of(bits, low_zeros)
    check(modulus, *draw(modulus, sum(lengths), exponent_bits), lengths, threads)


def test_strided_and_unaligned_arrays():
    modulus = modulus_of(2048)
    bases, exponents = draw(modulus, 6)
    rows, powers, offsets = arrays(modulus, bases, exponents, [6])
    expected = reference(modulus, bases, exponents, [6])
    assert multi_exp(modulus, rows[::-1], powers[::-1], offsets.astype(np.int32)) == expected
    rows = np.frombuffer(b"\0" + rows.tobytes(), np.uint8, offset=1).reshape(6, -1)
    powers = np.frombuffer(b"\0" + powers.tobytes(), np.uint64, offset=1).reshape(6, 2)
    assert multi_exp(gmpy2.mpz(modulus), rows, powers, offsets, np.int64(2)) == expected


def test_concurrent_calls_are_independent():
    def run(bits):
        check(modulus_of(bits), *draw(modulus_of(bits), 1500), [1500], threads=2)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [192, 256, 320, 384]))


@pytest.mark.parametrize("bad", [0, modulus_of(2048), 2**2048 - 1], ids=["0", "N", "above"])
def test_a_bad_base_is_named(bad):
    modulus = modulus_of(2048)
    with pytest.raises(FormatError, match="base 1 is 0 or not below"):
        multi_exp(modulus, *arrays(modulus, [2, bad], [1, 0], [2]))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("modulus", value) for value in (0, 1, 7, -7, 2**255, 2**256 + 1)),
        ("bases", np.ones((2, 32), np.int8)),
        ("bases", np.ones(64, np.uint8)),
        ("bases", np.ones((2, 33), np.uint8)),
        ("bases", np.ones((2, 2048), np.uint8)),
        ("bases", b"\1" * 64),
        ("exponents", np.ones((3, 2), np.uint64)),
        ("exponents", np.ones((2, 2), np.float64)),
        *(("offsets", value) for value in ([], [1, 2], [0, 1], [0, 3, 2], [0, -1, 2], [[0, 2]])),
        *(("threads", value) for value in (0, -1, 2**70)),
    ],
)
def test_bad_arguments_are_refused(name, value):
    modulus = modulus_of(256)
    bases, exponents, offsets = arrays(modulus, [2, 3], [5, 7], [2])
    good = {"modulus": modulus, "bases": bases, "exponents": exponents, "offsets": offsets}
    with pytest.raises(InputError):
        multi_exp(**good | {name: value})


@pytest.mark.parametrize(
    ("position", "value"),
    [(0, b""), (1, b"\1" * 9), (2, b"\1" * 15), (3, bytes(12)), (4, 0), (5, 21), (5, -1)],
)
def test_the_extension_checks_its_own_arguments(position, value):
    arguments = [b"\x0b" * 8, b"\1" * 8, b"\1" * 16, np.array([0, 1]), 1, 0]
    assert len(_multiexp.multi_exp(*arguments)) == 8
    arguments[position] = value
    with pytest.raises(ValueError):
        _multiexp.multi_exp(*arguments)
