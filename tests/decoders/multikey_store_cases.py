"""What a multi-key store holds: keys with their proofs, and a fold's sums."""

from functools import partial

from decoders.cases import Case, case
from hushmeter_core.multikey.enrolment import enrolment_of, unpack_member
from hushmeter_core.multikey.possession import is_proven
from hushmeter_core.multikey.slot_sums import pack_sums, unpack_sums
from hushmeter_core.seeds import Seed
from support.multikey import small_helper


@case
def an_enrolled_key(_world):
    public, seed = small_helper().public, Seed.generate()
    return Case(
        lambda data: is_proven(unpack_member(public, seed.id.hex(), data)),
        [enrolment_of(seed, public.group).data],
    )


@case
def a_multikey_folds_sums(_world):
    public = small_helper().public
    sums = [(offset, public.group.unowned.encrypt(offset)) for offset in (0, 47)]
    return Case(partial(unpack_sums, public), [pack_sums(public, sums)])
