"""Packed arithmetic under different keys, against plain arithmetic."""

import random

import pytest

from hushmeter_core.errors import FormatError, InconsistentError, RangeError
from hushmeter_core.multikey import batches, packing
from hushmeter_core.multikey.calculator import Calculator
from hushmeter_core.multikey.slots import BlindedPack, Value
from hushmeter_core.multikey.tasks import Bits, Combine, Decide, Pack, Polynomial


def opened(link, parts):
    n = int(link.group.n)
    return (sum(map(link.trapdoor.decrypt, parts)) + n // 2) % n - n // 2


@pytest.mark.parametrize("seed", range(4))
def test_a_random_program_equals_plain_arithmetic(link, homes, monkeypatch, seed):
    monkeypatch.setattr(batches, "PRODUCTS_PER_TASK", 5)
    chance, work, plain = random.Random(seed), Calculator(link), {}
    for _ in range(12):
        bound = 1 << chance.randrange(12)
        number = chance.choice([-bound, bound, 0, chance.randint(-bound, bound)])
        plain[Value.within(chance.choice(homes).public.encrypt(number), bound)] = number
    for _ in range(2):
        pairs = [chance.choices(list(plain), k=2) for _ in range(4)]
        lists = [chance.choices(list(plain), k=size) for size in (1, 2, 5)]
        for values, numbers in [
            (work.products(pairs), [plain[x] * plain[y] for x, y in pairs]),
            (work.not_negative(lists[2]), [int(plain[x] >= 0) for x in lists[2]]),
            (work.largest(lists), [max(plain[x] for x in some) for some in lists]),
        ]:
            plain.update(zip(values, numbers, strict=True))
    assert {x: opened(link, [x.ciphertext]) for x in plain} == plain
    assert all(x.low <= number <= x.high for x, number in plain.items())
    pairs = [tuple(chance.choices(list(plain), k=2)) for _ in range(12)]
    (total,) = work.sums((0, pair) for pair in pairs).values()
    assert opened(link, total) == sum(plain[x] * plain[y] for x, y in pairs)
    assert opened(link, work.faults()) == 0


def test_comparison_is_right_over_the_whole_of_a_range(link, homes):
    numbers = [*range(-8, 8)] * 4
    values = [Value(homes[0].public.encrypt(number), -8, 7) for number in numbers]
    bits = Calculator(link).not_negative(values)
    assert [opened(link, [bit.ciphertext]) for bit in bits] == [x >= 0 for x in numbers]


def test_no_home_can_open_what_mixes_its_reading_with_anothers(link, homes):
    x, y = (Value.within(home.public.encrypt(3), 9) for home in homes[:2])
    work = Calculator(link)
    mixed = [*work.products([(x, y)]), *work.largest([[x, y]])]
    assert {value.key for value in mixed} == {link.group.unowned}


def test_errors_of_opposite_sign_do_not_cancel(link, homes):
    work, key = Calculator(link), homes[0].public
    work.not_negative([Value.within(key.encrypt(x), 9) for x in (2**100, 0, -(2**100), 0)])
    assert abs(opened(link, work.faults())) > 2**700


def test_results_share_ciphertexts_and_a_wrong_one_spoils_them_all(link, homes):
    group, bounds = link.group, [5, 2**600, 0, 2**60, 2**200, 2**400]
    numbers = [-5, 2**600, 0, -(2**60), 7, -(2**400)]
    sums = [[homes[0].public.encrypt(x - 9), homes[1].public.encrypt(9)] for x in numbers]
    messages = [opened(link, each) for each in packing.pack(group, sums, bounds)]
    assert len(messages) == 3 and packing.unpack(group, messages, bounds) == numbers
    for wrong in ([messages[0] - 1, *messages[1:]], [*messages[:2], 2**700], messages[1:]):
        with pytest.raises(InconsistentError):
            packing.unpack(group, wrong, bounds)
    with pytest.raises(RangeError, match="spare bits"):
        packing.pack(group, [[]], [packing.largest_bound(group) + 1])


def test_the_helper_refuses_tasks_that_do_not_fit(link, homes):
    pack = BlindedPack([Value.within(homes[0].public.encrypt(1), 9)]).pack
    for task in [
        Bits(pack, [3, 3]),
        Bits(Pack(pack.value, [2**40], [1]), [3]),
        Bits(Pack(pack.value, pack.widths, []), [3]),
        Decide(pack, [[], []], select=True),
        Decide(pack, [[b"short"]], select=False),
        Combine([pack], [pack.value.key], [Polynomial(0, [[0, 1]])]),
        Combine([pack], [], [Polynomial(0, [[0]])]),
    ]:
        with pytest.raises(FormatError):
            link.answer([task])
