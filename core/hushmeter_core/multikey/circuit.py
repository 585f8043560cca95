"""Arithmetic circuits over ciphertexts under any keys. Round trips grow with depth, not size."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import count
from typing import SupportsIndex

from hushmeter_core.errors import InputError, RangeError, WrongKeyError
from hushmeter_core.multikey import protocols
from hushmeter_core.multikey.batches import PRODUCTS_PER_TASK
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, product_key
from hushmeter_core.multikey.calculator import require_comparable
from hushmeter_core.multikey.dgk import DgkKey
from hushmeter_core.multikey.protocols import Batch, Exchange, Rounds, run
from hushmeter_core.multikey.results import Result
from hushmeter_core.multikey.slot_protocols import combine
from hushmeter_core.multikey.slots import Value
from hushmeter_core.multikey.tasks import HelperLink
from hushmeter_core.words import SPARE_BITS

_numbers = count()


@dataclass(frozen=True)
class Setting:
    product: PublicKey
    dgk: DgkKey


# A gate with several outputs feeds them all, in order, to a gate that takes its wire.
_Made = Ciphertext | list[Ciphertext]
_Gate = Callable[[list[Ciphertext], Setting], Ciphertext | Exchange[_Made] | Batch[_Made]]


class Wire:
    """An encrypted integer from `low` to `high`. Comparisons give wires of 0 or 1.

    `key` is None once it is under the product of the inputs' keys.
    """

    def __init__(
        self, gate: _Gate, inputs: Sequence["Wire"], key: PublicKey | None, low: int, high: int
    ) -> None:
        self.gate, self.inputs, self.key, self.low, self.high = gate, inputs, key, low, high
        self.number = next(_numbers)  # after those of its inputs

    @cached_property
    def shared(self) -> "Wire":
        """Under the product key, by one KeyProd however often it is used."""
        if self.key is None:
            return self

        def switch(values: list[Ciphertext], at: Setting) -> Ciphertext | Exchange[Ciphertext]:
            (value,) = values
            return value if value.key == at.product else protocols.key_prod(value, at.product)

        return Wire(switch, [self], None, self.low, self.high)

    def __add__(self, other: "Wire | SupportsIndex") -> "Wire":
        if isinstance(other, Wire):
            return total([self, other])
        shift = operator.index(other)
        low, high = self.low + shift, self.high + shift
        return Wire(lambda values, _: values[0] + shift, [self], self.key, low, high)

    def __mul__(self, other: "Wire | SupportsIndex") -> "Wire":
        if isinstance(other, Wire):
            return inner_product([self], [other])
        times = operator.index(other)
        low, high = sorted((self.low * times, self.high * times))
        return Wire(lambda values, _: values[0] * times, [self], self.key, low, high)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Wire":
        return self * -1

    def __sub__(self, other: "Wire | SupportsIndex") -> "Wire":
        return self + (-other if isinstance(other, Wire) else -operator.index(other))

    def __rsub__(self, other: SupportsIndex) -> "Wire":
        return -self + other

    def __ge__(self, other: "Wire | SupportsIndex") -> "Wire":
        return _is_not_negative(self - other)

    def __gt__(self, other: "Wire | SupportsIndex") -> "Wire":
        return _is_not_negative(self - other - 1)

    def __le__(self, other: "Wire | SupportsIndex") -> "Wire":
        return 1 - (self > other)

    def __lt__(self, other: "Wire | SupportsIndex") -> "Wire":
        return 1 - (self >= other)

    def __eq__(self, other: "Wire | SupportsIndex") -> "Wire":  # type: ignore[override]
        """Python's own would give False, which a product would take for 0."""
        difference = self - other
        equal = (difference >= 0) - (difference > 0)
        return Wire(lambda values, _: values[0], [equal], None, 0, 1)

    def __ne__(self, other: "Wire | SupportsIndex") -> "Wire":  # type: ignore[override]
        return 1 - (self == other)

    def __hash__(self) -> int:
        """No two wires share one, so sets and dictionaries never ask `==`."""
        return self.number

    def __bool__(self) -> bool:
        raise TypeError("a wire is encrypted, so `if` and max() cannot look at it: use choose()")


def wire(ciphertext: Ciphertext, low: int, high: int) -> Wire:
    """An input. A comparison of one that is outside its range is wrong, and may not be noticed."""
    if low > high:
        raise InputError(f"no value lies from {low} to {high}: give the lower end first")
    return Wire(lambda *_: ciphertext, [], ciphertext.key, low, high)


