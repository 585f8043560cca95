"""What a meter's blob holds besides N and g, so that the meter never divides. All of it is public.

The layout is in docs/multikey-meter.md, and firmware/src/multikey/group.c reads it.
"""

from functools import lru_cache

import gmpy2
from gmpy2 import mpz

from hushmeter_core.multikey.bcp import Group

TABLES = 4
TEETH = 4


@lru_cache(4)
def meter_table(group: Group) -> bytes:
    """Four constants, then Lim and Lee's comb for g in Montgomery form."""
    square, bits = group.square, 8 * group.width
    radix = mpz(1) << bits
    rows = [group.g]
    for _ in range(TABLES * TEETH):
        rows.append(gmpy2.powmod(rows[-1], 1 << bits // (TABLES * TEETH), square))
    beyond = rows.pop()  # g^radix, for the part of a proof's response that the comb does not reach
    numbers = [square, radix**2 % square, beyond * radix % square, gmpy2.invert(group.n, radix)]
    for first in range(0, len(rows), TEETH):
        table = [radix % square]
        for row in rows[first : first + TEETH]:
            table += [entry * row % square for entry in table]
        numbers += table
    return b"".join(map(group.pack, numbers))
