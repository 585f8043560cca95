"""Circuits over inputs under different keys, against plain arithmetic."""

import operator
import random
from collections import Counter

import pytest

from hushmeter_core.errors import FormatError, InconsistentError, RangeError, WrongKeyError
from hushmeter_core.multikey import circuit, protocols
from hushmeter_core.multikey.bcp import SecretKey
from hushmeter_core.multikey.circuit import evaluate, inner_product, total, wire
from hushmeter_core.multikey.results import deliver
from hushmeter_core.multikey.selection import (
    arg_max,
    arg_min,
    count_above,
    maximum,
    minimum,
)
from hushmeter_core.multikey.tasks import Switch
from support.multikey import Link

ARITHMETIC = [operator.add, operator.sub, operator.mul]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge]


def inputs(homes, values, limit=1000):
    keys = [homes[n % len(homes)].public for n in range(len(values))]
    return [wire(key.encrypt(v), -limit, limit) for key, v in zip(keys, values, strict=True)]


def opened(link, homes, outputs):
    (results,) = deliver(link, evaluate(link, outputs), [homes[0].public])
    return [result.open(homes[0]) for result in results]


@pytest.mark.parametrize("seed", range(12))
def test_a_random_circuit_equals_plain_arithmetic(link, homes, seed):
    chance = random.Random(seed)
    values = [chance.randint(-1000, 1000) for _ in range(6)]
    wires = inputs(homes, values)
    while len(wires) < 30:
        apply, i, j = (
            chance.choice(ARITHMETIC * 2 + COMPARISONS),
            *chance.choices(range(len(wires)), k=2),
        )
        constant = chance.randint(-50, 50)
        sides = [
            (wires[i], values[i]),
            chance.choice([(wires[j], values[j])] * 3 + [(constant,) * 2]),
        ]
        chance.shuffle(sides)
        made, value = (apply(left, right) for left, right in zip(*sides, strict=True))
        if max(made.high, -made.low) < 2**100:
            wires.append(made)
            values.append(int(value))
    assert opened(link, homes, wires) == values


def test_a_long_inner_product_is_shared_out_among_tasks(link, homes, monkeypatch):
    monkeypatch.setattr(circuit, "PRODUCTS_PER_TASK", 4)
    values = [1000, -1000, 0, 7, -3, 999, 12, 1, -1]
    wires = inputs(homes, values)
    found = opened(link, homes, [inner_product(wires, wires[::-1]), inner_product(wires, wires)])
    assert found == [sum(map(operator.mul, values, other)) for other in (values[::-1], values)]
    assert [len(trip) for trip in link.trips] == [9, 6, 2]


def test_comparison_is_right_for_every_pair_of_a_small_range(link, homes):
    values = range(-4, 4)
    left, right = (
        [wire(home.public.encrypt(v), -4, 3) for v in values] for home in (homes[0], homes[1])
    )
    found = opened(link, homes, [x >= y for x in left for y in right] + [x >= 0 for x in left])
    assert found == [x >= y for x in values for y in values] + [x >= 0 for x in values]


@pytest.mark.parametrize("values", [[7], [3, 9, -2, 9, -2], [-1000, 1000, 0, 999, -1000, 1000]])
def test_extremes_and_counts(link, homes, values):
    wires = inputs(homes, values)
    outputs = [*arg_max(wires), *arg_min(wires), maximum(wires) - minimum(wires)]
    top, bottom = max(values), min(values)
    assert opened(link, homes, [*outputs, count_above(wires, 3)]) == [
        *(top, values.index(top), bottom, values.index(bottom), top - bottom),
        sum(value > 3 for value in values),
    ]


def test_round_trips_follow_the_depth_and_not_the_size(link, homes):
    def trips(count, build):
        link.forget()
        evaluate(link, build(inputs(homes, range(count))))
        return len(link.trips)

    def moments(wires):
        return [total(wires), inner_product(wires, wires), total(x * x * x for x in wires)]

    assert [trips(count, moments) for count in (4, 32)] == [3, 3]
    assert [trips(count, lambda wires: [count_above(wires, 5)]) for count in (4, 16)] == [2, 2]
    assert [trips(count, lambda wires: [maximum(wires)]) for count in (4, 16)] == [7, 13]
    assert trips(32, lambda wires: [total(wires)]) == 1
    assert len(link.trips[0]) == len(homes)


