"""A multi-key fold's `beta`: for each slot, its members' sum under each key that they used.

Members who encrypt under their cohort's product key make one such sum.
"""

from collections import defaultdict
from collections.abc import Iterable

from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.pages import PAGE_SLOTS


def pack_sums(parameters: Parameters, items: Iterable[tuple[int, Ciphertext]]) -> bytes:
    """Adds those of one slot and key. A slot is given by its offset in the page."""
    sums: dict[tuple[int, PublicKey], Ciphertext] = {}
    for offset, item in items:
        place = offset, item.key
        sums[place] = sums[place] + item if place in sums else item
    return b"".join(sorted(bytes([at]) + parameters.pack(x) for (at, _), x in sums.items()))


def unpack_sums(parameters: Parameters, data: bytes) -> dict[int, list[Ciphertext]]:
    step, sums = 1 + parameters.width, defaultdict(list)
    if len(data) % step or max(data[::step], default=0) >= PAGE_SLOTS:
        raise FormatError("a fold's ciphertexts do not match its slots")
    for start in range(0, len(data), step):
        sums[data[start]].append(parameters.unpack(data[start + 1 : start + step]))
    return dict(sums)
