"""The nearest of many points, on packs: squared distances, and the label of the least."""

import operator
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat
from typing import SupportsIndex

from hushmeter_core.errors import InputError
from hushmeter_core.multikey.batches import gathered, poison, signs_of, sums_of
from hushmeter_core.multikey.bcp import Ciphertext
from hushmeter_core.multikey.calculator import require_comparable
from hushmeter_core.multikey.circuit import Setting, Wire
from hushmeter_core.multikey.protocols import Batch, Exchange
from hushmeter_core.multikey.selection import range_of
from hushmeter_core.multikey.slot_protocols import Monomial, cut
from hushmeter_core.multikey.slots import GUARD_BITS, Value

Operand = Wire | SupportsIndex


def squared_distances(point: Sequence[Wire], others: Sequence[Sequence[Wire]]) -> list[Wire]:
    """From `point` to each of `others`, under any keys, with no KeyProd for a coordinate."""
    if not point or not others or any(len(other) != len(point) for other in others):
        raise InputError("distances need a point and one or more others, all of one length")
    inputs = list(dict.fromkeys(x for each in (point, *others) for x in each))

    def measure(values: list[Ciphertext], at: Setting) -> Batch[list[Ciphertext]]:
        known = _known(inputs, values)
        terms = _expanded([known[x] for x in point], [[known[x] for x in row] for row in others])
        sums, faults = yield from sums_of(terms, at.product)
        # What takes off the blinds is under its factor's key: values times blinds of slots.
        widest = max(known.values(), key=lambda value: value.bits)
        bound = 16 * len(point) << widest.bits + widest.width
        parts = [[Value.within(part, bound) for part in each] for each in sums.values()]
        # Its own faults can be dropped: parts that do not fit come from inputs that did not.
        (own, *rest), _ = yield from gathered(parts, at.product)
        # Each gets another multiple, or garbage would cancel in a difference.
        spoilers = accumulate(repeat((yield from poison(faults, at.product))))
        return [own + each + spoiler for each, spoiler in zip(rest, spoilers, strict=False)]

    every = Wire(measure, inputs, None, 0, 0)
    return [_distance(every, place, point, other) for place, other in enumerate(others)]


def label_of_min(
    wires: Sequence[Wire],
    labels: Sequence[Operand],
    *,
    at_most: Operand | None = None,
    otherwise: Operand = 0,
) -> Wire:
    """The label of the first of the least wires, or `otherwise` if that exceeds `at_most`."""
    if not wires or len(wires) != len(labels):
        raise InputError("give one or more wires, and one label for each")
    scores: list[Wire | int] = list(wires)
    tags = list(map(_operand, labels))
    if at_most is not None:
        scores, tags = [*scores, _operand(at_most)], [*tags, _operand(otherwise)]
    (least, most), (low, high) = _span(scores), _span(tags)
    require_comparable(bits := max(most - least, 1).bit_length())
    # A label rides above its score, where a comparison does not look.
    shift, label_bits = bits + GUARD_BITS, max(high - low, 1).bit_length()
    bound = 1 << shift + label_bits
    inputs = list(dict.fromkeys(x for x in (*scores, *tags) if isinstance(x, Wire)))

    def compete(values: list[Ciphertext], at: Setting) -> Batch[Ciphertext]:
        sums = [[value] for value in _known(inputs, values).values()]
        moved, faults = yield from gathered(sums, at.product)
        known = dict(zip(inputs, moved, strict=True))

        def above(floor: int, x: Wire | int) -> Ciphertext:
            return (known[x] if isinstance(x, Wire) else at.product.plain(x)) + -floor

        entries = zip(scores, tags, strict=True)
        left = [above(least, score) + above(low, tag) * (1 << shift) for score, tag in entries]
        while len(left) > 1:
            pairs = list(zip(left[::2], left[1::2], strict=False))
            gaps = [Value.within(second + -first, bound) for first, second in pairs]
            leads, more = yield from signs_of(gaps, at.dgk, select=True, bits=bits)
            winners = [second + -lead for (_, second), lead in zip(pairs, leads, strict=True)]
            left, faults = winners + left[2 * len(pairs) :], faults + more
        return left[0] + (yield from poison(faults, at.product))

    def label(values: list[Ciphertext], _: Setting) -> Exchange[Ciphertext]:
        return cut(values[0], shift, label_bits)

    if len(scores) == 1:
        return wires[0] * 0 + tags[0]
    winner = Wire(compete, inputs, None, 0, bound << GUARD_BITS)  # `cut` needs that room
    return Wire(label, [winner], None, 0, high - low) + low


def _expanded(
    point: Sequence[Value], others: Sequence[Sequence[Value]]
) -> Iterator[tuple[int, Monomial]]:
    """(x - y)^2 is x x, which all share, plus y y - 2 x y."""
    yield from ((-1, (x, x)) for x in point)
    doubled = [x * -2 for x in point]
    for place, other in enumerate(others):
        for x, y in zip(doubled, other, strict=True):
            yield from ((place, (y, y)), (place, (x, y)))


def _distance(every: Wire, place: int, point: Sequence[Wire], other: Sequence[Wire]) -> Wire:
    gaps = (max(x.high - y.low, y.high - x.low) for x, y in zip(point, other, strict=True))
    return Wire(lambda values, _: values[place], [every], None, 0, sum(gap * gap for gap in gaps))


def _known(wires: Sequence[Wire], values: Sequence[Ciphertext]) -> dict[Wire, Value]:
    return {x: Value(value, x.low, x.high) for x, value in zip(wires, values, strict=True)}


def _operand(given: Operand) -> Wire | int:
    return given if isinstance(given, Wire) else operator.index(given)


def _span(operands: Sequence[Wire | int]) -> tuple[int, int]:
    lows, highs = zip(*map(range_of, operands), strict=True)
    return min(lows), max(highs)