def total(wires: Iterable[Wire]) -> Wire:
    """Those under one key are added first, and so share a KeyProd."""
    by_key: dict[PublicKey | None, list[Wire]] = defaultdict(list)
    for each in wires:
        by_key[each.key].append(each)
    if not by_key:
        raise InputError("a total needs at least one wire")
    parts = [_added(alike) for alike in by_key.values()]
    return parts[0] if len(parts) == 1 else _added([part.shared for part in parts])


def inner_product(left: Sequence[Wire], right: Sequence[Wire]) -> Wire:
    if not left or len(left) != len(right):
        raise InputError("an inner product needs two lists of wires of one length, not empty")
    pairs = list(zip(left, right, strict=True))
    starts = range(0, len(pairs), PRODUCTS_PER_TASK)
    return _added([_products(pairs[at : at + PRODUCTS_PER_TASK]) for at in starts])


def evaluate(helper: HelperLink, outputs: Sequence[Wire]) -> list[Result]:
    """Each round trip carries every gate whose inputs are ready."""
    waiting = _ancestors(outputs)
    if not waiting:
        return []
    keys = dict.fromkeys(each.key for each in waiting if each.key and not each.inputs)
    setting = Setting(product_key(keys), helper.dgk)
    _check(helper, setting.product, waiting)
    known: dict[Wire, list[Ciphertext]] = {}
    rounds = Rounds[Wire, _Made]()
    while True:
        blocked = []
        for each in waiting:
            if not all(source in known for source in each.inputs):
                blocked.append(each)
                continue
            made = each.gate([value for source in each.inputs for value in known[source]], setting)
            if isinstance(made, Ciphertext):
                known[each] = [made]
            else:
                rounds.start(each, made)
        if not rounds:
            return [Result(known[each][0], each.low, each.high) for each in outputs]
        waiting = blocked
        for each, ended in run(helper, rounds.step()).items():
            known[each] = ended if isinstance(ended, list) else [ended]


def _added(alike: Sequence[Wire]) -> Wire:
    if len(alike) == 1:
        return alike[0]
    low, high = sum(each.low for each in alike), sum(each.high for each in alike)
    return Wire(lambda values, _: reduce(operator.add, values), alike, alike[0].key, low, high)


def _products(pairs: Sequence[tuple[Wire, Wire]]) -> Wire:
    """One product is the paper's Mult. The factors of several share blinds, in packs."""
    low = high = 0
    for x, y in pairs:
        corners = [a * b for a in (x.low, x.high) for b in (y.low, y.high)]
        low, high = low + (max(min(corners), 0) if x is y else min(corners)), high + max(corners)
    factors = list(dict.fromkeys(each for pair in pairs for each in pair))

    def multiply(values: list[Ciphertext], _: Setting) -> Exchange[Ciphertext]:
        known = {x: Value(value, x.low, x.high) for x, value in zip(factors, values, strict=True)}
        terms = [(known[x], known[y]) for x, y in pairs]
        if len(terms) == 1:
            return (yield from protocols.mult([(x.ciphertext, y.ciphertext) for x, y in terms]))
        ((result,),), faults = yield from combine([terms])
        return reduce(operator.add, faults, result)

    return Wire(multiply, [each.shared for each in factors], None, low, high)


def _is_not_negative(value: Wire) -> Wire:
    bits = max(value.high, -value.low - 1, 1).bit_length()
    require_comparable(bits)

    def compare(values: list[Ciphertext], at: Setting) -> Exchange[Ciphertext]:
        return protocols.is_not_negative(values[0], bits, at.product, at.dgk)

    return Wire(compare, [value], None, 0, 1)


def _ancestors(outputs: Sequence[Wire]) -> list[Wire]:
    found, fringe = set(outputs), list(outputs)
    while fringe:
        fresh = set(fringe.pop().inputs) - found
        found |= fresh
        fringe += fresh
    return sorted(found, key=lambda each: each.number)


def _check(helper: HelperLink, product: PublicKey, wires: Sequence[Wire]) -> None:
    if product.group != helper.group:
        raise WrongKeyError("the inputs are of another helper's group: use their own helper")
    needed = max(max(each.high, -each.low).bit_length() for each in wires) + 1
    if needed + SPARE_BITS >= helper.group.n.bit_length():
        raise RangeError(
            f"a value could need {needed} bits, which leaves under {SPARE_BITS} spare bits to "
            "detect faults: use fewer products or narrower ranges"
        )
