"""Arithmetic on many short values at once. A call takes the same round trips, whatever its size."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from hushmeter_core.errors import RangeError
from hushmeter_core.multikey.batches import Name, signs_of, sums_of
from hushmeter_core.multikey.bcp import Ciphertext, added_by_key
from hushmeter_core.multikey.dgk import MAX_BITS
from hushmeter_core.multikey.protocols import Batch, Outcome, run
from hushmeter_core.multikey.slot_protocols import Monomial, Sum
from hushmeter_core.multikey.slots import Value
from hushmeter_core.multikey.tasks import HelperLink


class Calculator:
    """A comparison turns garbage into a plausible bit: so add `faults()` to what is opened."""

    def __init__(self, helper: HelperLink) -> None:
        self._helper = helper
        self._faults: Sum = []

    def faults(self) -> Sum:
        """Of 0 if all values so far fitted their slots, and else of a uniform number."""
        return [fault * fault.key.group.blind() for fault in self._faults]

    def sums(self, terms: Iterable[tuple[Name, Monomial]]) -> dict[Name, Sum]:
        """The sum of each name's terms, in one round trip. Nearby terms share slots."""
        return self._run(sums_of(terms))

    def aligned(self, sets: Sequence[Sequence[Value]]) -> list[Sequence[Value]]:
        """Each set under one key, the unowned one if it had several. At most one round trip."""
        mixed = [any(value.key != some[0].key for value in some) for some in sets]
        moving = dict.fromkeys(
            value
            for some, is_mixed in zip(sets, mixed, strict=True)
            for value in some
            if is_mixed and value.key != value.key.group.unowned
        )
        sums = self.sums((value, (value,)) for value in moving)
        moved = {value: Value(only, value.low, value.high) for value, (only,) in sums.items()}
        return [
            [moved.get(value, value) for value in some] if is_mixed else some
            for some, is_mixed in zip(sets, mixed, strict=True)
        ]

    def products(self, pairs: Sequence[tuple[Value, Value]]) -> list[Value]:
        """In one round trip, and one more if a pair has two keys."""
        sums = self.sums((at, (x, y)) for at, (x, y) in enumerate(self.aligned(pairs)))
        corners = ([a * b for a in (x.low, x.high) for b in (y.low, y.high)] for x, y in pairs)
        return [Value(sums[at][0], min(ends), max(ends)) for at, ends in enumerate(corners)]

    def not_negative(self, values: Sequence[Value]) -> list[Value]:
        """1 or 0 for each, in two round trips."""
        return [Value(bit, 0, 1) for bit in self._compare(values, select=False)]

    def largest(self, lists: Sequence[Sequence[Value]]) -> list[Value]:
        """Of each list, by a tournament: a level takes two round trips, or three if keys meet."""
        entries = [sorted(some, key=lambda value: value.key.h) for some in lists]
        while pairs := [p for some in entries for p in zip(some[::2], some[1::2], strict=False)]:
            winners = self._larger(self.aligned(pairs))
            entries = [
                [*islice(winners, len(some) // 2), *some[len(some) // 2 * 2 :]] for some in entries
            ]
        return [winner for (winner,) in entries]

    def _larger(self, pairs: Sequence[Sequence[Value]]) -> Iterator[Value]:
        leads = self._compare([x + y * -1 for x, y in pairs], select=True)
        for (x, y), lead in zip(pairs, leads, strict=True):
            yield Value(y.ciphertext + lead, max(x.low, y.low), max(x.high, y.high))

    def _compare(self, values: Sequence[Value], *, select: bool) -> list[Ciphertext]:
        require_comparable(max((value.bits for value in values), default=0))
        return self._run(signs_of(values, self._helper.dgk, select=select))

    def _run(self, batch: Batch[tuple[Outcome, Sum]]) -> Outcome:
        outcome, faults = run(self._helper, batch)
        self._faults = added_by_key(self._faults + faults)
        return outcome


def require_comparable(bits: int) -> None:
    if bits > MAX_BITS:
        raise RangeError(
            f"a comparison would need {bits} bits, and {MAX_BITS} is the most: narrow the ranges"
        )
