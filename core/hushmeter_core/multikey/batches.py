"""The protocols on packs, for any number of values. Each returns its faults too."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, added_by_key
from hushmeter_core.multikey.dgk import DgkKey
from hushmeter_core.multikey.protocols import Batch, together
from hushmeter_core.multikey.slot_protocols import Monomial, Sum, combine, not_negative
from hushmeter_core.multikey.slots import Value, into_packs

Name = TypeVar("Name", bound=Hashable)

PRODUCTS_PER_TASK = 512


def sums_of(
    terms: Iterable[tuple[Name, Monomial]], under: PublicKey | None = None
) -> Batch[tuple[dict[Name, Sum], Sum]]:
    """The sum of each name's terms, in one round trip. Nearby terms share slots."""
    tasks, terms = [], iter(terms)
    while some := list(islice(terms, PRODUCTS_PER_TASK)):
        tasks.append(defaultdict[Name, list[Monomial]](list))
        for name, term in some:
            tasks[-1][name].append(term)
    answers = yield from together(combine(list(task.values()), under) for task in tasks)
    found = defaultdict[Name, Sum](list)
    for task, (sums, _) in zip(tasks, answers, strict=True):
        for name, parts in zip(task, sums, strict=True):
            found[name] = added_by_key(found[name] + parts)
    return found, added_by_key(fault for _, faults in answers for fault in faults)


def signs_of(
    values: Sequence[Value], dgk: DgkKey, *, select: bool, bits: int | None = None
) -> Batch[tuple[list[Ciphertext], Sum]]:
    """As `not_negative`, in two round trips."""
    packs, found = list(into_packs(values)), dict[int, Ciphertext]()
    answers = yield from together(
        not_negative([values[at] for at in some], dgk, select=select, bits=bits) for some in packs
    )
    for some, (results, _) in zip(packs, answers, strict=True):
        found.update(zip(some, results, strict=True))
    faults = added_by_key(fault for _, own in answers for fault in own)
    return [found[at] for at in range(len(values))], faults


def gathered(
    sums: Sequence[Sequence[Value]], key: PublicKey
) -> Batch[tuple[list[Ciphertext], Sum]]:
    """Each sum under `key`, by KeyProd on packs. At most one round trip."""
    terms = ((at, (x,)) for at, parts in enumerate(sums) for x in parts if x.key != key)
    moved, faults = yield from sums_of(terms, key)
    staying = ([x.ciphertext for x in parts if x.key == key] for parts in sums)
    return [sum(own + moved.get(at, []), key.plain(0)) for at, own in enumerate(staying)], faults


def poison(faults: Sum, key: PublicKey) -> Batch[Ciphertext]:
    """Under `key`: 0 if all faults are, and else a uniform number. At most one round trip."""
    whole = [Value.within(fault, int(key.group.n)) for fault in added_by_key(faults)]
    (fault,), _ = yield from gathered([whole], key)
    return fault * key.group.blind()
