"""Many results in one ciphertext, so that opening them costs little.

A sum is a list of ciphertexts under any keys, and so is a pack. Each slot has 40 spare bits: a
value that is wrong spills into them, and is noticed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hushmeter_core.errors import InconsistentError, RangeError
from hushmeter_core.multikey.bcp import Ciphertext, Group, PublicKey, weighted_sum
from hushmeter_core.words import SPARE_BITS, bits_for, signed


def largest_bound(group: Group) -> int:
    return (1 << _capacity(group) - 1 - SPARE_BITS) - 1


def require_room(group: Group, bound: int) -> None:
    if bound > largest_bound(group):
        raise RangeError(
            f"the result could need {bound.bit_length() + 1} of {_capacity(group)} bits, which "
            f"leaves under {SPARE_BITS} spare bits to detect faults: use fewer factors, smaller "
            "coefficients or narrower ranges"
        )


def pack(
    group: Group, sums: Sequence[Sequence[Ciphertext]], bounds: Sequence[int]
) -> list[list[Ciphertext]]:
    """Each sum lies within plus or minus its bound. A pack has one ciphertext for each key."""
    packs = []
    for slots in _slots(group, bounds):
        by_key, shift = defaultdict[PublicKey, list[tuple[Ciphertext, int]]](list), 0
        for number in slots:
            for part in sums[number]:
                by_key[part.key].append((part, 1 << shift))
            shift += bits_for(bounds[number])
        packs.append([weighted_sum(terms) for terms in by_key.values()] or [group.unowned.plain(0)])
    return packs


def unpack(group: Group, messages: Sequence[int], bounds: Sequence[int]) -> list[int]:
    """The sums, from the packs' messages mod N. If one is out of bounds, none is returned."""
    layout, values, n = list(_slots(group, bounds)), [], int(group.n)
    if len(messages) != len(layout):
        raise inconsistent()
    for message, slots in zip(messages, layout, strict=True):
        rest = (int(message) + n // 2) % n - n // 2
        for number in slots:
            width = bits_for(bounds[number])
            values.append(signed(rest, width))
            rest = rest - values[-1] >> width
        if rest:
            raise inconsistent()
    if any(abs(value) > bound for value, bound in zip(values, bounds, strict=True)):
        raise inconsistent()
    return values


def inconsistent() -> InconsistentError:
    return InconsistentError(
        "the answer is inconsistent: a result decrypts to more than its readings' range allows, "
        "so a ciphertext or key in it is wrong. Narrow the query by cohort and time to find "
        "where, and leave that out"
    )


def _capacity(group: Group) -> int:
    return int(group.n.bit_length()) - 1


def _slots(group: Group, bounds: Sequence[int]) -> Iterator[range]:
    require_room(group, max(bounds, default=0))
    first = used = 0
    for number, width in enumerate(map(bits_for, bounds)):
        if used + width > _capacity(group):
            yield range(first, number)
            first, used = number, 0
        used += width
    if bounds:
        yield range(first, len(bounds))
