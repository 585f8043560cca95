"""The cloud's side of KeyProd, Mult and comparison, on packs of values.

Each returns its results and its packs' faults, which all encrypt 0 if every value fitted its slot.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from math import prod

from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, added_by_key, weighted_sum
from hushmeter_core.multikey.dgk import DgkKey
from hushmeter_core.multikey.protocols import Exchange, blinded, expect, packed
from hushmeter_core.multikey.slots import GUARD_BITS, BlindedPack, Value, into_packs
from hushmeter_core.multikey.tasks import Bits, Combine, Decide, Pack, Polynomial, slots_of
from hushmeter_core.words import SPARE_BITS

Monomial = tuple[Value] | tuple[Value, Value]
Sum = list[Ciphertext]  # under any keys

HEADROOM_BITS = GUARD_BITS + SPARE_BITS + 1


def combine(
    sums: Sequence[Sequence[Monomial]], under: PublicKey | None = None
) -> Exchange[tuple[list[Sum], Sum]]:
    """Sums of values and of products of two, in one round trip.

    With d = x + r and e = y + s, x is d - r, and x y is d e - s x - r y - r s. Products whose
    factors all have one key stay under it. Otherwise the helper's part is under the unowned key.
    `under` overrides both.
    """
    values = list(dict.fromkeys(x for terms in sums for term in terms for x in term))
    packs = [BlindedPack([values[at] for at in some]) for some in into_packs(values)]
    blinds = {x: blind for pack in packs for x, blind in zip(pack.values, pack.blinds, strict=True)}
    slots = {value: at for at, value in enumerate(blinds)}
    keys = [under or _key_for(terms) for terms in sums]
    numbers = {key: at for at, key in enumerate(dict.fromkeys(keys))}
    outputs = [
        Polynomial(numbers[key], [[slots[x] for x in term] for term in terms])
        for key, terms in zip(keys, sums, strict=True)
    ]
    task = Combine([pack.pack for pack in packs], list(map(packed, numbers)), outputs)
    answer = iter(expect((yield task), len(packs) + len(sums)))
    faults = [pack.fault(next(answer)) for pack in packs]
    results = [
        _unblinded(key.unpack(data), terms, blinds)
        for key, data, terms in zip(keys, answer, sums, strict=True)
    ]
    return results, faults


def not_negative(
    values: Sequence[Value], dgk: DgkKey, *, select: bool, bits: int | None = None
) -> Exchange[tuple[list[Ciphertext], Sum]]:
    """For each value of one pack, [x >= 0], or with `select` x [x >= 0]. Two round trips.

    With d = x + r, that bit is the opposite of bit `bits` of d - r: of d's, plus r's, plus a borrow
    that DGK finds from the lower ones. The helper learns it plus a coin, mod 2.

    With `bits`, the sign is that of x's lowest `bits` + 1 bits, and what is above them rides along.
    """
    pack, counts = BlindedPack(values), [(bits or value.bits) + 1 for value in values]
    check, *rest = expect((yield Bits(pack.pack, counts)), 1 + sum(counts))
    given, tests, coins = iter(rest), [], []
    for count, blind in zip(counts, pack.blinds, strict=True):
        *low, top = dgk.unpack_all(list(islice(given, count)))
        flip = secrets.randbits(1)
        found = dgk.differences(low, blind, flipped=bool(flip), toggle=top)
        tests.append(list(map(dgk.pack, found)))
        coins.append(flip ^ 1 ^ (blind >> count - 1 & 1))
    del given, rest
    answer = expect((yield Decide(pack.pack, tests, select)), len(values) * (1 + select))
    outcomes, results = map(pack.key.unpack, answer), []
    for value, blind, coin in zip(values, pack.blinds, coins, strict=True):
        found_bit = next(outcomes)
        part = next(outcomes) + found_bit * -blind if select else found_bit
        # Both are worked out, so that the time does not tell the helper the coin.
        results.append((part, -part + (value.ciphertext if select else 1))[coin])
    return results, [pack.fault(check)]


def cut(value: Ciphertext, shift: int, bits: int) -> Exchange[Ciphertext]:
    """The number of `bits` bits and a sign that lies `shift` bits up in a message. One round trip.

    It has `GUARD_BITS` free above it, as has whatever is below it. The message leaves its top
    `HEADROOM_BITS` free: if it does not, it is garbage, and so is the result.
    """
    key, width = value.key, bits + GUARD_BITS
    rest = key.group.n.bit_length() - SPARE_BITS - shift - width
    widths = [shift, width, rest, SPARE_BITS] if shift else [width, rest, SPARE_BITS]
    hidden, blind = blinded(value)
    *_, own, _, top = slots_of(blind, widths)
    pack = Pack(hidden, widths, [0] * (len(widths) - 1) + [1])
    task = Combine([pack], [packed(key)], [Polynomial(0, [[len(widths) - 3]])])
    check, slot = map(key.unpack, expect((yield task), 2))
    return slot + -own + (check + top) * key.group.blind()


def _key_for(terms: Sequence[Monomial]) -> PublicKey:
    key = terms[0][0].key
    stays = all(len(term) == 2 and term[0].key == term[-1].key == key for term in terms)
    return key if stays else key.group.unowned


def _unblinded(total: Ciphertext, terms: Sequence[Monomial], blinds: dict[Value, int]) -> Sum:
    times = defaultdict[PublicKey, Counter[Value]](Counter)
    for term in terms:
        if len(term) == 2:
            for value, other in (term, term[::-1]):
                times[value.key][value] += blinds[other]
    corrections = (
        -weighted_sum([(value.ciphertext, count) for value, count in some.items()])
        for some in times.values()
    )
    constant = sum(prod(blinds[value] for value in term) for term in terms)
    return added_by_key([total + -constant, *corrections])