def test_each_recipient_gets_the_result_under_its_own_key(link, homes):
    x, y = inputs(homes, [6, -7])
    delivered = deliver(link, evaluate(link, [x * y]), [home.public for home in homes])
    assert [result.open(home) for (result,), home in zip(delivered, homes, strict=True)] == [
        -42
    ] * 4
    with pytest.raises(WrongKeyError):
        delivered[0][0].open(homes[1])


def chi_square(counts, cells):
    expected = counts.total() / cells
    return sum((counts[cell] - expected) ** 2 / expected for cell in range(cells))


@pytest.mark.parametrize("values", [(0, 0), (3, -3)], ids=["zeros", "extremes"])
def test_all_that_the_helper_decrypts_is_uniform_whatever_the_inputs(link, homes, values):
    x, y = inputs(homes, values, limit=3)
    outputs, n = [x * y, x > y], int(link.group.n)
    for _ in range(160):
        opened(link, homes, outputs)
    steps = len(link.trapdoor.seen) // 160
    assert steps == 8 and len(set(link.trapdoor.seen)) == 8 * 160
    # With 7 degrees of freedom, chance passes 60 once in 10^10 tries.
    for step in range(steps):
        seen = link.trapdoor.seen[step::steps]
        assert chi_square(Counter(value * 8 // n for value in seen), 8) < 60
        assert chi_square(Counter(value % 8 for value in seen), 8) < 60

    residue = link.helper.comparer.residue
    tests = [
        [residue(link.dgk.unpack(value)) for value in task.values]
        for trip in link.trips
        for task in trip
        if isinstance(task, protocols.FindZero)
    ]
    zeros = [each.index(1) for each in tests if 1 in each]
    assert len(tests) == 160 and 40 <= len(zeros) <= 120
    assert chi_square(Counter(zeros), len(tests[0])) < 60
    others = [value for each in tests for value in each if value != 1]
    assert max(Counter(others).values()) < 14


def test_no_ciphertext_reaches_the_helper_as_it_was_stored(link, homes):
    stored = [home.public.encrypt(1) for home in homes[:2]]
    evaluate(link, [total(wire(each, 0, 1) for each in stored)])
    sent = b"".join(task.value.ciphertext for task in link.trips[0] if isinstance(task, Switch))
    assert len(sent) == 4 * link.group.width
    assert not any(link.group.pack(part) in sent for c in stored for part in (c.a, c.b))


def test_what_cannot_be_computed_is_an_error_and_never_a_number(link, homes):
    x, y = inputs(homes, [2, 3], limit=2**190)
    with pytest.raises(RangeError, match="spare bits"):
        evaluate(link, [x * x * x * x * y])
    assert not link.trips
    with pytest.raises(RangeError, match="comparison"):
        x * y > 0  # noqa: B015
    with pytest.raises(TypeError, match="encrypted"):
        max(x, y)
    with pytest.raises(InconsistentError, match="outside"):
        opened(link, homes, [inputs(homes, [1001])[0]])
    stranger = SecretKey.generate(Link(1).group)
    with pytest.raises(WrongKeyError, match="helper"):
        evaluate(link, [x + inputs([stranger], [1])[0]])
    with pytest.raises(WrongKeyError, match="KeyProd"):
        next(protocols.mult([(homes[0].public.encrypt(1), homes[1].public.encrypt(1))]))


def test_a_circuit_can_run_again_after_its_helper_failed(link, homes, monkeypatch):
    x, y = inputs(homes, [6, 7])
    product, answer = x * y, link.answer
    with monkeypatch.context() as patch:
        patch.setattr(link, "answer", lambda tasks: answer(tasks)[: 2 - len(link.trips) // 2 * 2])
        with pytest.raises(FormatError, match="unanswered"):
            evaluate(link, [product])
    assert opened(link, homes, [product]) == [42]


def test_equality_is_a_wire_and_not_pythons_false(link, homes):
    x, y, z = inputs(homes, [5, 5, -6], limit=7)
    outputs = [z * (x == y), x == z, x != z, z == -6, z != -6]
    found = evaluate(link, outputs)
    (delivered,) = deliver(link, found, [homes[0].public])
    assert [each.open(homes[0]) for each in delivered] == [-6, 0, 1, 1, 0]
