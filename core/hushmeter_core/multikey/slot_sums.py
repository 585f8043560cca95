"""A multi-key fold's `beta`: for each slot, its members' sum under each key that they used.

Members who encrypt under their cohort's product key make one such sum.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from hushmeter_core.blocks import Block
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.pages import PAGE_SLOTS, offsets


def ciphertexts_of(parameters: Parameters, block: Block) -> Iterator[tuple[int, Ciphertext]]:
    """Each with its slot's offset in the page. A block that was read without them raises."""
    width = parameters.width
    if len(block.beta) != block.present.bit_count() * width:
        raise FormatError(f"a block of meter {block.meter} lacks its multi-key ciphertexts")
    for index, offset in enumerate(offsets(block.present)):
        yield offset, parameters.unpack(block.beta[index * width : (index + 1) * width])


def sum_blocks(
    parameters: Parameters, blocks: Iterable[Block], less: Iterable[Block] = (), onto: bytes = b""
) -> bytes:
    """What is taken out under another key than was put in stays a sum of its own."""
    items = [(at, x) for at, sums in unpack_sums(parameters, onto).items() for x in sums]
    items += [item for block in blocks for item in ciphertexts_of(parameters, block)]
    items += [(at, x * -1) for block in less for at, x in ciphertexts_of(parameters, block)]
    return pack_sums(parameters, items)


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
