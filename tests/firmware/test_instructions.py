"""On emulated cores: the kernel is right, the limits hold, and no secret changes a count.

Starting Renode takes seconds, so every test's calls are laid out here and run together.
"""

import itertools
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2]))  # `bench` is not installed.

from bench import emulator, keyed_calls, meter_calls
from bench.emulator import M0, M4, M4_MULTIKEY, M4_PORTABLE, ROOT, Call, Image, Operation, little
from bench.meter_calls import CHANNEL, COSTLIEST_SLOT, in_ring, published_key
from hushmeter_core.joye_libert import PARAMETER_SETS
from hushmeter_core.seeds import Seed
from support.multikey import small_helper

LEAN = [Image(M4.core, "lean"), Image(M0.core, "lean")]
# `framed` keeps a frame pointer and reserves r9.
OTHER_FLAGS = [
    Image(M4.core, f"{level}-{frame}")
    for level in ("O0", "Os", "O2")
    for frame in ("bare", "framed")
]
ONES = 2**128 - 1
KERNEL_FLASH_LIMIT = 4096

chance = random.Random(0)
WORDS = [0, 1, ONES, 2**32, 2**127, ONES - 2**64, *(chance.getrandbits(128) for _ in range(4))]
SEEDS = [bytes(32), b"\xff" * 32, chance.randbytes(32), chance.randbytes(32)]

CASES = {}


def emulated(*parameters):
    """Makes a test of a generator: it yields a list of calls, and goes on when they have run.

    Each parameter is a tuple that starts with the image.
    """

    def decorate(steps):
        def test(replies, arguments):
            next(replies[steps, arguments], None)

        CASES[steps] = parameters
        test.__doc__ = steps.__doc__
        return pytest.mark.parametrize("arguments", parameters, ids=describe)(test)

    return decorate


def describe(arguments):
    image, *others = arguments
    return "-".join(map(str, [image.core, image.profile, *others]))


def each(*choices):
    return itertools.product(*choices)


@pytest.fixture(scope="module")
def replies():
    paused, calls = {}, {}
    for steps, parameters in CASES.items():
        for arguments in parameters:
            paused[steps, arguments] = steps(*arguments)
            calls.setdefault(arguments[0], []).extend(next(paused[steps, arguments]))
    emulator.run(calls)
    return paused


def assert_same_count(calls):
    counts = [call.instructions for call in calls]
    assert len(counts) > 1
    assert counts[0] > 0
    assert set(counts) == {counts[0]}


@emulated(*each([M4, M0]))
def test_the_count_is_exact(image):
    calls = {turns: Call(Operation.SPIN, little(turns, 4)) for turns in (1, 2, 1000, 12_345_678)}
    yield calls.values()
    for turns, call in calls.items():
        assert call.instructions == 2 * turns + 1


@emulated(*each([M4, M0, *LEAN]))
def test_online_encryption_takes_the_same_for_every_reading_and_mask(image):
    values = [0, 1, -1, 2**32, 2**63 - 1, -(2**63), 1234, -0x0123456789ABCDEF]
    calls = {(mask, value): meter_calls.online(mask, value) for mask, value in each(WORDS, values)}
    yield calls.values()
    assert_same_count(calls.values())
    for (mask, value), call in calls.items():
        assert call.number == (value - mask) % 2**128
        assert image.core != M4.core or call.instructions <= meter_calls.ONLINE_LIMIT


@emulated(*each([M4, M0, *LEAN]))
def test_subtraction_takes_the_same_for_all_operands(image):
    calls = {
        (left, right): Call(Operation.SUBTRACT, little(left, 16) + little(right, 16))
        for left, right in each(WORDS, WORDS)
    }
    yield calls.values()
    assert_same_count(calls.values())
    for (left, right), call in calls.items():
        assert call.number == (left - right) % 2**128


@emulated(*each([M4, M0, *LEAN], [COSTLIEST_SLOT - 1, COSTLIEST_SLOT]))
def test_a_mask_takes_the_same_for_every_seed(image, slot):
    calls = {seed: Call(Operation.MASK, seed + little(slot, 8)) for seed in SEEDS}
    yield calls.values()
    assert_same_count(calls.values())
    for seed, call in calls.items():
        assert call.number == Seed(seed).mask(0, 0, slot)


