"""The circuit library's vectors."""

from functools import partial

import msgspec

from decoders.cases import case, enveloped
from hushmeter import circuits
from support.multikey import small_helper


@case
def a_circuits_vectors(_world):
    public = small_helper().public
    vector = circuits.encrypt_vector(circuits.new_key(public).public, range(6), -1, 255)
    read = partial(circuits.from_bytes, public, kind=circuits.Vector)
    return enveloped(read, circuits.to_bytes(public, [vector]), codec=msgspec.msgpack)