@emulated(*each(LEAN))
def test_range_check_and_square_take_the_same_for_every_reading_in_range(image):
    chance = random.Random(1)
    values = [0, 1, -1, 0xFFFF, 0x10000, -0x10000, CHANNEL.minimum, CHANNEL.maximum]
    values += [chance.randint(CHANNEL.minimum, CHANNEL.maximum) for _ in range(50)]
    calls = {value: Call(Operation.PREPARE, little(value, 8)) for value in values}
    yield [meter_calls.use_key(published_key("jl2048").public), *calls.values()]
    assert_same_count(calls.values())
    for value, call in calls.items():
        assert call.number == value * value


@emulated(*each([M4, M4_PORTABLE, M0], PARAMETER_SETS))
def test_the_ladder_takes_the_same_for_every_plaintext_and_x(image, params):
    """Counted from the accepted x on: the draws before it depend on rejected candidates alone."""
    public = published_key(params).public
    n, radix = int(public.n), 256**public.width
    chance = random.Random(2)
    plaintexts = [0, ONES, chance.getrandbits(128)]
    starts = [0, radix // 2 - 1, chance.randrange(n), n - 1]
    secrets = list(each(plaintexts, starts))
    if image != M4:  # Slower by far, so each value occurs once.
        secrets = list(zip([*plaintexts, 0], starts, strict=True))
    calls = {(m, x): meter_calls.encryption(Operation.LADDER, public, m, x) for m, x in secrets}
    yield [meter_calls.use_key(public), *calls.values()]
    assert_same_count(calls.values())
    for (m, x), call in calls.items():
        assert call.number == pow(public.y, m, n) * pow(x * pow(radix, -1, n), 2**128, n) % n


@emulated(*each([M4, M0], PARAMETER_SETS, [0, 2]))
def test_drawing_x_takes_the_same_for_the_same_number_of_rejections(image, params, rejections):
    public = published_key(params).public
    calls = [meter_calls.draw(public, plaintext, rejections) for plaintext in WORDS]
    yield [meter_calls.use_key(public), *calls]
    assert_same_count(calls)
    assert len({call.number for call in calls if call.number < public.n}) == len(calls)


@emulated(*each([M4, M0, *LEAN]))
def test_an_offline_ciphertext_takes_the_same_for_every_seed(image):
    key = published_key("jl2048")
    calls = {}
    for seed in SEEDS[:3]:
        mask = Seed(seed).mask(0, 0, COSTLIEST_SLOT)
        entropy = meter_calls.entropy_for(key.public, mask, rejections=0)
        calls[mask] = meter_calls.offline(seed, entropy, COSTLIEST_SLOT)
    yield [meter_calls.use_key(key.public), *calls.values()]
    assert_same_count(calls.values())
    for expected, call in calls.items():
        _, mask, beta = meter_calls.offline_reply(call)
        assert mask == expected
        assert image in LEAN or key.decrypt(beta) == expected
        assert image != M4 or call.instructions <= meter_calls.OFFLINE_LIMIT


def modulus_of(shape, bits):
    real = int(published_key(f"jl{bits}").public.n)
    return {
        "real": real,
        "largest": 2**bits - 2**128 + 1,  # Sums overflow the top limb.
        "sparse": 2 ** (bits - 1) + 1,
        "short": (real >> 135 << 128) + 1,
        **{f"unsuited{limb}": real + (2 << 32 * limb) for limb in range(4)},
    }[shape]


def edge_operands(n, bits, chance):
    """Values below n whose limbs start, pass on and end carries in every part of the kernel."""

    def of_limbs(*choices):
        return sum(chance.choice(choices) << shift for shift in range(0, bits, 32))

    top = 2 ** (n.bit_length() - 1)
    patterns = [2**bits // (2**span + 1) for span in (32, 128)]  # Ones and zeros in turn.
    patterns += [of_limbs(0, 2**32 - 1), of_limbs(0, 1, 2**31, 2**32 - 2, 2**32 - 1)]
    edges = [0, 1, n - 1, n - 2, top, top - 1, ONES, 2**128, 2**bits % n, n // 2]
    return edges + [pattern % top for pattern in patterns]


def products_equal_montmul(n, bits, pairs, *, by_kernel=True):
    width, unscale = bits // 8, pow(2**bits, -1, n)
    operands = sorted({operand for pair in pairs for operand in pair})
    kinds = [
        {(a, b): in_ring(Operation.MULTIPLY, width, a, b) for a, b in pairs},
        {(a, a): in_ring(Operation.SQUARE, width, a) for a in operands},
        {(a, 1): in_ring(Operation.REDUCE, width, a) for a in operands},
    ]
    reference = {pair: in_ring(Operation.MONTMUL, width, *pair) for kind in kinds for pair in kind}
    yield [
        Call(Operation.USE_MODULUS, little(n, width)),
        *(call for calls in [*kinds, reference] for call in calls.values()),
    ]
    for calls in kinds:
        assert_same_count(calls.values())
        for (a, b), call in calls.items():
            assert call.number == reference[a, b].number == a * b * unscale % n
    faster = 2 * kinds[0][pairs[0]].instructions < reference[pairs[0]].instructions
    assert faster == by_kernel


@emulated(*each([M4], [2048, 3072], ["real", "largest", "sparse", "short"]))
def test_the_kernel_equals_montmul(image, bits, shape):
    n, chance = modulus_of(shape, bits), random.Random(3)
    edges = edge_operands(n, bits, chance)
    pairs = [*each(edges, edges), *((chance.randrange(n), chance.randrange(n)) for _ in range(40))]
    yield from products_equal_montmul(n, bits, pairs)


@emulated(*each(OTHER_FLAGS, [2048, 3072]))
def test_the_kernel_equals_montmul_under_other_compiler_flags(image, bits):
    n, chance = modulus_of("real", bits), random.Random(4)
    pairs = [(edge, chance.randrange(n)) for edge in edge_operands(n, bits, chance)]
    yield from products_equal_montmul(n, bits, pairs)


@emulated(*each([M4], [f"unsuited{limb}" for limb in range(4)]), (M4_PORTABLE, "real"))
def test_mbed_tls_takes_over_for_another_modulus_or_when_forced(image, shape):
    n = modulus_of(shape, 2048)
    yield from products_equal_montmul(n, 2048, [(n - 1, n // 3), (0, 1)], by_kernel=False)


@emulated(*each([M4, M4_PORTABLE, M0, *OTHER_FLAGS], PARAMETER_SETS))
def test_every_entry_of_the_table_is_selected_alike(image, params):
    public = published_key(params).public
    calls = [Call(Operation.SELECT, little(index, 4)) for index in range(16)]
    yield [meter_calls.use_key(public), *calls]
    assert_same_count(calls)
    assert b"".join(call.reply for call in calls) == public.ladder_table()


@emulated(*each([M4_MULTIKEY], ["square", "largest", "sparse"]))
def test_the_multikey_kernel_equals_montmul_for_any_odd_modulus(image, shape):
    chance = random.Random(5)
    square = (chance.getrandbits(768) | 2**767 | 1) ** 2
    n = {"square": square, "largest": 2**1536 - 1, "sparse": 2**1534 + 1}[shape]
    edges = edge_operands(n, 1536, chance)
    pairs = [*each(edges, edges), *((chance.randrange(n), chance.randrange(n)) for _ in range(40))]
    yield from products_equal_montmul(n, 1536, pairs)


@emulated((M4_MULTIKEY,))
def test_multikey_encryption_and_a_share_take_the_same_for_every_seed(image):
    work = [keyed_calls.Workload(small_helper().trapdoor, seed) for seed in SEEDS[:3]]
    yield [call for workload in work for call in workload.calls]
    assert [workload.faults() for workload in work] == [[]] * len(work)
    for name in ("online", "first_offline", "offline", "share"):
        assert_same_count([getattr(workload, name) for workload in work])


def inspect(tool, option, image, name):
    path = ROOT / "build/firmware" / image.core / image.profile / "src" / f"{name}.o"
    return subprocess.check_output([f"arm-none-eabi-{tool}", option, path], text=True)


@pytest.mark.usefixtures("replies")
@pytest.mark.parametrize("image", [M4, *OTHER_FLAGS], ids=lambda image: image.profile)
def test_the_kernel_is_small_and_leaves_a_reserved_r9_alone(image):
    flash, *ram = map(int, inspect("size", "-B", image, "umaal").splitlines()[1].split()[:3])
    assert flash <= KERNEL_FLASH_LIMIT
    assert ram == [0, 0]
    code = inspect("objdump", "-d", image, "umaal")
    assert "umaal\t" in code
    assert not image.profile.endswith("framed") or not re.search(r"\br9\b", code)


@pytest.mark.usefixtures("replies")
@pytest.mark.parametrize("image", LEAN, ids=lambda image: image.core)
def test_readings_and_masks_meet_no_conditional_or_borrowed_arithmetic(image):
    """A count misses an IT block, and a branch in libgcc that only rare operands take."""
    assert not re.search(r"\tit[te]*\t", inspect("objdump", "-d", image, "online"))
    for name in ("online", "reading", "pad"):
        assert "__aeabi" not in inspect("nm", "--undefined-only", image, name)
